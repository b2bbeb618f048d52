// @ts-check
// The dialog for one account's keys.

import { accountPath, call } from "./api.js";
import { element, fill, find, reporting, row, say } from "./dom.js";

/**
 * @typedef {{ id: string, name: string | null, prefix: string | null, scopes: string[] | null,
 *   created_at: string | null, expires_at: string | null, expired: boolean, last_used_at: string | null }} Key
 */

const dialog = find("#keys", HTMLDialogElement);
const form = find("#new-key", HTMLFormElement);
let shownAccount = "";

/** @param {string} account */
function keysPath(account) {
  return `${accountPath(account)}/keys`;
}

/** @param {string | null} time */
function date(time) {
  return time && new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

/**
 * A key is shown with its owner's name, because it can arrive after the dialog has moved on to another account.
 * @param {string} key
 * @param {string} [owner]
 */
function showIssued(key, owner = "") {
  say("#issued-to", owner);
  say("#issued-key", key);
  find("#issued", HTMLElement).hidden = !key;
}

/**
 * Revoking takes two clicks, because a revoked key cannot be brought back.
 * @param {string} id
 */
function revokeButton(id) {
  const button = element("button", "danger", "Revoke");
  const revoke = reporting("#key-error", async () => {
    await call(`${keysPath(shownAccount)}/${encodeURIComponent(id)}`, "DELETE");
    showIssued("");
    await showKeys();
  });
  const arm = () => {
    button.textContent = "Really revoke?";
    button.addEventListener("click", revoke);
  };
  button.addEventListener("click", arm, { once: true });
  return button;
}

/** @param {Key} key */
function keyRow({ id, name, prefix, scopes, created_at, expires_at, expired, last_used_at }) {
  const expiry = expired ? "Expired" : (date(expires_at) ?? "Never");
  const label = element("code", "", prefix ? `${prefix}…` : id);
  label.title = `Id ${id}`;
  return row(
    label,
    name ?? "",
    scopes?.join(", ") ?? "All",
    date(created_at) ?? "In the YAML",
    expiry,
    date(last_used_at) ?? "",
    created_at ? revokeButton(id) : "",
  );
}

async function showKeys() {
  const asked = shownAccount;
  /** @type {import("./api.js").Page<Key>} */
  const page = await call(keysPath(asked));
  if (asked === shownAccount) fill("#key-list", page.items.map(keyRow), "No keys yet.");
}

async function createKey() {
  const [owner, expiry] = [shownAccount, find("#expiry", HTMLSelectElement).value];
  /** @type {{ key: string }} */
  const issued = await call(keysPath(owner), "POST", { expires_at: expiry || null });
  showIssued(issued.key, owner);
  await showKeys();
}

/**
 * @param {string} account
 * @param {boolean} isReadOnly
 */
export async function openKeys(account, isReadOnly) {
  [shownAccount, form.hidden] = [account, isReadOnly];
  say("#keys-title", `Keys of ${account}`);
  showIssued("");
  fill("#key-list", [], "Loading…");
  dialog.showModal();
  await reporting("#key-error", showKeys)();
}

form.addEventListener("submit", reporting("#key-error", createKey));
dialog.addEventListener("close", () => showIssued(""));
