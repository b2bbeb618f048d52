// Calls over time, stacked by how they ended.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { compactNumber, day, moment, number, shortDay, timeOfDay } from "../format.js";
import { html } from "../html.js";

const HEIGHT = 190;
const DAY_SECONDS = 86400;
/** From the top of the stack down. These colours show on both themes, and style.css repeats them for the legend. */
const LAYERS = [
  { name: "errors", color: "#e5484d" },
  { name: "refused", color: "#e8a013" },
  { name: "served", color: "#5478f0" },
];

/** @typedef {{ time: number, calls: number, refused: number, errors: number }} Point Its time is in seconds. */

/**
 * @param {Point[]} points
 * @returns {uPlot.AlignedData}
 */
function stacked(points) {
  return [
    points.map((point) => point.time),
    points.map((point) => point.calls),
    points.map((point) => point.calls - point.errors),
    points.map((point) => point.calls - point.errors - point.refused),
  ];
}

/**
 * @param {number} time
 * @param {number} spacing The seconds between two ticks.
 */
function tickLabel(time, spacing) {
  if (spacing < 60) return timeOfDay(time * 1000);
  return time % DAY_SECONDS === 0 ? shortDay(time * 1000) : timeOfDay(time * 1000).slice(0, 5);
}

/**
 * @param {HTMLElement} holder
 * @param {number} step
 * @param {(index: number | null) => void} onHover
 * @returns {uPlot.Options}
 */
function plotOptions(holder, step, onHover) {
  const axis = { stroke: () => getComputedStyle(holder).color, font: "12px system-ui", ticks: { show: false } };
  const bars = uPlot.paths.bars?.({ size: [0.72, 48] });
  const spacings = [10, 15, 30, 60, 120, 3600, 3 * 3600, 6 * 3600, 12 * 3600];
  spacings.push(...[1, 2, 7, 14, 28, 91, 364].map((days) => days * DAY_SECONDS));
  return {
    width: holder.clientWidth,
    height: HEIGHT,
    padding: [10, 24, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: false } },
    scales: { x: { time: false }, y: { range: (_plot, _min, max) => [0, Math.max(max * 1.05, 4)] } },
    axes: [
      {
        ...axis,
        size: 30,
        space: 72,
        grid: { show: false },
        incrs: spacings.filter((spacing) => spacing >= step),
        values: (_plot, ticks, _axis, _space, spacing) => ticks.map((time) => tickLabel(time, spacing)),
      },
      { ...axis, grid: { stroke: "#8884", width: 1 }, values: (_plot, ticks) => ticks.map(compactNumber) },
    ],
    series: [{}, ...LAYERS.map(({ color }) => ({ fill: color, width: 0, paths: bars, points: { show: false } }))],
    hooks: { setCursor: [(plot) => onHover(plot.cursor.idx ?? null)] },
  };
}

/**
 * @param {Point | undefined} point The point under the pointer.
 * @param {number} step
 * @param {string} errorLabel
 */
function legend(point, step, errorLabel) {
  const describeTime = step >= DAY_SECONDS ? day : step >= 3600 ? moment : timeOfDay;
  return html`<ul class="legend">
    <li class="served">Served <b>${point && number(point.calls - point.refused - point.errors)}</b></li>
    <li class="refused">Refused <b>${point && number(point.refused)}</b></li>
    <li class="errors">${errorLabel} <b>${point && number(point.errors)}</b></li>
    <li class="time">${point ? describeTime(point.time * 1000) : "Times are in UTC"}</li>
  </ul>`;
}

/** @param {{ label: string, errorLabel: string, points: Point[], step: number, from: number, to: number }} props */
export function Chart({ label, errorLabel, points, step, from, to }) {
  const holder = useRef(/** @type {HTMLElement | null} */ (null));
  const plot = useRef(/** @type {uPlot | null} */ (null));
  const [hovered, setHovered] = useState(/** @type {number | null} */ (null));
  useLayoutEffect(() => {
    const element = holder.current;
    if (!element) return;
    const created = new uPlot(plotOptions(element, step, setHovered), stacked([]), element);
    const observer = new ResizeObserver(() => created.setSize({ width: element.clientWidth, height: HEIGHT }));
    observer.observe(element);
    plot.current = created;
    return () => {
      observer.disconnect();
      created.destroy();
    };
  }, [step]);
  useLayoutEffect(() => {
    plot.current?.setData(stacked(points), false);
    plot.current?.setScale("x", { min: from - step / 2, max: to + step / 2 });
  }, [points, step, from, to]);
  return html`<div class="chart">
    <div class="plot" ref=${holder} role="img" aria-label=${label}></div>
    ${legend(hovered === null ? undefined : points[hovered], step, errorLabel)}
  </div>`;
}
