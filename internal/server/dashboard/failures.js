// Runs that failed in the same way, with one retry for each group.

import { get, path, send, withQuery } from "./api.js";
import { dialog } from "./dialogs.js";
import { h } from "./dom.js";
import { count, number, sentence } from "./format.js";
import { button, toast } from "./forms.js";
import { disclosure, loaded } from "./live.js";
import { retryFields } from "./options.js";
import { panel } from "./parts.js";
import { isAdmin, mayStart, me } from "./role.js";
import { mayChangeRun } from "./run-actions.js";
import { runsTable, titleOf } from "./runs.js";

/** @import { Failure, Run } from "./types.js" */

const SHOWN_RUNS = 10;

/** @param {Failure[]} failures @param {string} since */
export async function failuresPanel(failures, since) {
  if (failures.length === 0) return panel("Failed", h("p.faint", null, "Nothing has failed."));
  const mayRetry = await whichMayBeRetried();
  return panel("Failed", h("ul.entries", null, failures.map((failure) => group(failure, failure.run_ids.filter(mayRetry)))),
    h("a", { href: withQuery("#/runs", { state: "failed", since }) }, "All that failed"));
}

/** @returns {Promise<(id: string) => boolean>} */
async function whichMayBeRetried() {
  if (isAdmin() || !mayStart()) return isAdmin;
  /** @type {Run[]} */
  const own = await get(withQuery("/v1/runs", { state: "failed", created_by: me.name, limit: 200 }));
  const ids = new Set(own.filter(mayChangeRun).map((run) => run.id));
  return (id) => ids.has(id);
}

/** @param {Failure} failure */
const causeOf = (failure) => [failure.fault, failure.cause].filter(Boolean).join(", ").replaceAll("_", " ") || "unknown";

/** @param {string[]} ids */
const listOf = async (ids) => runsTable(await Promise.all(ids.map((id) => get(path`/v1/runs/${id}`))), true);

/** @param {string} id */
const linkTo = (id) => loaded(id, async () => h("a.clip", { href: path`#/runs/${id}` }, titleOf(await get(path`/v1/runs/${id}`))));

/** @param {Failure} failure @param {string[]} retriable */
function group(failure, retriable) {
  const some = [...new Set([failure.run_id, ...failure.run_ids])].slice(0, SHOWN_RUNS);
  return h("li", { "data-key": `${causeOf(failure)} ${failure.run_id}` },
    h("div.title", null,
      h("span.badge", { "data-tone": "bad" }, count(failure.runs, "run")),
      h("b.clip", null, sentence(causeOf(failure)), failure.errors > 1 && `: ${failure.errors} other errors`),
      retriable.length > 0 && button(retriable.length === 1 ? "Retry" : `Retry ${number(retriable.length)}`, () => retryAll(failure, retriable))),
    h("p.prose", null, failure.errors > 1 && "Such as: ", sentence(failure.error) || "No error was recorded."),
    some.length === 1 ? linkTo(some[0]) : disclosure(some.length < failure.runs ? `${some.length} of the runs` : "The runs", some.join(), () => listOf(some)),
    failure.run_ids.length === 0 && h("p.faint.small", null, "No retry is offered for a batch's trial, or for a run whose card has gone on."));
}

/** @param {Failure} failure @param {string[]} ids */
function retryAll(failure, ids) {
  const fields = [
    ids.length === 1 && linkTo(ids[0]),
    h("pre.command", null, failure.error),
    h("p", null, "A run goes on from its last step, with its steps and its time renewed. What it has spent still counts against its budget."),
    retryFields(failure.cause === "budget"),
  ];
  dialog(`Retry ${count(ids.length, "run")}: ${causeOf(failure)}`, fields, "Retry", async (values) => {
    /** @type {{runs: Run[], skipped: {reason: string}[]}} */
    const { runs, skipped } = await send("/v1/runs/retry", { ...values, ids });
    if (runs.length === 0 && skipped.length > 0) throw new Error(skipped[0].reason);
    toast(`Retried ${count(runs.length, "run")}.${skipped.length ? ` Skipped ${skipped.length}: ${skipped[0].reason}` : ""}`);
  });
}
