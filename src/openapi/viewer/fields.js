// Shows a JSON Schema as a list of fields.

import { disclosure, element } from "./dom.js";
import { markdown } from "./markdown.js";
import { resolve } from "./openapi.js";

/** @import { Description, Schema } from "./openapi.js" */

/**
 * The values that a schema takes, apart from null.
 * @param {Description} api
 * @param {Schema} schema
 * @returns {Schema[]}
 */
function choicesOf(api, schema) {
  const resolved = resolve(api, schema);
  if (resolved.anyOf) return resolved.anyOf.flatMap((choice) => choicesOf(api, choice));
  return resolved.type === "null" ? [] : [resolved];
}

/**
 * @param {Description} api
 * @param {Schema} schema
 * @returns {string}
 */
function typeInWords(api, schema) {
  const resolved = resolve(api, schema);
  if (resolved.anyOf) return [...new Set(resolved.anyOf.map((choice) => typeInWords(api, choice)))].join(" or ");
  const name = (/** @type {string} */ type) => {
    if (type !== "array") return type;
    const items = typeInWords(api, resolved.items ?? {});
    return items.includes(" ") ? `list of (${items})` : `list of ${items}s`;
  };
  return [resolved.type ?? "any value"].flat().map(name).join(" or ");
}

/**
 * The innermost values of a schema, inside any lists.
 * @param {Description} api
 * @param {Schema} schema
 * @returns {Schema[]}
 */
function leavesOf(api, schema) {
  return choicesOf(api, schema).flatMap((choice) => (choice.items ? leavesOf(api, choice.items) : [choice]));
}

/**
 * @param {Description} api
 * @param {Schema} schema
 */
function rulesOf(api, schema) {
  const leaves = leavesOf(api, schema);
  const leaf = leaves.length === 1 ? leaves[0] : {};
  /** @type {[string, unknown[] | undefined][]} */
  const rules = [
    ["Default", [schema.default]],
    ["One of", leaf.enum?.filter((value) => value !== null)],
    ["At least", [leaf.minimum]],
    ["At most", [leaf.maximum]],
    ["Shortest length", [leaf.minLength === 1 ? undefined : leaf.minLength]],
    ["Longest length", [leaf.maxLength]],
    ["Pattern", [leaf.pattern]],
    ["Most items", [schema.maxItems]],
    ["Most fields", [leaf.maxProperties]],
  ];
  const code = (/** @type {unknown} */ value) => [" ", element("code", {}, asText(value))];
  const given = rules.filter(([, values]) => values?.[0] !== undefined);
  const shown = given.map(([name, values]) => element("span", {}, name, values?.flatMap(code)));
  return shown.length > 0 && element("p", { class: "rules" }, shown);
}

/** @param {unknown} value */
export function asText(value) {
  return typeof value === "string" ? value : JSON.stringify(value);
}

/**
 * @typedef {object} Field
 * @property {string} name
 * @property {Schema} schema
 * @property {string} [description]
 * @property {string} [place] Where a parameter goes.
 * @property {boolean} [isRequired] Absent for a field of a reply.
 */

/**
 * @param {Description} api
 * @param {Field} field
 * @returns {HTMLElement}
 */
export function fieldRow(api, { name, schema, description, place, isRequired }) {
  const leaves = leavesOf(api, schema);
  const hasFields = leaves.some((leaf) => leaf.properties);
  const isInput = isRequired !== undefined;
  const heading = element(
    "div",
    { class: "field-name" },
    element("code", {}, name),
    element("span", { class: "muted" }, typeInWords(api, schema)),
    place && element("span", { class: "muted" }, `in ${place}`),
    isInput && element("span", { class: isRequired ? "required" : "muted" }, isRequired ? "required" : "optional"),
  );
  return element(
    "li",
    {},
    heading,
    markdown(description ?? schema.description ?? leaves[0]?.description),
    rulesOf(api, schema),
    hasFields && disclosure([`Fields of ${name}`], () => fieldLists(api, schema, isInput)),
  );
}

/**
 * A list of fields for each kind of object that the schema takes.
 * @param {Description} api
 * @param {Schema} schema
 * @param {boolean} isInput
 */
function fieldLists(api, schema, isInput) {
  const objects = leavesOf(api, schema).filter((leaf) => leaf.properties);
  return objects.flatMap((object, index) => {
    const rows = Object.entries(object.properties ?? {}).map(([name, schema]) => {
      const isRequired = isInput ? Boolean(object.required?.includes(name)) : undefined;
      return fieldRow(api, { name, schema, isRequired });
    });
    const heading = objects.length > 1 && element("p", { class: "muted" }, index === 0 ? "Either:" : "Or:");
    return [heading, element("ul", { class: "fields" }, rows)];
  });
}

/**
 * A whole body.
 * @param {Description} api
 * @param {Schema} schema
 * @param {boolean} isInput
 */
export function bodyFields(api, schema, isInput) {
  const type = element("p", { class: "muted" }, `JSON: ${typeInWords(api, schema)}`);
  return [type, markdown(schema.description), ...fieldLists(api, schema, isInput)];
}
