// @ts-check
// Line plots in SVG.

import { find, number } from "./dom.js";

/** @typedef {{ name: string, colour: string, points: [age: number, value: number][] }} Line Ages are in seconds. */

export const SPAN_SECONDS = 60;
const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [380, 160, 40, 8, 140];

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/**
 * Rounds up to a number whose half is also round, for the top of a plot's axis.
 * @param {number} value
 */
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 3, 4, 6, 8].find((step) => step * power >= value) ?? 10);
}

/**
 * @param {string} selector A card with an `output` for the headline.
 * @param {string} headline
 * @param {Line[]} lines
 */
export function plot(selector, headline, lines) {
  const top = ceiling(Math.max(1, ...lines.flatMap((line) => line.points.map(([, value]) => value))));
  const x = (/** @type {number} */ age) => WIDTH - 2 - (age / SPAN_SECONDS) * (WIDTH - 2 - LEFT);
  const y = (/** @type {number} */ value) => BOTTOM - (value / top) * (BOTTOM - TOP);
  const picture = shape("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": "By route" });
  for (const level of [0, top / 2, top]) {
    const label = level >= 10_000 ? `${level / 1000}k` : number(level);
    picture.append(
      shape("line", { x1: LEFT, x2: WIDTH, y1: y(level), y2: y(level) }),
      shape("text", { x: LEFT - 6, y: y(level) + 4, "text-anchor": "end" }, label),
    );
  }
  picture.append(
    shape("text", { x: LEFT, y: HEIGHT - 3 }, `${SPAN_SECONDS} s ago`),
    shape("text", { x: WIDTH, y: HEIGHT - 3, "text-anchor": "end" }, "now"),
  );
  for (const { name, colour, points } of lines) {
    const path = points.map(([age, value]) => `${x(age).toFixed(1)},${y(value).toFixed(1)}`).join(" ");
    const line = shape("polyline", { points: path }, shape("title", {}, name));
    line.style.setProperty("--colour", colour);
    picture.append(line);
  }
  const card = find(selector, HTMLElement);
  card.querySelector("svg")?.remove();
  card.append(picture);
  find(`${selector} output`, HTMLElement).textContent = headline;
}
