// The published routes, and each route's own page.

import { currentAddress } from "../address.js";
import { path, useResource } from "../api.js";
import { latency95, number } from "../format.js";
import { html } from "../html.js";
import {
  badge,
  Card,
  empty,
  figures,
  latencyBounds,
  loaded,
  note,
  PageHeader,
  routeLink,
  Search,
  table,
  usePagedList,
} from "../parts/layout.js";
import { currentRange } from "../parts/range.js";
import { Busiest, UsageHistory } from "../parts/usage.js";
import { RecentRefusals } from "./refusals.js";

/** @param {Route} route */
function access(route) {
  return route.public ? badge("Public", "warning") : badge("Needs a key");
}

/** @param {Route} route */
function cost(route) {
  return route.cost === null ? "–" : number(route.cost);
}

export function RoutesPage() {
  const { search } = currentAddress().query;
  const list = usePagedList(["routes"], { search, limit: 20 }, 5);
  const whenEmpty = search
    ? `No route or operation has “${search}” in its name.`
    : "No routes are published. Add one under routes in the YAML.";
  const content = list(whenEmpty, (/** @type {Route[]} */ routes) =>
    table(routes, (route) => route.route, [
      { title: "Route", cell: (route) => [routeLink(route.route), note(route.operation ?? "Dynamic mode")] },
      { title: "Access", kind: "short", cell: access },
      { title: "Cost", kind: "number", cell: cost },
      { title: "Calls", kind: "number", cell: (route) => number(route.traffic.calls) },
      { title: "Refused", kind: "number", cell: (route) => number(route.traffic.refusals) },
      { title: "Failed", kind: "number", cell: (route) => number(route.traffic.failures) },
      { title: "Latency, p95", kind: "number", cell: (route) => latency95(route.traffic.by_latency, latencyBounds()) },
    ]),
  );
  return html`<${PageHeader} title="Routes" about="The calls are this node's, since it started"><${Search} label="Search routes" /><//>
    <${Card} id="routes">${content}<//>`;
}

/** @param {Route["plans"][number]} plan */
function limitsOfPlan({ plan, limits }) {
  const rules = Object.entries(limits).map(([name, rule]) => html`<p><b>${name}:</b> ${rule}</p>`);
  return html`<li><b>${plan ?? "No plan"}</b>${rules.length > 0 ? rules : html`<p>No limits</p>`}</li>`;
}

/** @param {Route} route */
function details(route) {
  const { traffic } = route;
  const about = html`${access(route)}<span>Upstream <b>${route.upstream}</b></span><span>Cost with defaults <b>${cost(route)}</b></span>
    ${route.scopes.length > 0 && html`<span>Scopes <b>${route.scopes.join(", ")}</b></span>`}`;
  return html`<${Card} id="traffic" title="Traffic on this node" controls=${html`<p class="about">${about}</p>`}>
      ${figures([
        ["Calls", number(traffic.calls)],
        ["Refused", number(traffic.refusals)],
        ["Failed (5xx)", number(traffic.failures)],
        ["Latency, p95", latency95(traffic.by_latency, latencyBounds())],
      ])}
    <//>
    <div class="columns">
      <${Card} id="plans" title="Limits by plan">
        <ul class="plans">${route.plans.map(limitsOfPlan)}</ul>
      <//>
      <${Card} id="operation" title="Operation">
        ${route.query ? html`<pre>${route.query}</pre>` : empty("In dynamic mode, callers send their own operations.")}
      <//>
    </div>`;
}

/** @param {{ name: string }} props */
export function RoutePage({ name }) {
  /** @type {import("../api.js").Resource<Page<Route>>} */
  const found = useResource(path(["routes"], { route: name }), 5);
  const range = currentRange("24h");
  const missing = html`<p class="notice">No route of this name is published now.</p>`;
  return html`<${PageHeader} title=${name} parent=${["routes", "Routes"]} />
    ${loaded(found, ({ items: [route] }) => html`<div class="stack">${route ? details(route) : missing}</div>`)}
    <${UsageHistory} range=${range} route=${name} />
    <${Busiest} by="account" range=${range} route=${name} />
    <${RecentRefusals} query=${{ route: name }} />`;
}
