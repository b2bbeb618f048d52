// Makes elements. No text is ever parsed as HTML.

/**
 * @typedef {Node | string | false | null | undefined} Child
 * @typedef {Record<string, string | boolean | undefined>} Attributes
 */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) made.setAttribute(name, value === true ? "" : value);
  }
  for (const child of children.flat()) {
    if (child) made.append(child);
  }
  return made;
}

/** @param {string} id */
export function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no #${id}`);
  return found;
}

/**
 * A `details` whose content is made when it is first opened. A recursive type has no end otherwise.
 * @param {Child[]} summary
 * @param {() => Child[]} makeContent
 */
export function disclosure(summary, makeContent) {
  const details = element("details", {}, element("summary", {}, summary));
  details.addEventListener("toggle", () => details.append(element("div", {}, makeContent())), { once: true });
  return details;
}

/** @param {string} text */
export function codeBlock(text) {
  // A long block scrolls, so the keyboard must be able to reach it.
  return element("pre", { tabindex: "0" }, element("code", {}, text));
}

/** @param {string} method */
export function methodBadge(method) {
  return element("span", { class: `method ${method.toLowerCase()}` }, method);
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
