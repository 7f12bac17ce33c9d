// One run: how it ended and what it made, and then its steps.

import { get, path } from "./api.js";
import { diffOf } from "./diff.js";
import { h, update } from "./dom.js";
import { filesOf } from "./files.js";
import { clock, count, dollars, duration, errorLine, headline, number, sentence, splitError } from "./format.js";
import { disclosure, live, loaded } from "./live.js";
import { markdown } from "./markdown.js";
import { badge, changeFacts, checkResult, choiceFacts, crumbs, facts, folded, heading, notice, panel, usageFacts } from "./parts.js";
import { questionOf } from "./questions.js";
import { messageBox, runButtons } from "./run-actions.js";
import { isOpen, stateOf, titleOf, worked } from "./runs.js";
import { Timeline } from "./timeline.js";

/** @import { Child } from "./dom.js" */
/** @import { Place, Run } from "./types.js" */

/** @type {Record<string, string>} */
const SOURCE_PAGES = { cron: "#/cron/", kanban: "#/board/", batch: "#/batches/" };

/** @param {Place} place */
export function runPage({ id, signal }) {
  const timeline = new Timeline(id, signal);
  const [results, ending, details] = [h("div.stack"), h("div.stack"), h("div.stack")];
  const steps = panel("Steps", h("div.stack", null, timeline.element, ending));
  const body = h("div.split", { hidden: true }, h("div.stack", null, results, steps), details);

  const head = live(signal, async () => {
    /** @type {Run} */
    const run = await get(path`/v1/runs/${id}`);
    timeline.setRun(run);
    body.hidden = false;
    update(results, resultsOf(run));
    update(ending, endingOf(run), messageBox(run));
    update(details, panel("Details", runFacts(run)), run.job.prompt && panel("Prompt", folded("p.prose", run.job.prompt, "start", 4)));
    const why = headline(errorLine(run.error) || run.question?.text || run.waiting || "");
    return heading(titleOf(run), runButtons(run), [crumbs("Runs", "#/runs", run.id, stateOf(run)), why && h("span.why.clip", null, why)]);
  }, 1000);
  head.classList.add("pinned");
  return h("div.stack", null, head, body);
}

/** @param {Run} run */
function resultsOf(run) {
  const fault = [run.fault, run.cause ?? run.limit].filter(Boolean).join(", ").replaceAll("_", " ");
  const [errorTitle, errorOutput] = splitError(run.error);
  return [
    run.source === "batch" && notice("plain", "A batch's trial", h("a", { href: path`#/batches/${run.source_id}` }, "The batch has its verdict.")),
    run.question ? panel(run.question.kind === "approval" ? "It asks to run a command" : "It asks you", questionOf(run)) : notice("warn", "Waiting", run.waiting),
    notice("bad", fault ? `Failed (${fault})` : "Error", run.error && [errorTitle, errorOutput && folded("pre", errorOutput, "end", 6)]),
    notice("warn", "Warning", run.warning),
    run.output && panel("Answer", run.result === undefined ? markdown(run.output) : h("pre", null, JSON.stringify(run.result, null, 2))),
    run.attempts > 0 && [panel("Changes", onceEnded(run, "changes", diffOf)), panel("Files", onceEnded(run, "files", filesOf))],
    checksOf(run),
    run.commit && panel(run.pull_request ? "Pull request" : "Commit", facts(changeFacts(run))),
  ];
}

/** What is dear to read loads by itself only when it can change no more. @param {Run} run @param {string} what @param {(id: string) => Promise<Child>} load */
const onceEnded = (run, what, load) => (isOpen(run)
  ? disclosure(`Show the ${what} so far`, what, () => load(run.id))
  : loaded(`${what} ${run.finished_at}`, () => load(run.id)));

/** @param {Run} run */
function checksOf(run) {
  const { check_command: command, goal, output_schema: schema } = run.job;
  const verdict = (/** @type {string} */ name, /** @type {string} */ cause) =>
    h("p.row", null, badge(run.state === "succeeded" ? "passed" : run.cause === cause ? "failed" : "no verdict"), name);
  const checks = [
    run.check ? checkResult(run.check, command) : command && h("p.row", null, badge("no verdict"), h("code", null, command)),
    goal && verdict("A judge holds the work against the prompt", "goal"),
    schema && verdict("The answer must fit a schema", "output_schema"),
  ];
  return checks.some(Boolean) && panel("Checks", h("div.stack", null, checks));
}

/** @param {Run} run */
function endingOf(run) {
  if (run.state === "running") return h("p.marker.current", { "data-tone": "busy" }, "Working");
  if (run.state === "queued") return h("p.marker.current", { "data-tone": "warn" }, run.question ? "Waiting for an answer" : run.waiting ? "Waiting" : "Waiting for a worker");
  if (run.state === "succeeded") return h("p.marker", { "data-tone": "good" }, "Succeeded");
  return h("p.marker", { "data-tone": run.state === "failed" ? "bad" : "plain" }, sentence(run.state), run.error && `: ${headline(errorLine(run.error), 300)}`);
}

/** @param {Run} run */
function runFacts(run) {
  const { job } = run;
  const page = run.source_id && SOURCE_PAGES[run.source];
  return facts([
    ["Source", [run.source, " ", page && h("a", { href: page + encodeURIComponent(run.source_id) }, run.source_id)]],
    ["Created by", run.created_by],
    ["Forked from", run.forked_from && h("a", { href: path`#/runs/${run.forked_from}` }, run.forked_from)],
    ["Created", clock(run.created_at)],
    ["Took", run.started_at && worked(run)],
    ...usageFacts(run.usage),
    ["Budget", [job.budget_usd && dollars(job.budget_usd), job.budget_tokens && `${number(job.budget_tokens)} tokens`].filter(Boolean).join(" or ")],
    ["Timeout", job.timeout && duration(job.timeout)],
    ["Attempts", run.attempts > 1 && `${run.attempts}, with ${count(run.takeovers, "takeover")}`],
    ["Queue", run.queue],
    ["Worker", run.worker],
    ...choiceFacts(job),
  ]);
}
