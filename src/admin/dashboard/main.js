// @ts-check
// Signs in, and keeps the page current.

import { offerPlans, showAccounts } from "./accounts.js";
import { call, hasToken, setToken } from "./api.js";
import { element, find, reporting, say } from "./dom.js";
import { showTraffic } from "./traffic.js";

/**
 * @typedef {{ file: string, line: number | null, key: string, message: string }} Problem
 * @typedef {{ plans: string[], missing_plans: Record<string, number>, reload: { ok: boolean, problems: Problem[] },
 *   drift: Problem[], database_up: boolean, redis_up: boolean | null,
 *   upstreams: { name: string, replicas: number, replicas_up: number }[] }} Status
 */

/** @type {Map<unknown, string[]>} What each job last had to report. */
const reports = new Map();

/** @param {Problem} problem */
function describe({ file, line, key, message }) {
  return [line ? `${file}:${line}` : file, key, message].filter(Boolean).join(": ");
}

/** @returns {Promise<string[]>} What the operator should know. */
async function showHealth() {
  /** @type {Status} */
  const status = await call("status");
  /** @type {[string, boolean | null][]} */
  const parts = status.upstreams.map(({ name, replicas, replicas_up }) => [
    `Upstream ${name}`,
    replicas_up === replicas,
  ]);
  parts.push(["Database", status.database_up], ["Redis", status.redis_up], ["Configuration", status.reload.ok]);
  const lights = parts
    .filter(([, isUp]) => isUp !== null)
    .map(([name, isUp]) => element("li", isUp ? "up" : "down", isUp ? name : `${name} is failing`));
  find("#health", HTMLElement).replaceChildren(...lights);
  offerPlans(status.plans);
  return [
    ...status.reload.problems.map((problem) => `Not reloaded: ${describe(problem)}`),
    ...status.drift.map(describe),
    ...Object.entries(status.missing_plans).map(([plan, count]) => `Accounts on the missing plan ${plan}: ${count}`),
  ];
}

function showView() {
  const isIn = hasToken();
  find("#sign-in", HTMLElement).hidden = isIn;
  find("#dashboard", HTMLElement).hidden = !isIn;
  find("#sign-out", HTMLElement).hidden = !isIn;
  say("#problems", [...new Set([...reports.values()].flat())].join("\n"));
}

/** @type {[job: () => Promise<unknown>, seconds: number][]} */
const JOBS = [
  [showTraffic, 1],
  [showHealth, 3],
  [showAccounts, 2],
];

/** @param {() => Promise<unknown>} job It may give a list of things to report. */
async function attempt(job) {
  if (!hasToken()) return;
  const report = await job().catch((error) => [error.message]);
  reports.set(job, Array.isArray(report) ? report : []);
  showView();
}

/** @param {string} token */
async function signIn(token) {
  setToken(token);
  await call("status");
  await Promise.all(JOBS.map(([job]) => attempt(job)));
}

/** A fragment is not sent to servers, but it would stay in the address bar and the history. */
function signInFromLink() {
  const token = location.hash.match(/^#token=(.+)/)?.[1];
  if (!token) return;
  history.replaceState(null, "", location.pathname);
  reporting("#sign-in .error", () => signIn(decodeURIComponent(token)))().then(showView);
}

/**
 * @param {() => Promise<unknown>} job
 * @param {number} seconds
 */
async function repeat(job, seconds) {
  if (!document.hidden) await attempt(job);
  setTimeout(repeat, seconds * 1000, job, seconds);
}

find("#sign-in", HTMLFormElement).addEventListener(
  "submit",
  reporting("#sign-in .error", async () => {
    const input = find("#token", HTMLInputElement);
    const token = input.value;
    input.value = "";
    await signIn(token);
  }),
);
find("#sign-out", HTMLElement).addEventListener("click", () => {
  setToken(null);
  location.reload();
});
addEventListener("hashchange", signInFromLink);

for (const [job, seconds] of JOBS) repeat(job, seconds);
signInFromLink();
showView();
