// Bar charts of what happened over time.

import { h } from "./dom.js";
import { count, number, sum } from "./format.js";
import { dot, toneOf } from "./parts.js";

/** @typedef {{from: string, parts: [tone: string, value: number][], text: string}} Bar */

const STATES = ["succeeded", "failed", "cancelled", "running", "queued"];

/** @param {string} label What the chart says, in words. @param {Bar[]} bars @param {(value: number) => string} format */
export function chart(label, bars, format) {
  const totalOf = (/** @type {Bar} */ bar) => sum(bar.parts.map(([, value]) => value));
  const peak = Math.max(...bars.map(totalOf));
  const overDays = Date.now() - Date.parse(bars[0].from) > 30 * 3600_000;
  const startOf = (/** @type {Bar} */ bar) =>
    new Date(bar.from).toLocaleString([], overDays ? { weekday: "short", hour: "numeric" } : { hour: "numeric", minute: "2-digit" });
  const drawn = bars.map((bar) =>
    h("div", { title: `${startOf(bar)}: ${bar.text}`, style: { height: `max(3px, ${(100 * totalOf(bar)) / (peak || 1)}%)` } },
      bar.parts.map(([tone, value]) => value > 0 && h("i", { "data-tone": tone, style: { flexGrow: (100 * value) / totalOf(bar) } }))));
  return h("div", null,
    h("p.peak.faint.small", null, peak > 0 ? format(peak) : "0"),
    h("div.chart", { role: "img", "aria-label": `${label}, and up to ${format(peak)} in one bar` }, drawn),
    h("div.axis.row.spread.faint.small", null, [0, Math.floor(bars.length / 2)].map((i) => h("span", null, startOf(bars[i]))), h("span", null, "now")));
}

/** Draws runs by when they were created, in the colours of their states. @param {import("./types.js").Period[]} periods */
export function runsChart(periods) {
  const statesIn = (/** @type {Record<string, number>[]} */ all) => STATES.filter((state) => all.some((runs) => runs[state] > 0));
  const bars = periods.map(({ from, runs }) => /** @type {Bar} */ ({
    from,
    parts: STATES.map((state) => [toneOf(state), runs[state]]),
    text: statesIn([runs]).map((state) => `${number(runs[state])} ${state}`).join(", ") || "none",
  }));
  return [
    chart(count(sum(periods.flatMap(({ runs }) => Object.values(runs))), "run"), bars, (n) => count(n, "run")),
    h("p.row.faint.small.legend", null, statesIn(periods.map(({ runs }) => runs)).map((state) => h("span", null, dot(state), ` ${state}`))),
  ];
}
