// The range of time that usage is shown for. It is kept in the page's address.

import { currentAddress, setQuery } from "../address.js";
import { day } from "../format.js";
import { html } from "../html.js";
import { now } from "../state.js";

const HOUR = 3_600_000;
const DAY = 24 * HOUR;
const CHOICES = [
  ["24h", "Last 24 hours"],
  ["7d", "Last 7 days"],
  ["30d", "Last 30 days"],
  ["month", "This month"],
  ["last-month", "Last month"],
  ["custom", "Choose dates"],
];

/** @typedef {{ choice: string, from: number, to: number, step: number }} Range In milliseconds, leaving out `to`. */

/**
 * @param {Record<string, string>} query
 * @param {string} choice
 * @returns {[from: number, to: number]}
 */
function bounds(query, choice) {
  const nextHour = now() - (now() % HOUR) + HOUR;
  const tomorrow = now() - (now() % DAY) + DAY;
  const today = new Date(now());
  /** @param {number} offset */
  const monthStart = (offset) => Date.UTC(today.getUTCFullYear(), today.getUTCMonth() + offset);
  switch (choice) {
    case "7d":
      return [tomorrow - 7 * DAY, tomorrow];
    case "30d":
      return [tomorrow - 30 * DAY, tomorrow];
    case "month":
      return [monthStart(0), monthStart(1)];
    case "last-month":
      return [monthStart(-1), monthStart(0)];
    case "custom":
      return [Date.parse(query.from) || monthStart(0), Date.parse(query.to) + DAY || tomorrow];
    default:
      return [nextHour - DAY, nextHour];
  }
}

/**
 * @param {string} defaultChoice
 * @returns {Range}
 */
export function currentRange(defaultChoice) {
  const { query } = currentAddress();
  const choice = query.range ?? defaultChoice;
  const [from, to] = bounds(query, choice);
  return { choice, from, to, step: to - from > 2 * DAY ? DAY : HOUR };
}

/** @param {Range} range */
export function rangeQuery({ from, to }) {
  return { from: new Date(from).toISOString(), to: new Date(to).toISOString() };
}

/**
 * @param {string} name
 * @param {string} label
 * @param {number} time
 */
function dateInput(name, label, time) {
  /** @param {{ currentTarget: HTMLInputElement }} event */
  function onChange({ currentTarget: input }) {
    if (input.value && input.validity.valid) setQuery({ [name]: input.value });
  }
  return html`<input type="date" name=${name} aria-label=${label} min="2000-01-01" max="2999-12-31"
    defaultValue=${day(time)} onChange=${onChange} />`;
}

/** @param {Range} range */
export function rangePicker(range) {
  /** @param {{ currentTarget: HTMLSelectElement }} event */
  const onChange = (event) => setQuery({ range: event.currentTarget.value });
  const options = CHOICES.map(
    ([value, label]) => html`<option value=${value} selected=${value === range.choice}>${label}</option>`,
  );
  const dates = [dateInput("from", "First day", range.from), dateInput("to", "Last day", range.to - DAY)];
  return html`<select name="range" aria-label="Range of time" onChange=${onChange}>${options}</select>
    ${range.choice === "custom" && dates}`;
}
