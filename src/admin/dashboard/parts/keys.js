// An account's keys, and the notice that shows a new key until it is dismissed.

import { useEffect, useRef } from "preact/hooks";
import { currentAddress, goTo } from "../address.js";
import { path, submit } from "../api.js";
import { ago, day, moment } from "../format.js";
import { html } from "../html.js";
import { state, update } from "../state.js";
import { action, field, select } from "./dialog.js";
import { badge, Card, copyButton, empty, note, table } from "./layout.js";

/** @type {[string, string][]} */
const EXPIRIES = [
  ["", "Never"],
  ["1day", "In a day"],
  ["7days", "In 7 days"],
  ["30days", "In 30 days"],
  ["90days", "In 90 days"],
  ["365days", "In a year"],
];

/** @param {string} account */
function createKey(account) {
  const scopesHint =
    "Optional: read, write or your routes' scopes, separated by commas. With none, the key may do all that its plan may.";
  const dialog = {
    title: `Create a key for ${account}`,
    body: [
      field("Name", html`<input name="name" autocomplete="off" />`, "Optional. It says what the key is for."),
      field("Scopes", html`<input name="scopes" autocomplete="off" />`, scopesHint),
      field("Expires", select("expiry", EXPIRIES)),
      field("Or at the start of this day, in UTC", html`<input type="date" name="day" />`),
    ],
    confirm: "Create key",
    /** @param {(name: string) => string} value */
    async run(value) {
      const scopes = value("scopes")
        .split(/[\s,]+/)
        .filter(Boolean);
      /** @type {{ id: string, key: string }} */
      const { id, key } = await submit("POST", path(["accounts", account, "keys"]), {
        name: value("name") || undefined,
        scopes: scopes.length > 0 ? scopes : undefined,
        expires_at: value("day") || value("expiry") || undefined,
      });
      update({ issuedKeys: [...state.issuedKeys, { account, id, key }] });
      return "Created the key.";
    },
  };
  return action("Create a key", dialog, "primary");
}

/** @param {ApiKey} key */
function labelOf(key) {
  return key.prefix ? `${key.prefix}…` : key.id;
}

/**
 * @param {string} account
 * @param {ApiKey} key
 */
function revokeKey(account, key) {
  return action("Revoke", {
    title: `Revoke ${key.name ?? labelOf(key)}?`,
    body: html`<p>Calls by ${account} with this key are refused from now on. This cannot be undone.</p>`,
    confirm: "Revoke key",
    isDangerous: true,
    async run() {
      await submit("DELETE", path(["accounts", account, "keys", key.id]));
      update({ issuedKeys: state.issuedKeys.filter(({ id }) => id !== key.id) });
      return "Revoked the key.";
    },
  });
}

/** Finding a key changes nothing, so a token that can only read may do it too. */
export function findKeyButton() {
  const dialog = {
    title: "Find whose key this is",
    body: field(
      "Key",
      html`<input name="key" required autocomplete="off" />`,
      "Paste a whole key, such as one that has leaked.",
    ),
    confirm: "Find",
    /** @param {(name: string) => string} value */
    async run(value) {
      /** @type {ApiKey & { account: string }} */
      const found = await submit("POST", "keys/find", { key: value("key") });
      goTo(["accounts", found.account], { key: found.id });
      return `It is the key ${found.name ?? labelOf(found)} of ${found.account}.`;
    },
  };
  return html`<button type="button" id="find-key" aria-haspopup="dialog" onClick=${() => update({ dialog })}>Find a key</button>`;
}

/** @param {ApiKey} key */
function describeKey(key) {
  const isFound = currentAddress().query.key === key.id;
  return html`<b>${key.name}</b> <code>${labelOf(key)}</code> ${isFound && badge("The key that you looked for", "warning")}
    ${key.prefix && note(`id ${key.id}`)}`;
}

/** @param {ApiKey} key */
function expiryOf(key) {
  if (key.expired) return badge("Expired", "bad");
  return key.expires_at ? moment(key.expires_at) : "Never";
}

/** @param {{ account: Account }} props */
export function Keys({ account }) {
  const keys = account.keys ?? [];
  const isEditable = account.source === "database";
  const rows = table(keys, (key) => key.id, [
    { title: "Key", cell: describeKey },
    { title: "Scopes", cell: (key) => key.scopes?.join(", ") ?? "All" },
    { title: "Created", kind: "short", cell: (key) => (key.created_at ? day(key.created_at) : "–") },
    { title: "Last used", kind: "short", cell: (key) => (key.last_used_at ? ago(key.last_used_at) : "Never") },
    { title: "Expires", cell: expiryOf },
    { title: "Actions", kind: "actions", cell: (key) => isEditable && revokeKey(account.name, key) },
  ]);
  return html`<${Card} id="keys" title="Keys" controls=${isEditable && createKey(account.name)}>
    ${keys.length > 0 ? rows : empty("This account has no keys.")}
  <//>`;
}

/** @param {{ issued: (typeof state.issuedKeys)[number] }} props */
export function IssuedKey({ issued }) {
  const element = useRef(/** @type {HTMLElement | null} */ (null));
  useEffect(() => element.current?.querySelector("button")?.focus(), []);
  /** @param {MouseEvent} event */
  function dismiss(event) {
    // The second click of a double click was meant for something else.
    if (event.detail <= 1) update({ issuedKeys: state.issuedKeys.filter((other) => other !== issued) });
  }
  return html`<div class="notice issued" ref=${element}>
    <p><b>The new key of ${issued.account}.</b> Copy it now, because it cannot be shown again.</p>
    <code id="key-${issued.id}">${issued.key}</code>
    <div class="controls">
      ${copyButton(`key-${issued.id}`)}
      <button type="button" class="dismiss" onClick=${dismiss}>I have saved it</button>
    </div>
  </div>`;
}
