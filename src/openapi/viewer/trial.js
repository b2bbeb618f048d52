// The form that makes a call. It sends only what its fields hold, and optional ones start empty.

import { credentialHeaders, refreshAllowances } from "./credentials.js";
import { codeBlock, disclosure, element, messageOf } from "./dom.js";
import { asText } from "./fields.js";
import { baseUrl, contentOf, parametersOf, resolve } from "./openapi.js";

/**
 * @import { Parameter, Route } from "./openapi.js"
 * @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Control
 * @typedef {{ parameter: Parameter, control: Control, isRepeated: boolean, label: HTMLElement }} Input
 * @typedef {{ method: string, url: string, headers: [string, string][], body?: string }} Call
 */

/**
 * @param {Route} route
 * @param {boolean} needsKey
 */
export function trialForm(route, needsKey) {
  const inputs = parametersOf(route).map((parameter) => inputFor(route, parameter));
  const body = bodyControl(route);
  const command = element("div");
  const result = element("div", { id: "result", "aria-live": "polite" });
  const send = element("button", { id: "send", class: "primary" }, `Send ${route.method}`);
  const isTucked = (/** @type {Input} */ input) => input.parameter.in === "header" && !input.parameter.required;
  const tucked = inputs.filter(isTucked).map((input) => input.label);
  const form = element(
    "form",
    { class: "trial", "aria-label": "Try it" },
    element("h2", {}, "Try it"),
    inputs.filter((input) => !isTucked(input)).map((input) => input.label),
    body && element("label", {}, element("span", {}, "Body"), body),
    tucked.length > 0 && disclosure(["Optional headers"], () => tucked),
    command,
    send,
    result,
  );

  const currentCall = () => callFrom(route, inputs, body?.value.trim());
  const showCommand = () => command.replaceChildren(codeBlock(asCurl(currentCall(), needsKey)));
  showCommand();
  form.addEventListener("input", showCommand);
  // The second click of a double click must not repeat a change.
  send.addEventListener("click", (event) => event.detail > 1 && event.preventDefault());
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (send.ariaDisabled === "true") return;
    send.ariaDisabled = "true";
    showCommand();
    result.replaceChildren(element("p", { class: "muted" }, "Sending…"));
    result.replaceChildren(...(await perform(currentCall())));
    send.ariaDisabled = "false";
    refreshAllowances();
  });
  return form;
}

/**
 * @param {Route} route
 * @param {Parameter} parameter
 * @returns {Input}
 */
function inputFor(route, parameter) {
  const content = contentOf(parameter);
  const schema = resolve(route.api, content.schema ?? {});
  const isJson = content !== parameter;
  const isRepeated = !isJson && schema.type === "array" && parameter.in === "query" && parameter.explode !== false;
  const spell = (/** @type {unknown} */ value) => {
    if (value === undefined) return "";
    if (isJson) return JSON.stringify(value);
    const items = [value].flat().map(asText);
    return items.join(isRepeated ? "\n" : ",");
  };
  const words = isJson ? undefined : (schema.enum ?? (schema.type === "boolean" ? [true, false] : undefined));
  const attributes = { name: parameter.name, required: parameter.required, spellcheck: "false", autocapitalize: "off" };
  const placeholder = spell(schema.default ?? content.example ?? schema.examples?.[0]);
  /** @type {Control} */
  let control;
  if (words) {
    const options = ["", ...words.map(asText)].map((word) => element("option", { value: word }, word || "(not sent)"));
    control = element("select", attributes, options);
  } else if (isJson || isRepeated) {
    control = element("textarea", { ...attributes, placeholder, rows: "2" });
  } else {
    control = element("input", { ...attributes, placeholder, autocomplete: "off" });
  }
  if (parameter.required || parameter["x-send-example"]) {
    control.value = parameter.name === "Idempotency-Key" ? randomKey() : spell(content.example);
  }
  // A browser would resolve these segments, and so call another path.
  if (parameter.in === "path") control.setAttribute("pattern", "(?!\\.\\.?$).*");
  const hints = [parameter.required ? "required" : "optional", isJson && "JSON", isRepeated && "one on each line"];
  const hint = element("span", { class: "muted" }, hints.filter(Boolean).join(", "));
  const label = element("label", {}, element("span", {}, `${parameter.name} `, hint), control);
  return { parameter, control, isRepeated, label };
}

function randomKey() {
  return Array.from(crypto.getRandomValues(new Uint32Array(4)), (word) => word.toString(16)).join("-");
}

/** @param {Route} route */
function bodyControl(route) {
  const content = route.operation.requestBody?.content["application/json"];
  if (!content) return null;
  const text = JSON.stringify(content.example ?? {}, null, 2);
  const rows = String(Math.min(text.split("\n").length + 1, 14));
  return element("textarea", { id: "body", rows, spellcheck: "false", autocapitalize: "off" }, text);
}

/**
 * @param {Route} route
 * @param {Input[]} inputs
 * @param {string | undefined} body
 * @returns {Call}
 */
function callFrom(route, inputs, body) {
  let path = route.path;
  const query = new URLSearchParams();
  /** @type {[string, string][]} */
  const headers = body ? [["Content-Type", "application/json"]] : [];
  for (const { parameter, control, isRepeated } of inputs) {
    const values = isRepeated ? control.value.split("\n") : [control.value];
    for (const value of values.filter((value) => value !== "")) {
      if (parameter.in === "path") path = path.replace(`{${parameter.name}}`, encodeURIComponent(value));
      else if (parameter.in === "header") headers.push([parameter.name, value]);
      else query.append(parameter.name, value);
    }
  }
  const url = baseUrl + path + (query.size > 0 ? `?${query}` : "");
  return { method: route.method, url, headers, body: body || undefined };
}

/**
 * @param {Call} call
 * @param {boolean} needsKey
 */
function asCurl(call, needsKey) {
  const quoted = (/** @type {string} */ text) => `'${text.replaceAll("'", "'\\''")}'`;
  const lines = [`curl ${call.method === "GET" ? "" : `-X ${call.method} `}${quoted(call.url)}`];
  for (const [name, value] of [...credentialHeaders("placeholders", needsKey), ...call.headers]) {
    lines.push(`-H ${quoted(`${name}: ${value}`)}`);
  }
  if (call.body) lines.push(`--data-raw ${quoted(call.body.replace(/\s*\n\s*/g, " "))}`);
  return lines.join(" \\\n  ");
}

/**
 * Makes the call, and describes what came of it.
 * @param {Call} call
 */
async function perform({ method, url, headers, body }) {
  try {
    const allHeaders = [...credentialHeaders("secrets"), ...headers];
    const response = await fetch(url, { method, headers: allHeaders, body, cache: "no-store" });
    const text = await response.text();
    const status = `${response.status} ${response.statusText}`;
    const headerLines = Array.from(response.headers, ([name, value]) => `${name}: ${value}`);
    const isJson = response.headers.get("Content-Type")?.includes("json");
    return [
      element("p", { class: response.status < 400 ? "good" : "bad" }, status),
      text ? codeBlock(isJson ? indented(text) : text) : "",
      disclosure(["Headers of the reply"], () => [codeBlock(headerLines.join("\n"))]),
    ];
  } catch (error) {
    return [element("p", { class: "bad" }, `No reply came: ${messageOf(error)}`)];
  }
}

/**
 * Indents JSON as text, since `JSON.parse` would round long numbers.
 * @param {string} json
 */
function indented(json) {
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(Math.max(depth, 0))}`;
  return json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\}|\[\]|[{}[\],:]|\s+/g, (token) => {
    if (token === "{" || token === "[") {
      depth += 1;
      return token + newLine();
    }
    if (token === "}" || token === "]") {
      depth -= 1;
      return newLine() + token;
    }
    if (token === ",") return token + newLine();
    return token === ":" ? ": " : token.trim();
  });
}
