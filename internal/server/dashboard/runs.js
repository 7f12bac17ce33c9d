// The list of runs.

import { get, getPage, path, send, withQuery } from "./api.js";
import { dialog } from "./dialogs.js";
import { h } from "./dom.js";
import { duration, errorLine, headline, number } from "./format.js";
import { checkbox, field } from "./forms.js";
import { live } from "./live.js";
import { jobOptions } from "./options.js";
import { badge, empty, goTo, heading, opener, pager, panel, picker, table, tabs, usageColumns, when } from "./parts.js";
import { mayStart } from "./role.js";

/** @import { Fleet, Place, Run } from "./types.js" */

const STATES = ["running", "queued", "succeeded", "failed", "cancelled"];
export const SOURCES = ["cli", "chat", "api", "cron", "kanban", "batch", "webhook"];

/** @param {Place} place */
export const runsPage = ({ query, signal }) => live(signal, async () => {
  const { state = "", source = "", source_id, search, since, cursor } = query;
  const filter = { state, source, source_id, search, since };
  /** @type {[{items: Run[], next: string}, Fleet]} */
  const [{ items, next }, fleet] = await Promise.all([getPage("/v1/runs", { ...filter, cursor }), get("/v1/fleet")]);
  const isNarrowed = Boolean(source || search || since);
  return [
    heading(`Runs${source_id ? ` of ${source_id}` : ""}${since ? ` in the last ${since}` : ""}`),
    h("div.row.spread", null,
      tabs("States", ["", ...STATES].map((tab) =>
        ({ href: withQuery("#/runs", { ...filter, state: tab }), text: tab || "all", current: tab === state, note: tab && !isNarrowed && number(fleet.runs[tab]) }))),
      h("div.row", null,
        searchBox(search, (text) => goTo(withQuery("#/runs", { ...filter, search: text }))),
        picker("Any source", source, ["", ...SOURCES], (chosen) => goTo(withQuery("#/runs", { ...filter, source: chosen, source_id: "" }))))),
    panel("", items.length === 0 && (state || isNarrowed || cursor) ? empty(next ? "None among these: the next page searches on" : "No such runs") : runsTable(items)),
    pager("#/runs", query, next),
  ];
}, query.search ? 10_000 : 2000);

/** @param {string | undefined} text @param {(text: string) => void} search */
function searchBox(text, search) {
  const input = /** @type {HTMLInputElement} */ (h("input", { type: "search", name: "search", value: text, placeholder: "Search", "aria-label": "Search the runs" }));
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    search(input.value.trim());
  };
  return h("form", { role: "search", onsubmit }, input);
}

/** A card's prompt starts with a heading that has its id. @param {Run} run */
export const titleOf = (run) => headline((run.job.prompt ?? "").replace(/^# Card \w+: /, "")) || `A script of ${run.source} ${run.source_id}`;

/** @param {Run} run */
export const isOpen = (run) => run.state === "queued" || run.state === "running";

/** A trial that got to its end may still have failed its row, so it is not called a success. @param {Run} run */
export const stateOf = (run) => (run.source === "batch" && run.state === "succeeded" ? "trial ended" : run.state);

/** The time that it has worked, without its waits. @param {Run} run */
export const worked = (run) => duration(run.worked_seconds + (run.working_since ? (Date.now() - Date.parse(run.working_since)) / 1000 : 0));

/** @param {Run[]} runs @param {boolean} [brief] */
export function runsTable(runs, brief = false) {
  if (runs.length === 0) return mayStart() ? empty("No runs yet", "Start one with New run, or in a terminal:", 'drover run "Find the largest file here"') : empty("No runs yet");
  /** @type {import("./parts.js").Column<Run>[]} */
  const columns = [
    ["State", "", (run) => badge(stateOf(run))],
    ["Prompt", "main", (run) => opener(path`#/runs/${run.id}`, titleOf(run), run.question?.text || run.waiting || errorLine(run.error))],
    ["Source", "faint.wide", (run) => run.source],
    ["Took", "number.faint.wide", (run) => (run.started_at ? worked(run) : "–")],
  ];
  if (!brief) columns.push(...usageColumns, ["By", "faint.wide", (run) => headline(run.created_by ?? "", 20)]);
  return table([...columns, ["Created", "number.faint", (run) => when(run.created_at)]], runs, (run) => run.id);
}

export async function newRun() {
  const asks = checkbox("It may ask me", "ask");
  const fields = [field("What should the agent do?", "prompt", { rows: 6, required: true }), await jobOptions(asks)];
  dialog("New run", fields, "Submit", async (values, key) => {
    const run = await send("/v1/runs", { ...values, key });
    goTo(path`#/runs/${run.id}`);
  });
}
