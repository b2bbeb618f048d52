// The list of accounts, and each account's own page.

import { currentAddress, goTo, setQuery } from "../address.js";
import { ApiError, path, submit, useResource } from "../api.js";
import { day } from "../format.js";
import { html } from "../html.js";
import { Counters, meter, shareUsed } from "../parts/counters.js";
import { action, field } from "../parts/dialog.js";
import { findKeyButton, Keys } from "../parts/keys.js";
import { accountLink, badge, Card, loaded, note, PageHeader, Search, table, usePagedList } from "../parts/layout.js";
import { currentRange } from "../parts/range.js";
import { Attributes, accountActions, accountPlans, Overrides, planField } from "../parts/settings.js";
import { Busiest, InvoiceLines, UsageHistory } from "../parts/usage.js";
import { state } from "../state.js";
import { AuditTrail } from "./audit.js";
import { RecentRefusals } from "./refusals.js";

/** @type {[string, string]} */
const PARENT = ["accounts", "Accounts"];

/** @param {string} [name] */
function createAccount(name) {
  if (accountPlans().length === 0) return null;
  const dialog = {
    title: "Create an account",
    body: [field("Name", html`<input name="name" required autocomplete="off" defaultValue=${name} />`), planField()],
    confirm: "Create account",
    /** @param {(name: string) => string} value */
    async run(value) {
      await submit("POST", "accounts", { name: value("name"), plan: value("plan") });
      goTo(["accounts", value("name")]);
      return `Created ${value("name")}.`;
    },
  };
  return action("Create an account", dialog, "primary");
}

/** @param {Account} account */
function standing(account) {
  if (account.suspended) return badge("Suspended", "bad");
  if (account.plan && !state.status?.plans.includes(account.plan)) return badge("Its plan is missing", "bad");
  return badge("Active", "good");
}

/**
 * The limit that the account is nearest to. A shadow limit is shown only if there is no other.
 * @param {Account} account
 */
function nearestLimit({ counters }) {
  if (!counters) return "Not available";
  const enforced = counters.filter((counter) => !counter.shadow);
  const candidates = enforced.length > 0 ? enforced : counters;
  const [nearest] = candidates.toSorted((one, other) => shareUsed(other) - shareUsed(one));
  return nearest ? meter(nearest, nearest.name) : "None";
}

export function AccountsPage() {
  const { search } = currentAddress().query;
  const list = usePagedList(["accounts"], { search, counters: true, limit: 20 }, 10);
  const noPlans = html`<p class="notice">
    An account needs a plan, and there are none yet. Add one under <code>plans</code> in the YAML.
  </p>`;
  const whenEmpty = search ? `No account has “${search}” in its name.` : "There are no accounts yet.";
  const content = list(whenEmpty, (/** @type {Account[]} */ accounts) =>
    table(accounts, (account) => account.name, [
      { title: "Account", cell: (account) => accountLink(account.name) },
      { title: "Plan", cell: (account) => account.plan ?? "–" },
      { title: "Status", kind: "short", cell: standing },
      { title: "Nearest limit", kind: "wide", cell: nearestLimit },
      {
        title: "Created",
        kind: "short",
        cell: (account) => (account.created_at ? day(account.created_at) : note("In the YAML")),
      },
    ]),
  );
  return html`<${PageHeader} title="Accounts"><${Search} label="Search accounts" />${findKeyButton()}${createAccount()}<//>
    ${accountPlans().length === 0 && noPlans}
    <${Card} id="accounts">${content}<//>`;
}

/**
 * Some limits count an account and an address together, and only a token says which plan its account is on.
 * @param {string} name
 * @param {boolean} asksForPlan
 */
function accountCounters(name, asksForPlan) {
  const { address, plan } = currentAddress().query;
  /** @param {{ currentTarget: HTMLInputElement | HTMLSelectElement }} event */
  const onChange = ({ currentTarget: input }) => setQuery({ [input.name]: input.value.trim() });
  const plans = accountPlans().map((one) => html`<option selected=${one === plan}>${one}</option>`);
  const controls = html`
    ${asksForPlan && html`<select name="plan" aria-label="The token's plan" onChange=${onChange}><option value="">Any plan</option>${plans}</select>`}
    <input name="address" aria-label="Add the limits at an IP address" placeholder="At an IP address" size="16"
      defaultValue=${address} onChange=${onChange} />`;
  return html`<${Counters} owner=${{ kind: "accounts", name, address, plan }} controls=${controls} />`;
}

/** @param {string} name */
function activity(name) {
  const range = currentRange("month");
  return html`<${UsageHistory} range=${range} account=${name} />
    <${Busiest} by="route" range=${range} account=${name} />
    <${InvoiceLines} range=${range} account=${name} />
    <${RecentRefusals} query=${{ account: name }} />
    <${AuditTrail} subject=${name} />`;
}

/**
 * A token's account needs no entry, and a deleted account keeps its usage and its audit trail.
 * @param {{ name: string }} props
 */
function AccountWithoutEntry({ name }) {
  const hasUsage = useResource(path(["accounts", name, "usage"], { limit: 1 }), 60).data !== undefined;
  const isOfToken = name.startsWith("jwt:");
  const about = isOfToken
    ? "This token's account has no entry. Create one to suspend it, or to give it another plan."
    : "There is no account of this name. If it was deleted, its history is below.";
  return html`<${PageHeader} title=${name} parent=${PARENT} about=${about}>${createAccount(name)}<//>
    ${isOfToken && accountCounters(name, true)}
    ${hasUsage ? activity(name) : html`<${AuditTrail} subject=${name} />`}`;
}

/** @param {{ name: string }} props */
export function AccountPage({ name }) {
  /** @type {import("../api.js").Resource<Account>} */
  const resource = useResource(path(["accounts", name]), 10);
  if (resource.error instanceof ApiError && resource.error.code === "NOT_FOUND") {
    return html`<${AccountWithoutEntry} name=${name} />`;
  }
  const account = resource.data;
  if (!account)
    return html`<${PageHeader} title=${name} parent=${PARENT} /><${Card}>${loaded(resource, () => null)}<//>`;
  const facts = [
    standing(account),
    html`<span>Plan <b>${account.plan ?? "none"}</b></span>`,
    account.starts && html`<span>Started ${account.starts}</span>`,
    account.source === "yaml" && html`<span>Defined in the YAML, so change it there</span>`,
  ];
  return html`<${PageHeader} title=${name} parent=${PARENT} about=${facts}>${accountActions(account)}<//>
    ${accountCounters(name, account.plan === null && name.startsWith("jwt:"))}
    <${Keys} account=${account} />
    <div class="columns"><${Overrides} account=${account} /><${Attributes} account=${account} /></div>
    ${activity(name)}`;
}
