// An account's plan, suspension, start day, overrides and attributes.

import { goTo, href } from "../address.js";
import { get, parseJson, path, submit } from "../api.js";
import { html } from "../html.js";
import { state } from "../state.js";
import { action, field, select } from "./dialog.js";
import { Card, empty, table } from "./layout.js";

/** The plans that suit an account. `anonymous` is for callers who have none. */
export function accountPlans() {
  return (state.status?.plans ?? []).filter((plan) => plan !== "anonymous");
}

/** @param {string | null} [chosen] */
export function planField(chosen) {
  return field(
    "Plan",
    select(
      "plan",
      accountPlans().map((plan) => [plan, plan]),
      chosen,
    ),
  );
}

/**
 * @param {Account} account
 * @param {Partial<Account>} change
 */
function patch(account, change) {
  return submit("PATCH", path(["accounts", account.name]), change);
}

/** @param {Account} account */
function changePlan(account) {
  const startsHint = "Quotas with `starts: account` count their months from this day.";
  return action("Change plan", {
    title: `Change the plan of ${account.name}`,
    body: [
      planField(account.plan),
      field("Start day", html`<input type="date" name="starts" required defaultValue=${account.starts} />`, startsHint),
    ],
    confirm: "Save",
    async run(value) {
      await patch(account, { plan: value("plan"), starts: value("starts") });
      return `${account.name} is on ${value("plan")}.`;
    },
  });
}

/** @param {Account} account */
function toggleSuspension(account) {
  const verb = account.suspended ? "Resume" : "Suspend";
  const effect = account.suspended
    ? "Its calls are served again."
    : "Its calls are refused until you resume it. Its keys are kept.";
  return action(verb, {
    title: `${verb} ${account.name}?`,
    body: html`<p>${effect}</p>`,
    confirm: verb,
    async run() {
      await patch(account, { suspended: !account.suspended });
      return `${account.name} is ${account.suspended ? "active" : "suspended"}.`;
    },
  });
}

/** @param {Account} account */
function deleteAccount(account) {
  return action("Delete", {
    title: `Delete ${account.name}?`,
    body: html`<p>Its keys stop working at once, and its usage is kept. This cannot be undone.</p>`,
    confirm: "Delete account",
    isDangerous: true,
    async run() {
      await submit("DELETE", path(["accounts", account.name]));
      if (location.hash.startsWith(href(["accounts", account.name]))) goTo(["accounts"]);
      return `Deleted ${account.name}.`;
    },
  });
}

/** @param {Account} account */
export function accountActions(account) {
  if (account.source === "yaml") return null;
  return [accountPlans().length > 0 && changePlan(account), toggleSuspension(account), deleteAccount(account)];
}

/**
 * The API replaces all overrides at once, so the others are read again just before.
 * @param {Account} account
 * @param {string} limit
 * @param {Override | null} override
 */
async function setOverride(account, limit, override) {
  /** @type {Account} */
  const current = await get(path(["accounts", account.name]));
  const overrides = Object.entries(current.overrides).filter(([name]) => name !== limit);
  if (override !== null) overrides.push([limit, override]);
  await patch(account, { overrides: Object.fromEntries(overrides) });
}

/**
 * @param {Account} account
 * @param {string} [limit]
 */
function editOverride(account, limit) {
  const old = limit ? account.overrides[limit] : "";
  const { rate, burst } = typeof old === "object" ? old : { rate: old, burst: "" };
  const rateHint = "Such as 5000/min, 100000/month or unlimited. For a concurrent limit, a number.";
  return action(limit ? "Edit" : "Add an override", {
    title: `Override a limit for ${account.name}`,
    body: [
      field(
        "Limit",
        html`<input name="limit" required readOnly=${Boolean(limit)} defaultValue=${limit} />`,
        "Its name, as under Limits.",
      ),
      field("Rate", html`<input name="rate" required defaultValue=${rate} />`, rateHint),
      field(
        "Burst",
        html`<input name="burst" type="number" min="1" defaultValue=${burst} />`,
        "Optional, for a token bucket.",
      ),
    ],
    confirm: "Save",
    async run(value) {
      /** @type {Override} */
      let override = /^\d+$/.test(value("rate")) ? Number(value("rate")) : value("rate");
      if (value("burst")) override = { rate: value("rate"), burst: Number(value("burst")) };
      await setOverride(account, value("limit"), override);
      return "Saved the override.";
    },
  });
}

/**
 * @param {Account} account
 * @param {string} [name]
 */
function editAttribute(account, name) {
  const old = name ? account.attributes[name] : "";
  const isText = typeof old === "string";
  const kinds = select(
    "kind",
    [
      ["text", "Text"],
      ["json", "JSON: a whole number, true, false or a list"],
    ],
    isText ? "text" : "json",
  );
  return action(name ? "Edit" : "Add an attribute", {
    title: `Set an attribute of ${account.name}`,
    body: [
      field("Name", html`<input name="name" required readOnly=${Boolean(name)} defaultValue=${name} />`),
      field("Value", html`<input name="value" required defaultValue=${isText ? old : JSON.stringify(old)} />`),
      field("Type", kinds),
    ],
    confirm: "Save",
    async run(value) {
      const parsed = value("kind") === "json" ? parseJson(value("value")) : value("value");
      await patch(account, { attributes: { [value("name")]: parsed } });
      return "Saved the attribute.";
    },
  });
}

/**
 * @param {string} what
 * @param {string} effect
 * @param {() => Promise<unknown>} remove
 */
function removeAction(what, effect, remove) {
  return action("Remove", {
    title: `Remove ${what}?`,
    body: html`<p>${effect}</p>`,
    confirm: "Remove",
    isDangerous: true,
    async run() {
      await remove();
      return `Removed ${what}.`;
    },
  });
}

/** @param {Override} override */
function describeOverride(override) {
  return typeof override === "object" ? `${override.rate}, in bursts of ${override.burst}` : override;
}

/** @param {{ account: Account }} props */
export function Overrides({ account }) {
  const isEditable = account.source === "database";
  const limits = Object.keys(account.overrides);
  /** @param {string} limit */
  const actions = (limit) => [
    editOverride(account, limit),
    removeAction(`the override of ${limit}`, "The plan's rate applies again.", () => setOverride(account, limit, null)),
  ];
  const rows = table(limits, (limit) => limit, [
    { title: "Limit", cell: (limit) => limit },
    { title: "Rate", cell: (limit) => describeOverride(account.overrides[limit]) },
    { title: "Actions", kind: "actions", cell: (limit) => isEditable && actions(limit) },
  ]);
  return html`<${Card} id="overrides" title="Overrides" controls=${isEditable && editOverride(account)}>
    ${limits.length > 0 ? rows : empty("Every limit has the plan's rate.")}
  <//>`;
}

/** @param {{ account: Account }} props */
export function Attributes({ account }) {
  const isEditable = account.source === "database";
  const names = Object.keys(account.attributes);
  /** @param {string} name */
  const actions = (name) => [
    editAttribute(account, name),
    removeAction(`the attribute ${name}`, "Routes can no longer take a value from it.", () =>
      patch(account, { attributes: { [name]: null } }),
    ),
  ];
  const rows = table(names, (name) => name, [
    { title: "Name", cell: (name) => name },
    { title: "Value", cell: (name) => html`<code>${JSON.stringify(account.attributes[name])}</code>` },
    { title: "Actions", kind: "actions", cell: (name) => isEditable && actions(name) },
  ]);
  return html`<${Card} id="attributes" title="Attributes" controls=${isEditable && editAttribute(account)}>
    ${names.length > 0 ? rows : empty("None. Routes can pass attributes to the upstream.")}
  <//>`;
}
