// The reader's key or token. It stays in the page's memory, and is stored nowhere.

import { byId, disclosure, element, messageOf } from "./dom.js";
import { baseUrl } from "./openapi.js";

/**
 * @import { Outline } from "./openapi.js"
 * @typedef {{ name: string, route: string | null, unit: string, limit: number, remaining: number }} Allowance
 * @typedef {{ name: string, plan: string | null, limits: Allowance[] }} Account
 */

const keyInput = secretInput("key");
const tokenInput = secretInput("token");
let keyHeader = "";
/** @type {string | undefined} */
let accountPath;
/** Counts edits and checks, so that the answer about an earlier key is dropped. */
let credentialVersion = 0;

/** @param {string} id */
function secretInput(id) {
  return element("input", { id, type: "password", autocomplete: "off", spellcheck: "false" });
}

/**
 * The headers that identify the reader. A command to copy gets placeholders, so that no secret is on the screen.
 * @param {"secrets" | "placeholders"} values
 * @param {boolean} [isNeeded] Whether to give a placeholder though nothing has been entered.
 * @returns {[string, string][]}
 */
export function credentialHeaders(values, isNeeded) {
  const key = keyInput.value.trim();
  const token = tokenInput.value.trim();
  if (token && !key) return [["Authorization", `Bearer ${values === "secrets" ? token : "YOUR_TOKEN"}`]];
  if (values === "secrets") return key ? [[keyHeader, key]] : [];
  return key || isNeeded ? [[keyHeader, "YOUR_KEY"]] : [];
}

/** @param {Outline} outline */
export function startCredentials(outline) {
  const schemes = outline.components.securitySchemes;
  keyHeader = schemes.apiKey.name;
  accountPath = outline["x-account-path"];
  const form = byId("credentials");
  form.append(element("label", { class: "credential" }, "API key", keyInput));
  if (schemes.bearer) form.append(element("label", { class: "credential" }, "or token", tokenInput));
  form.append(element("button", {}, accountPath ? "Check" : "Use"));
  form.addEventListener("input", () => {
    credentialVersion += 1;
    byId("account").replaceChildren();
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    showVerdict();
  });
}

async function showVerdict() {
  credentialVersion += 1;
  const version = credentialVersion;
  const verdict = await checkCredential();
  if (version === credentialVersion) byId("account").replaceChildren(...verdict);
}

/** If the page shows what is left of each limit, a call makes that out of date. */
export function refreshAllowances() {
  if (byId("account").querySelector(".allowances")) showVerdict();
}

async function checkCredential() {
  const headers = credentialHeaders("secrets");
  if (headers.length === 0) return [element("p", {}, "Enter a key first.")];
  if (!accountPath)
    return [element("p", {}, "Calls from this page will carry it. The first call shows if it is right.")];
  try {
    const response = await fetch(baseUrl + accountPath, { headers, cache: "no-store" });
    const body = await response.json();
    if (response.ok) return describeAccount(body);
    const verdict = response.status === 401 ? "That is wrong" : "It could not be checked";
    return [element("p", { class: "bad" }, `${verdict}: ${body.detail}.`)];
  } catch (error) {
    return [element("p", { class: "bad" }, `It could not be checked: ${messageOf(error)}`)];
  }
}

/** @param {Account} account */
function describeAccount(account) {
  const plan = account.plan ? `, on the plan ${account.plan}` : "";
  const general = account.limits.filter((limit) => !limit.route);
  const ofRoutes = account.limits.filter((limit) => limit.route);
  /** @type {HTMLElement[]} */
  const parts = [element("p", { class: "good" }, `You are ${account.name}${plan}.`), allowanceList(general)];
  if (ofRoutes.length > 0) parts.push(disclosure(["Limits of single routes"], () => [allowanceList(ofRoutes)]));
  return parts;
}

/** @param {Allowance[]} limits */
function allowanceList(limits) {
  const items = limits.map((limit) => {
    const unit = limit.unit === "cost" ? "points" : "calls";
    const left = `${limit.remaining.toLocaleString("en")} of ${limit.limit.toLocaleString("en")} ${unit} left`;
    return element("li", {}, element("b", {}, [limit.route, limit.name].join(" ").trim()), ` ${left}`);
  });
  return element("ul", { class: "allowances" }, items);
}
