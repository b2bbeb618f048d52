// The plain building blocks of every page.

import { useEffect, useRef, useState } from "preact/hooks";
import { currentAddress, href, setQuery } from "../address.js";
import { messageOf, path, useResource } from "../api.js";
import { html } from "../html.js";
import { announce, state } from "../state.js";

const TYPING_PAUSE_MS = 300;

/** @param {{ title: string, parent?: [string, string], about?: View, children?: View }} props */
export function PageHeader({ title, parent, about, children }) {
  useEffect(() => {
    document.title = `${title} · querygate`;
  }, [title]);
  return html`<header class="page-header">
    <div>
      ${parent && html`<a class="parent" href=${href([parent[0]])}>${parent[1]}</a>`}
      <h1>${title}</h1>
      ${about && html`<p class="about">${about}</p>`}
    </div>
    <div class="controls">${children}</div>
  </header>`;
}

/** @param {{ id?: string, title?: string, about?: View, controls?: View, children: View }} props */
export function Card({ id, title, about, controls, children }) {
  const header = html`<header>
    <div><h2>${title}</h2>${about && html`<p class="about">${about}</p>`}</div>
    <div class="controls">${controls}</div>
  </header>`;
  return html`<section class="card" id=${id}>${title && header}${children}</section>`;
}

/**
 * @param {View} text
 * @param {"" | "good" | "warning" | "bad"} [tone]
 */
export function badge(text, tone = "") {
  return html`<span class="badge ${tone}">${text}</span>`;
}

/** @param {View} text */
export function note(text) {
  return html`<span class="note">${text}</span>`;
}

/** @param {View} text */
export function empty(text) {
  return html`<p class="empty">${text}</p>`;
}

/** @param {string} name */
export function accountLink(name) {
  return name ? html`<a href=${href(["accounts", name])}>${name}</a>` : "Anonymous callers";
}

/** @param {string} name */
export function routeLink(name) {
  return html`<a class="code" href=${href(["routes", name])}>${name}</a>`;
}

/** @param {[label: string, value: View][]} entries */
export function figures(entries) {
  const items = entries.map(([label, value]) => html`<div><dt>${label}</dt><dd>${value}</dd></div>`);
  return html`<dl class="figures">${items}</dl>`;
}

/**
 * Shows a resource's data, or else why there is none.
 * @template T
 * @param {import("../api.js").Resource<T>} resource
 * @param {(data: T) => View} show
 */
export function loaded(resource, show) {
  if (resource.error) return html`<p class="empty error">${messageOf(resource.error)}</p>`;
  if (resource.data === undefined) return empty("Loading…");
  return html`<div aria-busy=${resource.isLoading}>${show(resource.data)}</div>`;
}

/**
 * @template T
 * @typedef {{ title: string, cell: (row: T) => View, kind?: "number" | "actions" | "wide" | "short" | "long" }} Column
 */

/**
 * In a narrow card, each row becomes a block with its own labels.
 * @template T
 * @param {T[]} rows
 * @param {(row: T) => unknown} keyOf
 * @param {Column<T>[]} columns
 */
export function table(rows, keyOf, columns) {
  const heads = columns.map(
    ({ title, kind }) =>
      html`<th scope="col" class=${kind}><span class=${kind === "actions" ? "unseen" : ""}>${title}</span></th>`,
  );
  /** @param {T} row */
  const cells = (row) =>
    columns.map(({ title, kind, cell }) => html`<td class=${kind} data-label=${title}>${cell(row)}</td>`);
  return html`<table class=${columns.length > 3 ? "stacks" : ""}>
    <thead><tr>${heads}</tr></thead>
    <tbody>${rows.map((row) => html`<tr key=${keyOf(row)}>${cells(row)}</tr>`)}</tbody>
  </table>`;
}

/**
 * A button at the end of the list stays focusable, so that the keyboard's place is not lost.
 * @param {string} label
 * @param {boolean} isEnabled
 * @param {() => void} turn
 */
function pageButton(label, isEnabled, turn) {
  return html`<button type="button" class=${label.toLowerCase()} aria-disabled=${!isEnabled}
    onClick=${() => isEnabled && turn()}>${label}</button>`;
}

/**
 * @param {number} page Counted from 0.
 * @param {boolean} hasNext
 * @param {(page: number) => void} turnTo
 */
export function pager(page, hasNext, turnTo) {
  if (page === 0 && !hasNext) return null;
  return html`<div class="pager">
    <span aria-live="polite">Page ${page + 1}</span>
    ${pageButton("Previous", page > 0, () => turnTo(page - 1))}
    ${pageButton("Next", hasNext, () => turnTo(page + 1))}
  </div>`;
}

/**
 * Reads one of the admin API's lists a page at a time. A new query starts again at the first page.
 * @template T
 * @param {string[]} segments
 * @param {Query} query
 * @param {number} refreshSeconds
 * @returns {(whenEmpty: View, show: (items: T[]) => View) => View}
 */
export function usePagedList(segments, query, refreshSeconds) {
  const list = path(segments, query);
  const [visited, setVisited] = useState({ list, cursors: /** @type {string[]} */ ([]) });
  const cursors = visited.list === list ? visited.cursors : [];
  /** @type {import("../api.js").Resource<Page<T>>} */
  const resource = useResource(path(segments, { ...query, cursor: cursors.at(-1) }), refreshSeconds);
  return (whenEmpty, show) =>
    loaded(resource, ({ items, next }) => {
      /** @param {number} page */
      function turnTo(page) {
        if (!resource.isLoading) setVisited({ list, cursors: [...cursors, next ?? ""].slice(0, page) });
      }
      return [items.length > 0 ? show(items) : empty(whenEmpty), pager(cursors.length, next !== null, turnTo)];
    });
}

/**
 * Puts what is typed into the page's address, once the typing pauses.
 * @param {{ label: string }} props
 */
export function Search({ label }) {
  const search = currentAddress().query.search ?? "";
  const input = useRef(/** @type {HTMLInputElement | null} */ (null));
  const timer = useRef(0);
  useEffect(() => {
    if (input.current && input.current !== document.activeElement) input.current.value = search;
  }, [search]);
  useEffect(() => () => clearTimeout(timer.current), []);
  function onInput() {
    clearTimeout(timer.current);
    timer.current = setTimeout(() => setQuery({ search: input.current?.value.trim() }), TYPING_PAUSE_MS);
  }
  return html`<input ref=${input} type="search" aria-label=${label} placeholder=${label} onInput=${onInput} />`;
}

/**
 * Copies an element's text. Only a secure page has `navigator.clipboard`, so on plain HTTP the selection is copied.
 * @param {string} id
 */
export function copyButton(id) {
  async function copy() {
    const element = document.getElementById(id);
    if (!element) return;
    getSelection()?.selectAllChildren(element);
    try {
      await navigator.clipboard.writeText(element.textContent);
      announce("Copied.");
    } catch {
      announce(document.execCommand("copy") ? "Copied." : "The text is selected. Copy it with your keyboard.");
    }
  }
  return html`<button type="button" class="copy" onClick=${copy}>Copy</button>`;
}

/** The bounds of the latency histogram, in milliseconds. */
export function latencyBounds() {
  return state.samples.at(-1)?.latency_bounds_ms ?? [];
}
