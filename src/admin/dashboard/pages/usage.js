// Usage and invoice lines for all accounts, and the limits that the usage suggests.

import { path, useResource } from "../api.js";
import { number } from "../format.js";
import { html } from "../html.js";
import { accountLink, Card, copyButton, empty, loaded, PageHeader, routeLink, table } from "../parts/layout.js";
import { currentRange, rangePicker, rangeQuery } from "../parts/range.js";
import { Busiest, InvoiceLines, UsageHistory } from "../parts/usage.js";

/** The YAML below the table has every suggestion. */
const MOST_ROWS = 100;

export function UsagePage() {
  const range = currentRange("month");
  return html`<${PageHeader} title="Usage and billing" />
    <${UsageHistory} range=${range} />
    <${InvoiceLines} range=${range} />
    <div class="columns">
      <${Busiest} by="account" range=${range} limit=${20} />
      <${Busiest} by="route" range=${range} limit=${20} />
    </div>`;
}

/** @param {Suggestions} suggestions */
function showSuggestions({ limits, plans, routes, yaml }) {
  if (limits.length === 0) {
    return html`<${Card}>${empty("No account has made a call in this time, so there is nothing to go by.")}<//>`;
  }
  /** @type {(Suggestion & { place: View })[]} */
  const rows = limits.map((limit) => ({ ...limit, place: "Every call" }));
  for (const [plan, ofPlan] of Object.entries(plans)) {
    rows.push(...ofPlan.map((limit) => ({ ...limit, place: html`Plan <b>${plan}</b>` })));
  }
  for (const [route, ofRoute] of Object.entries(routes)) {
    rows.push(...ofRoute.map((limit) => ({ ...limit, place: routeLink(route) })));
  }
  const about =
    "Merge those that you want into your file. They start in shadow, so they refuse nothing until you remove it.";
  return html`<div class="stack">
    <${Card} id="suggestions">
      ${table(rows.slice(0, MOST_ROWS), (row) => rows.indexOf(row), [
        { title: "Applies to", cell: (row) => row.place },
        { title: "Busiest account", cell: (row) => accountLink(row.busiest_account) },
        { title: "Its peak", kind: "number", cell: (row) => number(row.peak) },
        { title: "Suggested rate", kind: "number", cell: (row) => html`<b>${row.rate}</b>` },
      ])}
      ${rows.length > MOST_ROWS && empty(`The YAML below has ${number(rows.length - MOST_ROWS)} more.`)}
    <//>
    <${Card} title="As YAML" about=${about} controls=${copyButton("yaml")}><pre id="yaml">${yaml}</pre><//>
  </div>`;
}

export function SuggestionsPage() {
  const range = currentRange("7d");
  /** @type {import("../api.js").Resource<Suggestions>} */
  const suggestions = useResource(path(["suggestions"], rangeQuery(range)), 3600);
  return html`<${PageHeader} title="Suggested limits" about="Each rate is twice the busiest account's peak, rounded up">
      ${rangePicker(range)}
    <//>
    ${loaded(suggestions, showSuggestions)}`;
}
