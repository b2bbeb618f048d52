// The first page: live traffic, health with its causes, and usage.

import { href } from "../address.js";
import { latency95, moment, number } from "../format.js";
import { html } from "../html.js";
import { Chart } from "../parts/chart.js";
import { badge, Card, figures, latencyBounds, note, PageHeader } from "../parts/layout.js";
import { currentRange } from "../parts/range.js";
import { Busiest, UsageHistory } from "../parts/usage.js";
import { state } from "../state.js";

const SAMPLE_SECONDS = 2;
const SHORTEST_WINDOW_SECONDS = 60;
/** The figures are means over this many samples, so that they do not flicker. */
const SAMPLES_IN_FIGURES = 6;

/** @typedef {{ name: string, detail: string | null, problems: string[] }} Check */

/** @param {Diagnostic} diagnostic */
function describe({ file, line, key, message }) {
  return [line ? `${file}:${line}` : file, key, message].filter(Boolean).join(": ");
}

/**
 * @param {string} name
 * @param {string | null} detail
 * @param {string | null} problem
 * @returns {Check}
 */
function server(name, detail, problem) {
  return { name, detail, problems: problem ? [problem] : [] };
}

/** @param {Status} status */
export function healthChecks(status) {
  const checks = status.upstreams.flatMap(({ name, health }) =>
    health.map(({ address, problem }) => server(`Upstream ${name}`, address, problem)),
  );
  checks.push(server("Database", status.database_address, status.database_problem));
  if (status.redis_up !== null) checks.push(server("Redis", status.redis_address, status.redis_problem));
  const missingPlans = Object.entries(status.missing_plans);
  checks.push({
    name: "Configuration",
    detail: `${number(status.routes)} ${status.routes === 1 ? "route" : "routes"}, read at ${moment(status.reload.at)}`,
    problems: [
      ...status.reload.problems.map((problem) => `Not reloaded: ${describe(problem)}`),
      ...status.drift.map(describe),
      ...missingPlans.map(([plan, count]) => `Accounts on the missing plan ${plan}: ${number(count)}`),
    ],
  });
  return checks;
}

/** @param {Check} check */
function healthItem({ name, detail, problems }) {
  if (state.outage) return html`<li><b>${name}</b>${badge("Unknown")}${note(detail)}</li>`;
  return html`<li>
    <b>${name}</b>${problems.length > 0 ? badge("Failing", "bad") : badge("Working", "good")}${note(detail)}
    ${problems.map((problem) => html`<p class="error">${problem}</p>`)}
  </li>`;
}

/**
 * The calls a second between two samples, or null if no time passed or the node restarted.
 * @param {Stats | undefined} earlier
 * @param {Stats | undefined} later
 */
function ratesBetween(earlier, later) {
  if (!earlier || !later) return null;
  const seconds = (Date.parse(later.at) - Date.parse(earlier.at)) / 1000;
  if (seconds <= 0 || later.total.calls < earlier.total.calls) return null;
  /** @param {"calls" | "refusals" | "failures"} name */
  const rate = (name) => (later.total[name] - earlier.total[name]) / seconds;
  return {
    time: Date.parse(later.at) / 1000,
    calls: rate("calls"),
    refused: rate("refusals"),
    errors: rate("failures"),
    byLatency: later.total.by_latency.map((calls, index) => calls - earlier.total.by_latency[index]),
  };
}

/** @param {{ status: Status }} props */
function LiveTraffic({ status }) {
  const { samples } = state;
  const rates = ratesBetween(samples.slice(-SAMPLES_IN_FIGURES)[0], samples.at(-1));
  const points = samples.flatMap((sample, index) => ratesBetween(samples[index - 1], sample) ?? []);
  const to = points.at(-1)?.time ?? Date.parse(status.now) / 1000;
  const from = Math.min(points[0]?.time ?? to, to - SHORTEST_WINDOW_SECONDS);
  return html`<${Card} id="live" title="Live traffic" about="On this node, since you opened the dashboard">
    ${figures([
      ["Calls a second", rates ? number(rates.calls) : "–"],
      ["Refused", rates ? number(rates.refused) : "–"],
      ["Failed (5xx)", rates ? number(rates.errors) : "–"],
      ["Latency, p95", rates ? latency95(rates.byLatency, latencyBounds()) : "–"],
    ])}
    <${Chart} label="Calls a second over the last few minutes" errorLabel="Failed" points=${points}
      step=${SAMPLE_SECONDS} from=${from} to=${to} />
  <//>`;
}

/** @param {{ status: Status }} props */
export function OverviewPage({ status }) {
  const range = currentRange("24h");
  return html`<${PageHeader} title="Overview"><a href=${href(["refusals"])}>Who is being refused?</a><//>
    <div class="columns wide-first">
      <${LiveTraffic} status=${status} />
      <${Card} id="health" title="Health"><ul class="checks">${healthChecks(status).map(healthItem)}</ul><//>
    </div>
    <${UsageHistory} range=${range} />
    <div class="columns">
      <${Busiest} by="account" range=${range} />
      <${Busiest} by="route" range=${range} />
    </div>`;
}
