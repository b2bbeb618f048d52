// Starts the page, and shows the introduction or the route that the address names.

import { startCredentials } from "./credentials.js";
import { byId, element, messageOf } from "./dom.js";
import { link, markdown } from "./markdown.js";
import { addressOf, markCurrentLink, startNavigation } from "./navigation.js";
import { baseUrl, fetchOperation, fetchOutline } from "./openapi.js";
import { routePage } from "./route.js";

/** @import { Entry, Outline } from "./openapi.js" */

/** @param {Outline} outline */
function introductionPage({ info }) {
  const { name, email, url } = info.contact ?? {};
  const contact = [name, email && link(`mailto:${email}`, email), url && link(url, url)].filter(Boolean);
  /** @type {[string, (Node | string | undefined)[]][]} */
  const facts = [
    ["Base URL", [element("code", {}, baseUrl)]],
    ["Version", [info.version]],
    ["OpenAPI", [link(`${baseUrl}/openapi.json`, "openapi.json")]],
    ["Contact", contact.map((part) => element("span", {}, part))],
  ];
  const rows = facts.filter(([, parts]) => parts.length > 0);
  const list = rows.flatMap(([term, parts]) => [element("dt", {}, term), element("dd", {}, parts)]);
  return element("article", {}, element("h1", {}, info.title), element("dl", {}, list), markdown(info.description));
}

/**
 * @param {string} title
 * @param {string} text
 */
function noticePage(title, text) {
  return element("article", {}, element("h1", {}, title), element("p", {}, text));
}

/**
 * @param {Outline} outline
 * @param {Entry[]} entries
 * @param {string} address
 */
async function pageAt(outline, entries, address) {
  if (address === "") return introductionPage(outline);
  const entry = entries.find((entry) => addressOf(entry) === address);
  if (!entry)
    return noticePage("No such route", "It may have been moved or removed. Look for it in the list of routes.");
  try {
    return routePage(await fetchOperation(outline, entry), entry.path);
  } catch (error) {
    return noticePage("The route could not be loaded", messageOf(error));
  }
}

/**
 * The routes, and then the operations that the outline holds in full.
 * @param {Outline} outline
 */
function entriesOf(outline) {
  const entries = [...outline["x-routes"]];
  for (const [path, operations] of Object.entries(outline.paths)) {
    for (const [method, { summary, tags }] of Object.entries(operations)) {
      entries.push({ method: method.toUpperCase(), path, summary, tags });
    }
  }
  return entries;
}

async function start() {
  const content = byId("content");
  const outline = await fetchOutline();
  const entries = entriesOf(outline);
  const show = async () => {
    const address = location.hash;
    const page = await pageAt(outline, entries, address);
    if (address !== location.hash) return;
    content.replaceChildren(page);
    const heading = page.querySelector("h1")?.textContent;
    document.title = address === "" ? outline.info.title : `${heading} · ${outline.info.title}`;
    markCurrentLink();
  };
  byId("title").textContent = outline.info.title;
  byId("skip").addEventListener("click", () => content.focus());
  startCredentials(outline);
  startNavigation(entries);
  addEventListener("hashchange", async () => {
    await show();
    content.focus({ preventScroll: true });
    scrollTo(0, 0);
  });
  await show();
}

start().catch((error) => {
  byId("content").replaceChildren(noticePage("The reference could not be loaded", messageOf(error)));
});
