// @ts-check
// The dialog for one account's keys.

import { accountPath, call } from "./api.js";
import { element, fill, find, reporting, row, say } from "./dom.js";

/** @typedef {{ id: string, created_at: string | null, expires_at: string | null, expired: boolean }} Key */

const dialog = find("#keys", HTMLDialogElement);
const form = find("#new-key", HTMLFormElement);
let path = "";

/** @param {string | null} time */
function date(time) {
  return time && new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

/** @param {string} key */
function showIssued(key) {
  say("#issued-key", key);
  find("#issued", HTMLElement).hidden = !key;
}

/**
 * It takes two clicks, because a revoked key cannot be brought back.
 * @param {string} id
 */
function revokeButton(id) {
  const button = element("button", "danger", "Revoke");
  const revoke = reporting("#key-error", async () => {
    await call(`${path}/${encodeURIComponent(id)}`, "DELETE");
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
function keyRow({ id, created_at, expires_at, expired }) {
  const expiry = expired ? "Expired" : (date(expires_at) ?? "Never");
  return row(element("code", "", id), date(created_at) ?? "In the YAML", expiry, created_at ? revokeButton(id) : "");
}

async function showKeys() {
  const asked = path;
  /** @type {import("./api.js").Page<Key>} */
  const page = await call(asked);
  if (asked === path) fill("#key-list", page.items.map(keyRow), "No keys yet.");
}

async function createKey() {
  /** @type {{ key: string }} */
  const issued = await call(path, "POST", { expires_at: find("#expiry", HTMLSelectElement).value || null });
  showIssued(issued.key);
  await showKeys();
}

/**
 * @param {string} account
 * @param {boolean} isReadOnly
 */
export async function openKeys(account, isReadOnly) {
  [path, form.hidden] = [`${accountPath(account)}/keys`, isReadOnly];
  say("#keys-title", `Keys of ${account}`);
  showIssued("");
  fill("#key-list", [], "Loading…");
  dialog.showModal();
  await reporting("#key-error", showKeys)();
}

form.addEventListener("submit", reporting("#key-error", createKey));
dialog.addEventListener("close", () => showIssued(""));
