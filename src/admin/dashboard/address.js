// Each page's address is in the fragment, as in #/accounts/acme?range=7d, so the server needs to know none of them.

import { path } from "./api.js";

/**
 * @param {string[]} segments
 * @param {Query} [query]
 */
export function href(segments, query) {
  return `#/${path(segments, query)}`;
}

/** @param {string} segment */
function decode(segment) {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

export function currentAddress() {
  const [pathname, ...search] = location.hash.replace(/^#\/?/, "").split("?");
  return {
    segments: pathname.split("/").map(decode),
    query: Object.fromEntries(new URLSearchParams(search.join("?"))),
  };
}

/**
 * @param {string[]} segments
 * @param {Query} [query]
 */
export function goTo(segments, query) {
  location.hash = href(segments, query);
}

/**
 * Changes the page's settings without adding to the browser's history.
 * @param {Query} change
 */
export function setQuery(change) {
  const { segments, query } = currentAddress();
  location.replace(href(segments, { ...query, ...change }));
}
