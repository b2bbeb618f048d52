// How much of each limit an account, an address or a login name has used, with a reset for each.

import { useState } from "preact/hooks";
import { path, submit, useResource } from "../api.js";
import { duration, number } from "../format.js";
import { html } from "../html.js";
import { action } from "./dialog.js";
import { badge, Card, empty, loaded, note, pager, table } from "./layout.js";

const PAGE_SIZE = 10;

/** @typedef {{ kind: "accounts" | "addresses" | "logins", name: string, address?: string, plan?: string }} Owner */

/** @param {Counter} counter */
export function shareUsed({ limit, remaining }) {
  return limit > 0 ? (limit - remaining) / limit : 1;
}

/**
 * A shadow limit refuses nothing, so it is never drawn as spent.
 * @param {Counter} counter
 * @param {string} [label]
 */
export function meter(counter, label) {
  const share = shareUsed(counter);
  let tone = "";
  if (counter.shadow) tone = "shadow";
  else if (share >= 1) tone = "bad";
  else if (share >= 0.8) tone = "warning";
  return html`<div class="meter ${tone}">
    <span>${number(counter.limit - counter.remaining)} of ${number(counter.limit)}</span>
    ${label && note(label)}
    ${counter.shadow && badge("Shadow: refuses nothing")}
    ${tone === "bad" && badge("Spent", "bad")}
    <div class="track"><div style=${{ width: `${100 * share}%` }}></div></div>
  </div>`;
}

/**
 * @param {Owner} owner
 * @param {string} [limit]
 */
function countersPath({ kind, name, address, plan }, limit) {
  return path([kind, name, "counters"], { address, plan, name: limit });
}

/**
 * @param {string} label
 * @param {Owner} owner
 * @param {string} [limit] Without it, every counter of the owner is reset.
 */
export function resetAction(label, owner, limit) {
  const what = limit ? `the limit ${limit}` : "every limit";
  const effect =
    owner.kind === "logins"
      ? "Failed logins are forgotten on every node, so this name can be tried again."
      : "The whole allowance is available again at once, on every node. Recorded usage does not change.";
  return action(label, {
    title: `Reset ${what} for ${owner.name}?`,
    body: html`<p>${effect}</p>`,
    confirm: "Reset",
    async run() {
      await submit("DELETE", countersPath(owner, limit));
      return `Reset ${what} for ${owner.name}.`;
    },
  });
}

/**
 * @param {Counter} counter
 * @param {Owner} owner
 */
function resetOne(counter, owner) {
  const countsCallsInFlight = /^\d+ calls? at once/.test(counter.rule);
  if (countsCallsInFlight || counter.remaining === counter.limit) return null;
  return resetAction("Reset", { ...owner, address: counter.address ?? owner.address }, counter.name);
}

/** @param {Counter} counter */
function scopeOf({ route, key, address }) {
  return [route, key && `key ${key}`, address && `from ${address}`].filter(Boolean).join(", ");
}

/** @param {{ owner: Owner, controls?: View }} props */
export function Counters({ owner, controls }) {
  /** @type {import("../api.js").Resource<Page<Counter>>} */
  const counters = useResource(countersPath(owner), 3);
  const [chosenPage, setPage] = useState(0);
  const content = loaded(counters, ({ items }) => {
    if (items.length === 0) return empty("No limit applies here.");
    const page = Math.min(chosenPage, Math.ceil(items.length / PAGE_SIZE) - 1);
    const isInUse = (/** @type {Counter} */ counter) => Number(counter.remaining < counter.limit);
    // With many counters, those in use come first. Otherwise the rows keep their places.
    const ordered = items.length > PAGE_SIZE ? items.toSorted((one, other) => isInUse(other) - isInUse(one)) : items;
    const rows = ordered.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE);
    return [
      table(rows, (counter) => [counter.name, counter.rule, scopeOf(counter)].join("\n"), [
        { title: "Limit", cell: (counter) => html`<b>${counter.name}</b> ${scopeOf(counter)}${note(counter.rule)}` },
        { title: "Used", kind: "wide", cell: meter },
        { title: "Full again in", kind: "number", cell: (counter) => (counter.reset ? duration(counter.reset) : "–") },
        { title: "Actions", kind: "actions", cell: (counter) => resetOne(counter, owner) },
      ]),
      pager(page, items.length > (page + 1) * PAGE_SIZE, setPage),
    ];
  });
  const resetAll = Boolean(counters.data?.items.length) && resetAction("Reset all", owner);
  return html`<${Card} id="limits" title="Limits" controls=${[controls, resetAll]}>${content}<//>`;
}
