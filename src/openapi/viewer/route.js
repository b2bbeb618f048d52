// The page of one operation.

import { codeBlock, disclosure, element, methodBadge } from "./dom.js";
import { bodyFields, fieldRow } from "./fields.js";
import { markdown } from "./markdown.js";
import { contentOf, parametersOf, resolve } from "./openapi.js";
import { trialForm } from "./trial.js";

/** @import { Description, Reply, Route } from "./openapi.js" */

/**
 * @param {Route} route
 * @param {string} shownPath
 */
export function routePage(route, shownPath) {
  const { operation } = route;
  const ways = operation.security.map((way) => Object.keys(way).at(0));
  const isPublic = ways.includes(undefined);
  const credential = ways.map((way) => (way === "bearer" ? "a token" : "an API key")).join(" or ");
  // Cost and limits end the description. They matter less than the parameters and the reply, so they follow those.
  const description = operation.description ?? "";
  const termsStart = description.search(/^## (Cost|Limits)$/m);
  const about = termsStart < 0 ? description : description.slice(0, termsStart);
  const head = element(
    "div",
    { class: "route-head" },
    element("h1", {}, operation.summary),
    element(
      "p",
      { class: "address" },
      methodBadge(route.method),
      element("code", {}, shownPath),
      element("span", { id: "access", class: "pill" }, isPublic ? "Public: no key needed" : `Needs ${credential}`),
      operation.deprecated && element("span", { class: "pill bad" }, "Deprecated"),
    ),
    markdown(about),
    inputSections(route),
  );
  const rest = element(
    "div",
    { class: "route-rest" },
    replySections(route),
    markdown(description.slice(about.length)),
    errorSection(route),
  );
  return element("article", { class: "route" }, head, trialForm(route, !isPublic), rest);
}

/** @param {Route} route */
function inputSections(route) {
  const rows = parametersOf(route).map((parameter) => {
    const { name, description, required } = parameter;
    const schema = contentOf(parameter).schema ?? {};
    return fieldRow(route.api, { name, schema, description, place: parameter.in, isRequired: Boolean(required) });
  });
  const body = route.operation.requestBody?.content["application/json"].schema;
  return [
    rows.length > 0 &&
      element("section", {}, element("h2", {}, "Parameters"), element("ul", { class: "fields" }, rows)),
    body && element("section", {}, element("h2", {}, "Body"), bodyFields(route.api, body, true)),
  ];
}

/** @param {Route} route */
function repliesOf({ api, operation }) {
  return Object.entries(operation.responses).map(([status, reply]) => ({ status, reply: resolve(api, reply) }));
}

/** @param {Route} route */
function replySections(route) {
  const parts = repliesOf(route).filter(({ status }) => Number(status) < 400);
  const shown = parts.flatMap(({ status, reply }) => {
    const schema = reply.content?.["application/json"]?.schema;
    return [
      element("p", { class: "status" }, element("b", { class: "good" }, status), ` ${reply.description}`),
      ...(schema ? bodyFields(route.api, schema, false) : []),
      status !== "304" && reply.headers && disclosure(["Headers"], () => [headerList(route.api, reply)]),
    ];
  });
  return element("section", {}, element("h2", {}, "Reply"), shown);
}

/**
 * @param {Description} api
 * @param {Reply} reply
 */
function headerList(api, reply) {
  const rows = Object.entries(reply.headers ?? {}).map(([name, header]) => {
    const heading = element("div", { class: "field-name" }, element("code", {}, name));
    return element("li", {}, heading, markdown(resolve(api, header).description));
  });
  return element("ul", { class: "fields" }, rows);
}

/** @param {Route} route */
function errorSection(route) {
  const errors = repliesOf(route).filter(({ status }) => Number(status) >= 400);
  const rows = errors.map(({ status, reply }) => {
    const examples = Object.values(reply.content ?? {}).flatMap((content) => Object.entries(content.examples ?? {}));
    const codes = examples.map(([code]) => element("code", {}, code));
    const summary = [element("b", {}, status), ` ${reply.description}`, element("span", { class: "codes" }, codes)];
    return disclosure(summary, () => examples.map(([, example]) => codeBlock(JSON.stringify(example.value, null, 2))));
  });
  const others = route.operation.responses.default && "The service may also choose another status for an error.";
  return element(
    "section",
    { class: "errors" },
    element("h2", {}, "Errors"),
    rows,
    element("p", { class: "muted" }, others),
  );
}
