// @ts-check
// Traffic, 429s and latency. The gateway gives running totals, and rates are the differences between them.

import { call } from "./api.js";
import { element, fill, number, row } from "./dom.js";
import { plot, SPAN_SECONDS } from "./plot.js";

/**
 * @typedef {{ route: string, calls: number, refusals: number, failures: number, by_latency: number[] }} Totals
 * @typedef {{ caller: string, refusals: number, limit: string }} Refused
 * @typedef {{ at: string, latency_bounds_ms: number[], routes: Totals[], most_refused: Refused[] }} Stats
 * @typedef {{ calls: number, refusals: number, by_latency: number[] }} Rates
 * @typedef {{ at: number, calls: number, routes: Map<string, Totals> }} Sample
 */

const COLOURS = ["#3b63e6", "#e8710a", "#1a9a62", "#c2409b", "#0e9fb5", "#8a5cf0", "#b59a00", "#d0353f"];
/** A rate is taken over this many samples, or light traffic would plot as noise. */
const SMOOTHING = 5;
const MOST_ROWS = 100;

/** @type {Sample[]} */
let samples = [];
/** @type {Map<string, string>} The plotted routes. Each keeps its colour for as long as it is among the busiest. */
const colours = new Map();

/**
 * @param {string} route
 * @param {number} index
 * @param {number} [span] In samples.
 * @returns {Rates} For each second, up to that sample.
 */
function rates(route, index, span = SMOOTHING) {
  const [early, late] = [samples[Math.max(0, index - span)], samples[index]];
  const [before, after] = [early.routes.get(route), late.routes.get(route)];
  const rate = (now = 0, then = 0) => Math.max(0, now - then) / (late.at - early.at || 1);
  return {
    calls: rate(after?.calls, before?.calls),
    refusals: rate(after?.refusals, before?.refusals),
    by_latency: after?.by_latency.map((calls, bucket) => rate(calls, before?.by_latency[bucket])) ?? [],
  };
}

/**
 * Estimated within a histogram's bucket, as Prometheus does. NaN if there were no calls.
 * @param {number} share
 * @param {number[]} buckets
 * @param {number[]} bounds
 */
function percentile(share, buckets, bounds) {
  let rank = share * sum(buckets);
  for (const [index, calls] of buckets.entries()) {
    const lower = bounds[index - 1] ?? 0;
    if (calls > 0 && rank <= calls) return lower + ((bounds[index] ?? lower) - lower) * (rank / calls);
    rank -= calls;
  }
  return Number.NaN;
}

/** @param {number[]} values */
function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}

/** @param {number} time */
function milliseconds(time) {
  return Number.isNaN(time) ? "–" : `${number(time)} ms`;
}

/** @param {Stats} stats */
function remember(stats) {
  const [at, calls] = [Date.parse(stats.at) / 1000, sum(stats.routes.map((totals) => totals.calls))];
  // Totals that fell are those of a gateway that has started again.
  samples = samples.filter((old) => old.calls <= calls && old.at < at && old.at >= at - SPAN_SECONDS - 2 * SMOOTHING);
  samples.push({ at, calls, routes: new Map(stats.routes.map((totals) => [totals.route, totals])) });
}

/** @param {string[]} routes */
function colourBusiest(routes) {
  const recent = new Map(routes.map((route) => [route, rates(route, samples.length - 1, samples.length).calls]));
  const busiest = routes.toSorted((a, b) => (recent.get(b) ?? 0) - (recent.get(a) ?? 0)).slice(0, COLOURS.length);
  for (const route of colours.keys()) if (!busiest.includes(route)) colours.delete(route);
  for (const route of busiest.filter((route) => !colours.has(route))) {
    colours.set(route, COLOURS.find((colour) => ![...colours.values()].includes(colour)) ?? "");
  }
}

/**
 * @param {(rates: Rates) => number} measure
 * @returns {import("./plot.js").Line[]}
 */
function lines(measure) {
  const now = samples[samples.length - 1].at;
  return [...colours].map(([name, colour]) => {
    /** @type {[number, number][]} */
    const points = samples.map((sample, index) => [now - sample.at, measure(rates(name, index))]);
    return { name, colour, points: points.slice(1).filter(([age, value]) => age <= SPAN_SECONDS && value >= 0) };
  });
}

/**
 * @param {Totals} totals
 * @param {number[]} bounds
 */
function routeRow({ route, calls, refusals, failures, by_latency }, bounds) {
  const name = element("span", "swatch", route);
  name.style.setProperty("--colour", colours.get(route) ?? null);
  const counts = [rates(route, samples.length - 1).calls, calls, refusals, failures].map(number);
  return row(name, ...counts, ...[0.5, 0.95].map((share) => milliseconds(percentile(share, by_latency, bounds))));
}

export async function showTraffic() {
  /** @type {Stats} */
  const stats = await call("stats");
  const [routes, bounds] = [stats.routes.toSorted((a, b) => b.calls - a.calls), stats.latency_bounds_ms];
  remember(stats);
  colourBusiest(routes.map((totals) => totals.route));

  const now = routes.map((totals) => rates(totals.route, samples.length - 1));
  const latencies = [...bounds, 0].map((_, bucket) => sum(now.map((one) => one.by_latency[bucket])));
  const slow = (/** @type {number[]} */ buckets) => percentile(0.95, buckets, bounds);
  plot(
    "#traffic-plot",
    number(sum(now.map((one) => one.calls))),
    lines((one) => one.calls),
  );
  plot(
    "#refusal-plot",
    number(sum(now.map((one) => one.refusals))),
    lines((one) => one.refusals),
  );
  plot(
    "#latency-plot",
    milliseconds(slow(latencies)),
    lines((one) => slow(one.by_latency)),
  );

  fill(
    "#routes",
    routes.slice(0, MOST_ROWS).map((totals) => routeRow(totals, bounds)),
    "No calls yet.",
  );
  const refused = stats.most_refused.map(({ caller, limit, refusals }) => row(caller, limit, number(refusals)));
  fill("#refused", refused, "Nobody has been refused.");
}
