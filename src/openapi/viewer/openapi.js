// The parts of OpenAPI that the gateway writes, and how the page fetches them.

/**
 * @typedef {object} Schema
 * @property {string} [$ref]
 * @property {string | string[]} [type]
 * @property {string} [description]
 * @property {Record<string, Schema>} [properties]
 * @property {string[]} [required]
 * @property {Schema} [items]
 * @property {Schema[]} [anyOf]
 * @property {unknown[]} [enum]
 * @property {unknown} [default]
 * @property {unknown[]} [examples]
 * @property {number} [minimum]
 * @property {number} [maximum]
 * @property {number} [minLength]
 * @property {number} [maxLength]
 * @property {number} [maxItems]
 * @property {number} [maxProperties]
 * @property {string} [pattern]
 *
 * @typedef {{ schema?: Schema, example?: unknown, examples?: Record<string, { value: unknown }> }} Content
 * @typedef {{ $ref?: string, description?: string }} Described
 * @typedef {Described & { headers?: Record<string, Described>, content?: Record<string, Content> }} Reply
 *
 * @typedef {object} ParameterKeys
 * @property {string} name
 * @property {"path" | "query" | "header"} in
 * @property {boolean} [required]
 * @property {boolean} [explode]
 * @property {Record<string, Content>} [content]
 * @typedef {ParameterKeys & Described & Content & { "x-send-example"?: boolean }} Parameter
 *
 * @typedef {object} Operation
 * @property {string} operationId
 * @property {string} summary
 * @property {string} [description]
 * @property {string[]} tags
 * @property {boolean} [deprecated]
 * @property {Record<string, unknown>[]} security
 * @property {Parameter[]} [parameters]
 * @property {{ required?: boolean, content: Record<string, Content> }} [requestBody]
 * @property {Record<string, Reply>} responses
 *
 * @typedef {{ name?: string, email?: string, url?: string }} Contact
 * @typedef {object} Description A whole OpenAPI document.
 * @property {{ title: string, version: string, description: string, contact?: Contact }} info
 * @property {Record<string, Record<string, Operation>>} paths
 * @property {{ securitySchemes: { apiKey: { name: string }, bearer?: object } }} components
 *
 * @typedef {object} Entry An operation in the list of routes.
 * @property {string} method
 * @property {string} path
 * @property {string} summary
 * @property {string[]} tags
 * @property {boolean} [isPublic]
 * @property {string} [part] What to fetch for the operation. Without it, the operation is in the outline.
 *
 * @typedef {Description & { "x-routes": Entry[], "x-account-path"?: string }} Outline
 */

/** Where callers reach the gateway, with any prefix that a proxy adds. */
export const baseUrl = location.origin + location.pathname.replace(/\/docs\/*$/, "");

/** @param {string} query */
async function fetchPart(query) {
  const response = await fetch(`${location.pathname}?${query}`);
  if (response.ok) return response.json();
  const problem = await response.json().catch(() => ({}));
  throw new Error(`${response.status} ${problem.detail ?? response.statusText}`);
}

/** @returns {Promise<Outline>} */
export function fetchOutline() {
  return fetchPart("outline");
}

/**
 * An operation, with its path and the document that its references lead into.
 * @param {Outline} outline
 * @param {Entry} entry
 */
export async function fetchOperation(outline, entry) {
  /** @type {Description} */
  const api = entry.part ? await fetchPart(`route=${encodeURIComponent(entry.part)}`) : outline;
  const path = entry.part ? Object.keys(api.paths)[0] : entry.path;
  return { api, path, method: entry.method, operation: api.paths[path][entry.method.toLowerCase()] };
}

/** @typedef {Awaited<ReturnType<typeof fetchOperation>>} Route */

/**
 * Follows a reference. Keys beside the reference win.
 * @template {{ $ref?: string }} Part
 * @param {Description} api
 * @param {Part} part
 * @returns {Part}
 */
export function resolve(api, part) {
  if (!part.$ref) return part;
  const [section, name] = part.$ref.split("/").slice(2);
  return { ...Reflect.get(api.components, section)[name], ...part };
}

/** @param {Route} route */
export function parametersOf({ api, operation }) {
  return (operation.parameters ?? []).map((parameter) => resolve(api, parameter));
}

/**
 * What has a parameter's schema and example.
 * @param {Parameter} parameter
 * @returns {Content}
 */
export function contentOf(parameter) {
  return parameter.content?.["application/json"] ?? parameter;
}
