// Numbers and times as the dashboard writes them. All times are in UTC, as usage is.

import { now } from "./state.js";

const PLAIN = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 2 });
const DAY = new Intl.DateTimeFormat("en", { timeZone: "UTC", month: "short", day: "numeric" });

export const number = PLAIN.format;
export const compactNumber = COMPACT.format;
export const shortDay = DAY.format;

/** @param {string | number} time */
export function day(time) {
  return new Date(time).toISOString().slice(0, 10);
}

/** @param {string | number} time */
export function timeOfDay(time) {
  return new Date(time).toISOString().slice(11, 19);
}

/** @param {string | number} time */
export function moment(time) {
  return `${day(time)} ${timeOfDay(time).slice(0, 5)} UTC`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 2 * 3600) return `${Math.round(seconds / 60)} min`;
  if (seconds < 2 * 86400) return `${Math.round(seconds / 3600)} hours`;
  return `${Math.round(seconds / 86400)} days`;
}

/** @param {string} time */
export function ago(time) {
  const seconds = (now() - Date.parse(time)) / 1000;
  return seconds < 5 ? "Just now" : `${duration(seconds)} ago`;
}

/**
 * The bound of the histogram's bucket that 95% of the calls are within.
 * @param {number[]} buckets
 * @param {number[]} bounds In milliseconds. The last bucket has none.
 */
export function latency95(buckets, bounds) {
  let callsLeft = 0.95 * buckets.reduce((sum, calls) => sum + calls, 0);
  if (callsLeft === 0) return "–";
  for (const [index, bound] of bounds.entries()) {
    callsLeft -= buckets[index];
    if (callsLeft <= 0) return `≤ ${number(bound)} ms`;
  }
  return `> ${number(bounds.at(-1) ?? 0)} ms`;
}
