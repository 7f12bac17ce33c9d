// A batch's finished trials, by their verdicts.

import { getPage, path, withQuery } from "./api.js";
import { overlay } from "./dialogs.js";
import { h } from "./dom.js";
import { headline, number } from "./format.js";
import { badge, checkResult, empty, facts, pager, panel, table, tabs } from "./parts.js";

/** @import { Batch, Trial } from "./types.js" */

/** @param {Batch} batch @param {Record<string, string>} query */
export async function trialsPanel(batch, query) {
  const { status = "", cursor } = query;
  /** @type {{items: Trial[], next: string}} */
  const { items, next } = await getPage(path`/v1/batches/${batch.id}/trials`, { status, cursor });
  const here = path`#/batches/${batch.id}`;
  const counts = new Map([["", batch.trials], ["passed", batch.passed], ["failed", batch.failed], ["error", batch.errors], ["unscored", batch.unscored]]);
  const verdicts = [...counts].filter(([each, n]) => n > 0 || each !== "unscored").map(([each, n]) =>
    ({ href: withQuery(here, { status: each }), text: each || "all", current: each === status, note: number(n) }));
  const isUnlisted = !cursor && Boolean(counts.get(status)) && batch.state !== "running";
  const none = isUnlisted ? empty("The fleet has no list of these trials", "An earlier release ran the batch. Its folder has them all, in report.html.") : empty(batch.trials ? "No such trials" : "No trial has ended");
  return [tabs("Verdicts", verdicts), panel("", items.length ? trialsTable(items, "2" in batch.pass_at_k) : none), pager(here, query, next)];
}

/** @param {Trial} trial */
export const answerOf = (trial) => trial.answer || trial.output || "";

/** Says in a line why the trial has its verdict. @param {Trial} trial */
export function reasonOf({ reason, error, unreadable, check, status, target }) {
  if (reason || error) return reason || error || "";
  if (unreadable) return "no answer could be read";
  if (check?.timed_out) return "the check ran out of time";
  if (check) return check.exit_code ? `exit ${check.exit_code}: ${check.output.trimEnd().split("\n").at(-1)}` : "the check passed";
  if (!target) return "nothing scores this row";
  return status === "passed" ? "it matches the target" : "it does not match the target";
}

/** @param {Trial[]} trials @param {boolean} hasSamples */
function trialsTable(trials, hasSamples) {
  const nameOf = (/** @type {Trial} */ trial) => (hasSamples || trial.sample > 0 ? `${trial.id}, sample ${trial.sample}` : trial.id);
  const text = (/** @type {string | undefined} */ value) => h("span.clamp", null, value?.trim().slice(0, 300) || "–");
  const open = (/** @type {Trial} */ trial) => overlay(`Trial ${nameOf(trial)}`, trialDetails(trial));
  return table([
    ["Verdict", "", (trial) => badge(trial.status)],
    ["Row", "", (trial) => h("button.link.opens", { type: "button", onclick: () => open(trial) }, headline(nameOf(trial), 24))],
    ["Prompt", "text.long", (trial) => text(trial.prompt)],
    ["Answer", "text.wide", (trial) => text(answerOf(trial))],
    ["Target", "text.wide", (trial) => text(trial.target?.join(" or "))],
    ["Reason", "text.long.faint.wide", (trial) => text(reasonOf(trial))],
  ], trials, nameOf);
}

/** @param {Trial} trial */
export function trialDetails(trial) {
  const prose = (/** @type {string | undefined} */ text) => text && h("p.prose", { dir: "auto" }, text);
  return facts([
    ["Verdict", [badge(trial.status), Boolean(trial.score && trial.score < 1) && ` with a score of ${trial.score}`]],
    ["Reason", prose(reasonOf(trial))],
    ["Prompt", prose(trial.prompt)],
    ["Answer", prose(trial.output)],
    ["Read as", trial.answer !== trial.output && prose(trial.answer)],
    ["Target", trial.target?.map(prose)],
    ["Check", trial.check && checkResult(trial.check)],
    ["Fields", Object.entries(trial.metadata ?? {}).map(([name, value]) => h("p", null, `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`))],
    ["Run", trial.run_id && [h("a", { href: path`#/runs/${trial.run_id}` }, trial.run_id), h("p.faint.small", null, "The fleet keeps a batch's last 100 runs. Its folder has every transcript.")]],
  ]);
}
