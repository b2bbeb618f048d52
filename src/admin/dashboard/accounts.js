// @ts-check
// The accounts, a page at a time, with what is left of their quotas.

import { accountPath, call } from "./api.js";
import { element, fill, find, number, reporting, row } from "./dom.js";
import { openKeys } from "./keys.js";

/**
 * @typedef {{ name: string, plan: string | null, suspended: boolean, source: "yaml" | "database" }} Account
 * @typedef {{ name: string, route: string | null, key: string | null, rule: string, limit: number,
 *   remaining: number }} Counter
 */

const PAGE_SIZE = 10;
const MOST_QUOTAS = 4;

const search = find("#search", HTMLInputElement);
const [previous, next] = [find("#previous", HTMLButtonElement), find("#next", HTMLButtonElement)];
/** @type {string[]} The cursors of the pages that lead to this one. */
let trail = [];
/** Counts requests for the list, so that a late reply to an older one can be ignored. */
let latest = 0;

/** @param {Counter} counter */
function shareLeft({ remaining, limit }) {
  return remaining / limit;
}

/** @param {Counter} counter */
function meter(counter) {
  const share = shareLeft(counter);
  const left = element("small", "", `${number(counter.remaining)} of ${number(counter.limit)}`);
  const state = share === 0 ? "down" : share < 0.25 ? "low" : "up";
  const made = element("div", `quota ${state}`, element("span", "", counter.name), left);
  made.title = [counter.rule, counter.route, counter.key && `key ${counter.key}`].filter(Boolean).join("\n");
  made.style.setProperty("--left", `${100 * share}%`);
  return made;
}

/**
 * Shows an account's counters; if there are many, those nearest to running out.
 * @param {string} name
 */
async function quotas(name) {
  /** @type {import("./api.js").Page<Counter> | null} */
  const page = await call(`${accountPath(name)}/counters`).catch(() => null);
  if (!page?.items.length) return element("small", "", page ? "No limits" : "Cannot be read now");
  const lowest = page.items.toSorted((a, b) => shareLeft(a) - shareLeft(b)).slice(0, MOST_QUOTAS);
  const hidden = page.items.length - lowest.length;
  const meters = page.items.filter((counter) => lowest.includes(counter)).map(meter);
  return element("div", "quotas", ...meters, hidden ? element("small", "", `and ${hidden} more`) : "");
}

/** @param {Account} account */
async function accountRow({ name, plan, suspended, source }) {
  const label = element("span", "", element("bdi", "", name));
  if (source === "yaml") label.append(element("small", "tag", "YAML"));
  if (suspended) label.append(element("small", "tag danger", "suspended"));
  const keys = element("button", "", "Keys");
  keys.addEventListener("click", () => openKeys(name, source === "yaml"));
  return row(label, plan ?? "–", await quotas(name), keys);
}

export async function showAccounts() {
  const question = ++latest;
  const query = new URLSearchParams({ search: search.value.trim(), limit: String(PAGE_SIZE) });
  if (trail.length) query.set("cursor", trail[trail.length - 1]);
  /** @type {import("./api.js").Page<Account>} */
  const page = await call(`accounts?${query}`);
  const rows = await Promise.all(page.items.map(accountRow));
  if (question !== latest) return;
  fill("#accounts", rows, search.value ? "No account has this in its name." : "No accounts yet.");
  [previous.disabled, next.disabled, next.value] = [!trail.length, !page.next, page.next ?? ""];
}

/** @param {string[]} plans */
export function offerPlans(plans) {
  const [choice, offered] = [find("#new-plan", HTMLSelectElement), plans.filter((plan) => plan !== "anonymous")];
  if (JSON.stringify([...choice.options].map((option) => option.value)) === JSON.stringify(offered)) return;
  choice.replaceChildren(...offered.map((plan) => new Option(plan, plan)));
}

/** @param {() => string[]} cursors */
function turnTo(cursors) {
  return reporting("#account-error", async () => {
    trail = cursors();
    next.disabled = true;
    await showAccounts();
  });
}

async function createAccount() {
  const input = find("#new-name", HTMLInputElement);
  const name = input.value.trim();
  await call("accounts", "POST", { name, plan: find("#new-plan", HTMLSelectElement).value });
  // Searching for it brings it into view, however many others there are.
  [input.value, search.value, trail] = ["", name, []];
  await showAccounts();
}

search.addEventListener(
  "input",
  turnTo(() => []),
);
previous.addEventListener(
  "click",
  turnTo(() => trail.slice(0, -1)),
);
next.addEventListener(
  "click",
  turnTo(() => [...trail, next.value]),
);
find("#new-account", HTMLFormElement).addEventListener("submit", reporting("#account-error", createAccount));
