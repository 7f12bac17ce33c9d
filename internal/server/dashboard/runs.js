// The list of runs.

import { get, getPage, path, send, withQuery } from "./api.js";
import { h } from "./dom.js";
import { between, headline, number } from "./format.js";
import { dialog, field, jobOptions } from "./forms.js";
import { live } from "./live.js";
import { badge, empty, heading, opener, pager, panel, picker, table, usageColumns, when } from "./parts.js";

/** @import { Place, Run } from "./types.js" */

const STATES = ["running", "queued", "succeeded", "failed", "cancelled"];
const SOURCES = ["cli", "chat", "api", "cron", "kanban", "batch", "webhook"];

/** @param {Place} place */
export const runsPage = ({ query, signal }) => live(signal, async () => {
  const { state = "", source = "", source_id, cursor } = query;
  const [{ items, next }, fleet] = await Promise.all([getPage("/v1/runs", { state, source, source_id, cursor }), get("/v1/fleet")]);
  const tabs = ["", ...STATES].map((tab) =>
    h("a", { href: withQuery("#/runs", { state: tab, source, source_id }), "aria-current": tab === state && "true" },
      tab || "all", tab && !source && h("span", null, number(fleet.runs[tab]))));
  return [
    heading(source_id ? `Runs of ${source_id}` : "Runs"),
    h("div.row.spread", null,
      h("nav.tabs", { "aria-label": "States" }, tabs),
      picker("Any source", source, ["", ...SOURCES], (chosen) => (location.hash = withQuery("#/runs", { state, source: chosen })))),
    panel("", items.length === 0 && (state || source || cursor) ? empty("No such runs") : runsTable(items)),
    pager("#/runs", query, next),
  ];
});

/** @param {Run} run */
export const titleOf = (run) => headline(run.job.prompt) || `A script of ${run.source} ${run.source_id}`;

/** @param {Run[]} runs @param {boolean} [brief] */
export function runsTable(runs, brief = false) {
  if (runs.length === 0) return empty("No runs yet", "Start one with New run, or in a terminal:", 'drover run "Find the largest file here"');
  return table([
    ["State", "", (run) => badge(run.state)],
    ["Prompt", "main", (run) => opener(path`#/runs/${run.id}`, titleOf(run), run.waiting || run.error)],
    ["Source", "faint.wide", (run) => run.source],
    ["Took", "number.faint.wide", (run) => (run.started_at ? between(run.started_at, run.finished_at) : "–")],
    ...(brief ? [] : usageColumns),
    ["Created", "number.faint", (run) => when(run.created_at)],
  ], runs);
}

export async function newRun() {
  const fields = [field("What should the agent do?", "prompt", { rows: 6, required: true }), await jobOptions()];
  dialog("New run", fields, "Submit", async (values, key) => {
    const run = await send("/v1/runs", { ...values, key });
    location.hash = path`#/runs/${run.id}`;
  });
}
