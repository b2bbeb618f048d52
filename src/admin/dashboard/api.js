// @ts-check
// Calls the admin API. The token lasts as long as the tab, and is never in a URL that is sent.

/** @template T @typedef {{ items: T[], next: string | null }} Page */

const TOKEN = "querygate admin token";

export function hasToken() {
  return sessionStorage.getItem(TOKEN) !== null;
}

/** @param {string | null} token */
export function setToken(token) {
  if (token === null) sessionStorage.removeItem(TOKEN);
  else sessionStorage.setItem(TOKEN, token.trim());
}

/** @param {string} name */
export function accountPath(name) {
  return `accounts/${encodeURIComponent(name)}`;
}

/**
 * Forgets a token that is refused.
 * @template T
 * @param {string} path
 * @param {string} [method]
 * @param {object} [body]
 * @returns {Promise<T>}
 */
export async function call(path, method = "GET", body = undefined) {
  const token = sessionStorage.getItem(TOKEN);
  // A header holds bytes, so a token in another script goes as its UTF-8.
  const headers = { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token ?? ""))}` };
  const request = { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(15_000) };
  const reply = await fetch(path, request).catch(() => {
    throw new Error("The gateway does not answer.");
  });
  if (reply.status === 401) {
    if (sessionStorage.getItem(TOKEN) === token) setToken(null);
    throw new Error("That is not this gateway's admin token.");
  }
  const json = await reply.json().catch(() => null);
  if (!reply.ok) throw new Error(json?.detail ?? `The gateway answered ${reply.status}.`);
  return json;
}
