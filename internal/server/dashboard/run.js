// One run, with its transcript as it grows.

import { get, path, readEvents, send } from "./api.js";
import { h, update } from "./dom.js";
import { between, clock, count } from "./format.js";
import { action, confirmButton } from "./forms.js";
import { live, poll, refresh } from "./live.js";
import { choiceFacts, crumbs, facts, heading, notice, panel, usageFacts } from "./parts.js";
import { titleOf } from "./runs.js";
import { Transcript } from "./transcript.js";

/** @import { Place, Run, RunEvent } from "./types.js" */

const SOURCE_PAGES = { cron: "#/cron/", kanban: "#/board/", batch: "#/batches/" };

/** @param {Run} run */
const isOpen = (run) => run.state === "queued" || run.state === "running";

/** @param {Place} place */
export function runPage({ id, signal }) {
  const transcript = new Transcript();
  const ending = h("div.stack");
  const details = h("div.stack");
  const body = h("div.split", { hidden: true }, panel("Transcript", h("div.stack", null, transcript.element, ending)), details);
  /** @type {Run | undefined} */
  let run;

  const head = live(signal, async () => {
    run = await get(path`/v1/runs/${id}`);
    body.hidden = false;
    update(details, panel("Details", runFacts(run)));
    update(ending, endingOf(run, transcript));
    return [
      heading(titleOf(run), actions(run), crumbs("Runs", "#/runs", run.id, run.state)),
      notice("warn", "Waiting", run.waiting), notice("bad", "Error", run.error), notice("warn", "Warning", run.warning),
    ];
  });
  follow(id, signal, transcript, () => run);
  return h("div.stack", null, head, body);
}

/**
 * Streams a run into a transcript, and resumes after a break or a retry.
 * @param {string} id @param {AbortSignal} signal @param {Transcript} transcript @param {() => Run | undefined} latest
 */
function follow(id, signal, transcript, latest) {
  /** @type {Run | null} The run as the stream ended with it. */
  let ended = null;
  // A browser has few connections for one server, so a hidden tab lets its stream go.
  let hide = new AbortController();
  document.addEventListener("visibilitychange", () => document.hidden && hide.abort(), { signal });
  const see = (/** @type {RunEvent[]} */ events) => keepAtEnd(() => transcript.add(events));
  poll(signal, async () => {
    if (ended && !(latest()?.retries > ended.retries)) return;
    hide = new AbortController();
    if (document.hidden) return;
    ended = await readEvents(id, transcript.last, AbortSignal.any([signal, hide.signal]), see).catch(() => null);
    if (ended) {
      transcript.close();
      refresh();
    }
  });
}

/** Follows the end of the page, for a reader who is there. @param {() => void} grow */
function keepAtEnd(grow) {
  const page = document.documentElement;
  const follows = scrollY > 0 && scrollY + innerHeight > page.scrollHeight - 80;
  grow();
  if (follows) scrollTo(0, page.scrollHeight);
}

/** @param {Run} run @param {Transcript} transcript */
function endingOf(run, transcript) {
  if (isOpen(run)) return h("p.marker", { "data-tone": "busy" }, run.state === "queued" ? "Waiting for a worker" : "Live");
  if (run.output && run.output.trim() !== transcript.lastSaid.trim()) return notice("good", "Output", run.output);
  return transcript.last === 0 && h("p.faint", null, "Nothing was recorded.");
}

/** @param {Run} run */
function actions(run) {
  const retry = (/** @type {boolean} */ from_start) => () => send(path`/v1/runs/${run.id}/retry`, { from_start });
  if (isOpen(run)) return action("Cancel run", () => send(path`/v1/runs/${run.id}/cancel`), "danger");
  return !run.job.attended && [
    run.state !== "succeeded" && action("Retry", retry(false), "primary"),
    confirmButton("Start over", "Every step is done again, and paid for again.", retry(true), ""),
  ];
}

/** @param {Run} run */
function runFacts(run) {
  const page = run.source_id && SOURCE_PAGES[run.source];
  return facts([
    ["Source", [run.source, " ", page && h("a", { href: page + encodeURIComponent(run.source_id) }, run.source_id)]],
    ["Commit", run.commit && `${run.commit.slice(0, 12)} on ${run.branch}${run.pushed ? "" : ", not pushed"}`],
    ["Pull request", /^https?:\/\//.test(run.pull_request ?? "") && h("a", { href: run.pull_request, rel: "noreferrer" }, run.pull_request)],
    ["Queue", run.queue],
    ["Worker", run.worker],
    ["Attempts", run.attempts > 1 && `${run.attempts}, with ${count(run.takeovers, "takeover")}`],
    ["Created", clock(run.created_at)],
    ["Took", run.started_at && between(run.started_at, run.finished_at)],
    ...usageFacts(run.usage),
    ...choiceFacts(run.job),
  ]);
}
