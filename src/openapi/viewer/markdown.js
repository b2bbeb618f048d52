// Shows Markdown. markdown-it only parses it: the elements are made here, from its tokens.

import { codeBlock, element } from "./dom.js";

/**
 * @typedef {object} Token
 * @property {string} type
 * @property {keyof HTMLElementTagNameMap} tag
 * @property {-1 | 0 | 1} nesting
 * @property {string} content
 * @property {boolean} hidden
 * @property {Token[] | null} children
 * @property {(name: string) => string | number | null} attrGet
 */

/** @type {{ parse: (text: string, environment: object) => Token[] }} */
const parser = Reflect.get(window, "markdownit")({ html: false });

/** @param {string | undefined} text */
export function markdown(text) {
  if (!text?.trim()) return null;
  const root = element("div", { class: "prose" });
  appendTokens(root, parser.parse(text, {}));
  return root;
}

/**
 * @param {HTMLElement} root
 * @param {Token[]} tokens
 */
function appendTokens(root, tokens) {
  let parent = root;
  for (const token of tokens.filter((token) => !token.hidden)) {
    if (token.nesting === 1) parent = parent.appendChild(container(token));
    else if (token.nesting === -1) parent = parent.parentElement ?? root;
    else if (token.type === "inline") appendTokens(parent, token.children ?? []);
    else parent.append(leaf(token));
  }
}

/** @param {Token} token */
function container(token) {
  if (token.tag === "a") return link(String(token.attrGet("href")));
  // The page has its own `h1`.
  return element(token.tag === "h1" ? "h2" : token.tag, { start: token.attrGet("start")?.toString() });
}

/** @param {Token} token */
function leaf(token) {
  switch (token.type) {
    case "fence":
    case "code_block":
      return codeBlock(token.content.trimEnd());
    case "code_inline":
      return element("code", {}, token.content);
    case "softbreak":
      return " ";
    case "hardbreak":
    case "hr":
      return element(token.tag);
    case "image":
      // The page loads nothing from elsewhere.
      return link(String(token.attrGet("src")), token.content || "Image");
    default:
      return token.content;
  }
}

/**
 * An address that could run a script makes no link.
 * @param {string} address
 * @param {string} [text]
 */
export function link(address, text) {
  const isSafe = /^(https?:|mailto:|[^:]*$)/i.test(address);
  return isSafe ? element("a", { href: address, rel: "noreferrer" }, text) : element("span", {}, text);
}
