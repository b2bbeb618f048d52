// Recent refusals with the way to lift each, and the pages of an address and of a login name.

import { currentAddress, goTo, href } from "../address.js";
import { ago, number } from "../format.js";
import { html } from "../html.js";
import { Counters, resetAction } from "../parts/counters.js";
import { select } from "../parts/dialog.js";
import { accountLink, Card, note, PageHeader, routeLink, Search, table, usePagedList } from "../parts/layout.js";

/** @param {Refusal} refusal */
function caller({ account, login, address }) {
  const addressLink = html`<a href=${href(["addresses", address])}>${address}</a>`;
  if (login) return [html`<a href=${href(["logins", login])}>${login}</a>`, note(["Login from ", addressLink])];
  return account ? [accountLink(account), note(["From ", addressLink])] : [addressLink, note("Anonymous")];
}

/** @param {Refusal} refusal */
function lift({ counts_by, account, login, address, limit }) {
  switch (counts_by) {
    case "login":
      return resetAction(
        "Unlock",
        login ? { kind: "logins", name: login, address } : { kind: "addresses", name: address },
      );
    case "account":
      return resetAction("Reset", { kind: "accounts", name: account ?? "", address }, limit);
    case "address":
      return resetAction("Reset", { kind: "addresses", name: address }, limit);
    default:
      return note("Raise it in the YAML");
  }
}

/** @param {Refusal} refusal */
function identify({ account, login, address, route, limit }) {
  return [account ?? address, login, route, limit].join("\n");
}

/**
 * @param {Query} query
 * @param {string} whenEmpty
 */
function useRefusals(query, whenEmpty) {
  const list = usePagedList(["refusals"], query, 5);
  return list(whenEmpty, (/** @type {Refusal[]} */ refusals) =>
    table(refusals, identify, [
      { title: "Caller", cell: caller },
      { title: "Route", kind: "long", cell: (refusal) => (refusal.route ? routeLink(refusal.route) : "No route") },
      { title: "Limit", kind: "long", cell: (refusal) => refusal.limit },
      { title: "Refused", kind: "number", cell: (refusal) => number(refusal.count) },
      { title: "Last", kind: "number", cell: (refusal) => ago(refusal.last_at) },
      { title: "Actions", kind: "actions", cell: lift },
    ]),
  );
}

/** @param {{ query: Query }} props */
export function RecentRefusals({ query }) {
  const content = useRefusals({ ...query, limit: 5 }, "This node has refused none of these calls lately.");
  return html`<${Card} id="refusals" title="Recent refusals">${content}<//>`;
}

/** @param {SubmitEvent & { currentTarget: HTMLFormElement }} event */
function lookUp(event) {
  event.preventDefault();
  const form = new FormData(event.currentTarget);
  goTo([String(form.get("kind")), String(form.get("name")).trim()]);
}

export function RefusalsPage() {
  const { search } = currentAddress().query;
  const whenEmpty = search
    ? `No recent refusal matches “${search}”.`
    : "This node has refused no calls since it started.";
  const content = useRefusals({ search, limit: 20 }, whenEmpty);
  const form = html`<form class="controls" onSubmit=${lookUp}>
    <label><span class="unseen">What to look up</span>${select("kind", [
      ["logins", "Login name"],
      ["addresses", "IP address"],
    ])}</label>
    <input name="name" required aria-label="The login name or IP address" autocomplete="off" />
    <button type="submit">Look up</button>
  </form>`;
  return html`<${PageHeader} title="Refusals" about="Calls that a limit refused on this node, the latest first">
      <${Search} label="Search refusals" />
    <//>
    <${Card} id="refusals">${content}<//>
    <${Card} id="look-up" title="Someone else?" about="See and reset the limits of any login name or address" controls=${form} />`;
}

/** @param {{ kind: "addresses" | "logins", name: string }} props */
export function CallerPage({ kind, name }) {
  const about =
    kind === "logins"
      ? "Failed logins for this name, and from the addresses that it was tried from"
      : "Limits by address, and on anonymous calls from it";
  return html`<${PageHeader} title=${name} parent=${["refusals", "Refusals"]} about=${about} />
    <${Counters} owner=${{ kind, name }} />
    <${RecentRefusals} query=${{ search: name }} />`;
}
