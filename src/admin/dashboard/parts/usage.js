// Stored usage, which covers every node: of all callers, of one account, or of one route.

import { download, messageOf, path, useResource } from "../api.js";
import { day, number } from "../format.js";
import { html } from "../html.js";
import { announce } from "../state.js";
import { Chart } from "./chart.js";
import { accountLink, Card, empty, figures, loaded, note, routeLink, table, usePagedList } from "./layout.js";
import { rangePicker, rangeQuery } from "./range.js";

const REFRESH_SECONDS = 30;
const HOUR = 3_600_000;

/** @typedef {{ range: import("./range.js").Range, account?: string, route?: string }} Scope */

/** @param {string} [account] */
function usageSegments(account) {
  return account ? ["accounts", account, "usage"] : ["usage"];
}

/**
 * @param {Scope} scope
 * @param {"hour" | "period"} by
 */
function downloadButtons({ range, account }, by) {
  /** @param {string} format */
  function save(format) {
    const url = path(usageSegments(account), { ...rangeQuery(range), by, format });
    const name = [by === "hour" ? "usage" : "invoice-lines", account, day(range.from)].filter(Boolean).join("-");
    download(url, `${name}.${format}`).catch((error) => announce(messageOf(error)));
  }
  return html`<button type="button" class="csv" aria-label="Download CSV" onClick=${() => save("csv")}>↓ CSV</button>
    <button type="button" aria-label="Download JSON" onClick=${() => save("json")}>↓ JSON</button>`;
}

/**
 * @param {(Sums & { start: string })[]} rows
 * @param {Scope["range"]} range
 */
function history(rows, { from, to, step }) {
  /** @param {keyof Sums} name */
  const sum = (name) => number(rows.reduce((total, row) => total + row[name], 0));
  const totals = figures([
    ["Calls", sum("calls")],
    ["Refused", sum("refusals")],
    ["Errors", sum("errors")],
    ["Cost points", sum("cost")],
  ]);
  if (rows.length === 0) return [totals, empty("No calls were made in this time.")];
  const points = rows.map((row) => ({ ...row, time: Date.parse(row.start) / 1000, refused: row.refusals }));
  // The points at either end give a lone bar its width.
  const nothing = { calls: 0, refused: 0, errors: 0 };
  const padded = [...points, { ...nothing, time: (points.at(-1)?.time ?? 0) + step / 1000 }];
  return html`${totals}<${Chart} label="Calls over the chosen range" errorLabel="Errors" points=${padded}
    step=${step / 1000} from=${from / 1000} to=${(to - step) / 1000} />`;
}

/** @param {Scope} scope */
export function UsageHistory(scope) {
  const { range, account, route } = scope;
  const by = range.step === HOUR ? "hour" : "day";
  /** @type {import("../api.js").Resource<Page<Sums & { start: string }>>} */
  const totals = useResource(path(["usage", "totals"], { ...rangeQuery(range), by, account, route }), REFRESH_SECONDS);
  const controls = [rangePicker(range), !route && downloadButtons(scope, "hour")];
  return html`<${Card} id="usage" title="Usage" about="By ${by}, on all nodes" controls=${controls}>
    ${loaded(totals, ({ items }) => history(items, range))}
  <//>`;
}

/** @param {Scope & { by: "account" | "route", limit?: number }} props */
export function Busiest({ range, account, route, by, limit = 6 }) {
  /** @type {import("../api.js").Resource<Page<Sums & { account: string, route: string }>>} */
  const totals = useResource(
    path(["usage", "totals"], { ...rangeQuery(range), by, account, route, limit }),
    REFRESH_SECONDS,
  );
  const link = by === "account" ? accountLink : routeLink;
  const content = loaded(totals, ({ items }) => {
    if (items.length === 0) return empty("No calls were made in this time.");
    return table(items, (row) => row[by], [
      { title: by === "account" ? "Account" : "Route", cell: (row) => link(row[by]) },
      { title: "Calls", kind: "number", cell: (row) => number(row.calls) },
      { title: "Refused", kind: "number", cell: (row) => number(row.refusals) },
    ]);
  });
  return html`<${Card} id="busiest-${by}s" title="Busiest ${by}s">${content}<//>`;
}

/** @param {Scope} scope */
export function InvoiceLines(scope) {
  const list = usePagedList(
    usageSegments(scope.account),
    { ...rangeQuery(scope.range), by: "period", limit: 20 },
    REFRESH_SECONDS,
  );
  /** @type {import("./layout.js").Column<InvoiceLine>[]} */
  const columns = [
    { title: "Account", cell: (line) => accountLink(line.account) },
    { title: "Quota", cell: (line) => [line.quota, line.route && note(line.route)] },
    { title: "Period", cell: (line) => `${day(line.start)} to ${day(line.end)}` },
    { title: "Plan", cell: (line) => line.plan },
    { title: "Included", kind: "number", cell: (line) => number(line.included) },
    { title: "Used", kind: "number", cell: (line) => number(line.used) },
    { title: "Overage", kind: "number", cell: (line) => number(line.overage) },
  ];
  const about = "One line for each quota whose period starts in the chosen range";
  const content = list("No quota has counted a call in a period that starts in this time.", (lines) =>
    table(
      lines,
      (line) => [line.account, line.quota, line.route, line.start].join("\n"),
      columns.slice(scope.account ? 1 : 0),
    ),
  );
  return html`<${Card} id="invoice-lines" title="Invoice lines" about=${about} controls=${downloadButtons(scope, "period")}>
    ${content}
  <//>`;
}
