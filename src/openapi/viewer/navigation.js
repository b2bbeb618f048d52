// The list of routes, and its search box.

import { byId, element, methodBadge } from "./dom.js";

/** @import { Entry } from "./openapi.js" */

/** With thousands of routes, a link for each would make the page slow. */
const LINKS_AT_ONCE = 200;

/** @param {Entry} entry */
export function addressOf(entry) {
  return `#${entry.method}${encodeURI(entry.path)}`;
}

/** @param {Entry[]} entries */
export function startNavigation(entries) {
  const search = /** @type {HTMLInputElement} */ (byId("search"));
  search.addEventListener("input", () => showLinks(matching(entries, search.value), LINKS_AT_ONCE));
  byId("menu").addEventListener("click", () => setMenuOpen(byId("menu").ariaExpanded !== "true"));
  byId("navigation").addEventListener("click", (event) => {
    if (event.target instanceof Element && event.target.closest("a")) setMenuOpen(false);
  });
  showLinks(entries, LINKS_AT_ONCE);
}

/**
 * On a narrow screen, the list takes the place of the content.
 * @param {boolean} isOpen
 */
function setMenuOpen(isOpen) {
  byId("menu").ariaExpanded = String(isOpen);
  document.body.classList.toggle("menu-open", isOpen);
}

export function markCurrentLink() {
  for (const anchor of byId("navigation").querySelectorAll("a")) {
    anchor.ariaCurrent = anchor.hash === location.hash ? "page" : null;
  }
}

/**
 * @param {Entry[]} entries
 * @param {string} search
 */
function matching(entries, search) {
  const words = search.toLowerCase().split(/\s+/);
  return entries.filter((entry) => {
    const text = [entry.method, entry.path, entry.summary, ...entry.tags].join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  });
}

/**
 * @param {Entry[]} entries
 * @param {number} count
 */
function showLinks(entries, count) {
  const tagged = entries.flatMap((entry) => entry.tags.map((tag) => ({ tag, entry })));
  const inOrder = [...groupByTag(tagged).values()].flat();
  const list = byId("routes");
  list.replaceChildren();
  for (const [tag, group] of groupByTag(inOrder.slice(0, count))) {
    const links = group.map(({ entry }) => element("li", {}, routeLink(entry)));
    list.append(element("h2", {}, tag), element("ul", {}, links));
  }
  if (entries.length === 0) list.append(element("p", { class: "muted" }, "No routes were found."));
  if (inOrder.length > count) {
    const more = element("button", { id: "more", type: "button" }, `Show more (${inOrder.length - count} left)`);
    more.addEventListener("click", () => {
      showLinks(entries, count + LINKS_AT_ONCE);
      list.querySelectorAll("a")[count].focus();
    });
    list.append(more);
  }
  markCurrentLink();
}

/** @param {{ tag: string, entry: Entry }[]} tagged */
function groupByTag(tagged) {
  /** @type {Map<string, typeof tagged>} */
  const groups = new Map();
  for (const item of tagged) {
    if (!groups.has(item.tag)) groups.set(item.tag, []);
    groups.get(item.tag)?.push(item);
  }
  return groups;
}

/** @param {Entry} entry */
function routeLink(entry) {
  const path = element("small", {}, entry.path, entry.isPublic && " · public");
  return element("a", { href: addressOf(entry) }, methodBadge(entry.method), element("span", {}, entry.summary, path));
}
