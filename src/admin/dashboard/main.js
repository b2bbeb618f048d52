// The frame around every page: signing in, the navigation, and whatever must show on all pages.

import { render } from "preact";
import { useEffect, useLayoutEffect, useReducer } from "preact/hooks";
import { currentAddress, href } from "./address.js";
import { watchGateway } from "./api.js";
import { timeOfDay } from "./format.js";
import { html } from "./html.js";
import { AccountPage, AccountsPage } from "./pages/accounts.js";
import { AuditPage } from "./pages/audit.js";
import { healthChecks, OverviewPage } from "./pages/overview.js";
import { CallerPage, RefusalsPage } from "./pages/refusals.js";
import { RoutePage, RoutesPage } from "./pages/routes.js";
import { SuggestionsPage, UsagePage } from "./pages/usage.js";
import { Dialog, field } from "./parts/dialog.js";
import { IssuedKey } from "./parts/keys.js";
import { badge, empty, PageHeader } from "./parts/layout.js";
import { onUpdate, signIn, signOut, state, update } from "./state.js";

const THEME = "querygate theme";
/** Each section's address, its name, and the path of its icon. */
const SECTIONS = [
  ["", "Overview", "M2 10h3l3-6 4 12 3-6h3"],
  ["accounts", "Accounts", "M13 6a3 3 0 1 1-6 0 3 3 0 0 1 6 0M4 17c0-6 12-6 12 0"],
  ["routes", "Routes", "M3 6h13l-3-3M17 14H4l3 3"],
  ["refusals", "Refusals", "M17 10a7 7 0 1 1-14 0 7 7 0 0 1 14 0M5 5l10 10"],
  ["usage", "Usage", "M4 17v-6M10 17V3M16 17V8"],
  ["suggestions", "Suggested limits", "M3 6h14M3 14h14M7 3v6M13 11v6"],
  ["audit", "Audit log", "M4 5h12M4 10h12M4 15h7"],
];
const BRAND = html`<p class="brand"><img src="dashboard/icon.svg" alt="" width="24" height="24" />querygate</p>`;

/**
 * @param {string[]} segments
 * @param {Status} status
 */
function page([section, name], status) {
  if (section === "") return html`<${OverviewPage} status=${status} />`;
  if (section === "accounts") return name ? html`<${AccountPage} name=${name} />` : html`<${AccountsPage} />`;
  if (section === "routes") return name ? html`<${RoutePage} name=${name} />` : html`<${RoutesPage} />`;
  if (section === "refusals") return html`<${RefusalsPage} />`;
  if (name && ["addresses", "logins"].includes(section)) return html`<${CallerPage} kind=${section} name=${name} />`;
  if (section === "usage") return html`<${UsagePage} />`;
  if (section === "suggestions") return html`<${SuggestionsPage} />`;
  if (section === "audit") return html`<${AuditPage} />`;
  return html`<${PageHeader} title="No such page" about="Choose a page from the menu" />`;
}

/** @param {string} theme */
function setTheme(theme) {
  localStorage.setItem(THEME, theme);
  document.documentElement.dataset.theme = theme;
  update({});
}

function focusContent() {
  document.querySelector("main")?.focus({ preventScroll: true });
}

/** @param {string} current */
function sidebar(current) {
  const links = SECTIONS.map(
    ([section, name, icon]) => html`<a href=${href([section])} aria-current=${section === current ? "page" : undefined}>
      <svg viewBox="0 0 20 20" aria-hidden="true"><path d=${icon} /></svg>${name}
    </a>`,
  );
  /** @param {{ currentTarget: HTMLSelectElement }} event */
  const onTheme = (event) => setTheme(event.currentTarget.value);
  return html`<header class="sidebar">
    <button type="button" class="skip" onClick=${focusContent}>Skip to the content</button>
    ${BRAND}
    <nav class="pages" aria-label="Pages">${links}</nav>
    <div class="session">
      ${state.status?.read_only && badge("Read only", "warning")}
      <select aria-label="Theme" value=${document.documentElement.dataset.theme} onChange=${onTheme}>
        <option value="system">Auto</option><option value="light">Light</option><option value="dark">Dark</option>
      </select>
      <button type="button" id="sign-out" onClick=${() => signOut("")}>Sign out</button>
    </div>
  </header>`;
}

/** Stays at the top of the window, so that nothing below it is taken for current or healthy. */
function banner() {
  const { outage, status } = state;
  if (outage) {
    const since = status ? `What you see is from ${timeOfDay(status.now)} UTC.` : "";
    return html`<p class="banner"><b>${outage}</b> ${since} Trying again…</p>`;
  }
  const failing = status ? healthChecks(status).filter((check) => check.problems.length > 0) : [];
  if (failing.length === 0) return null;
  const names = [...new Set(failing.map((check) => check.name))].join(", ");
  return html`<p class="banner"><b>Failing: ${names}.</b> <a href=${href([""])}>See why</a></p>`;
}

function issuedKeys() {
  return state.issuedKeys.map((issued) => html`<${IssuedKey} key=${issued.id} issued=${issued} />`);
}

function Dashboard() {
  const { segments } = currentAddress();
  const place = href(segments);
  useEffect(watchGateway, [state.token]);
  useLayoutEffect(() => {
    scrollTo(0, 0);
    focusContent();
  }, [place]);
  return html`<div class="frame">
    ${sidebar(segments[0])}
    <main tabindex="-1" class=${state.outage ? "stale" : ""}>
      <div class="banners" role="alert">${banner()}</div>
      <div class="content stack">
        ${issuedKeys()}
        <div class="stack" key=${place}>${state.status ? page(segments, state.status) : empty("Connecting…")}</div>
      </div>
      <div class="toast" role="status">${state.toast && html`<p>${state.toast}</p>`}</div>
    </main>
    ${state.dialog && html`<${Dialog} options=${state.dialog} />`}
  </div>`;
}

function SignIn() {
  useEffect(() => {
    document.title = "Sign in · querygate";
    document.getElementById("token")?.focus();
  }, []);
  /** @param {SubmitEvent & { currentTarget: HTMLFormElement }} event */
  function onSubmit(event) {
    event.preventDefault();
    signIn(String(new FormData(event.currentTarget).get("token")));
  }
  const input = html`<input id="token" name="token" type="password" required autocomplete="current-password" />`;
  return html`<main class="sign-in stack">
    ${issuedKeys()}
    <form class="card" id="sign-in" onSubmit=${onSubmit}>
      ${BRAND}
      <h1>Sign in</h1>
      ${field("Admin token", input, "The value of admin.token, or of admin.read_token to look without changing anything.")}
      <p class="error" role="alert">${state.signInMessage}</p>
      <button type="submit" class="primary">Sign in</button>
    </form>
  </main>`;
}

function App() {
  const [, redraw] = useReducer((count) => count + 1, 0);
  onUpdate(() => redraw(undefined));
  return state.token === null ? html`<${SignIn} />` : html`<${Dashboard} />`;
}

/** A link may carry the token in its fragment, which browsers do not send. It is taken out of the address at once. */
function followAddress() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    history.replaceState(null, "", location.pathname);
    signIn(token);
  }
  update({ dialog: null });
}

document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "system";
addEventListener("hashchange", followAddress);
followAddress();
render(html`<${App} />`, document.getElementById("app") ?? document.body);
