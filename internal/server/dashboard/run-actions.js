// What a person can do to a run.

import { path, send } from "./api.js";
import { confirmButton, dialog, quoted } from "./dialogs.js";
import { h } from "./dom.js";
import { cost, tokens } from "./format.js";
import { button, field, form } from "./forms.js";
import { limitFields, retryFields } from "./options.js";
import { goTo, notice } from "./parts.js";
import { AUTHOR, mayChange } from "./role.js";
import { isOpen, titleOf } from "./runs.js";

/** @import { Run } from "./types.js" */

/** @param {Run} run */
export const mayChangeRun = (run) => mayChange(run.job, run.job.profile);

/** A chat has its own person, a script has no agent, and a trial's score must be the agent's own. @param {Run} run */
export const takesMessages = (run) => mayChangeRun(run) && !run.job.attended && !run.job.no_agent && run.source !== "batch";

/** @param {Run} run */
export function runButtons(run) {
  if (!mayChangeRun(run)) return null;
  const toBox = () => /** @type {HTMLElement | null} */ (document.querySelector(".message textarea"))?.focus();
  const message = takesMessages(run) && button(isOpen(run) ? "Steer" : "Follow up", toBox);
  if (isOpen(run)) {
    return [message, confirmButton("Cancel run", titleOf(run), "It stops now. A retry can go on from its last step.", () => send(path`/v1/runs/${run.id}/cancel`))];
  }
  return !run.job.attended && [
    run.state !== "succeeded" && button("Retry", () => retry(run, false), "primary"),
    message,
    button("Start over", () => retry(run, true)),
  ];
}

/** @param {Run} run @param {boolean} fromStart */
function retry(run, fromStart) {
  const verb = fromStart ? "Start over" : "Retry";
  const fields = [
    h("p", null, fromStart ? "Every step is done again, and paid for again." : "It goes on from its last step, with its steps and its time renewed."),
    run.usage.model_calls > 0 && h("p", null, `It has used ${run.usage.cost_usd === null ? "" : `${cost(run.usage)} and `}${tokens(run.usage)} tokens, which still count against its budget.`),
    retryFields(fromStart || run.limit === "budget"),
  ];
  dialog(`${verb}: ${quoted(titleOf(run))}`, fields, verb, (values) => send(path`/v1/runs/${run.id}/retry`, { ...values, from_start: fromStart }));
}

/** @param {Run} run @param {number} step */
export function fork(run, step) {
  const hasFiles = !run.job.cwd && run.source !== "batch";
  const fields = [
    h("p", null, `A new run starts with the conversation${hasFiles ? " and the files as they were" : " as it was"} after step ${step}. This run stays as it is.`),
    !hasFiles && notice("warn", "No files", "This run's files are not stored, so the fork starts in an empty folder."),
    field("What should it do from there?", "prompt", { rows: 4 }),
    h("details", null, h("summary", null, "Options"), h("div.options", null, limitFields())),
  ];
  dialog(`Fork ${quoted(titleOf(run))} at step ${step}`, fields, "Fork", async (values, key) => {
    const forked = await send(path`/v1/runs/${run.id}/fork`, { ...values, step, key });
    goTo(path`#/runs/${forked.id}`);
  });
}

/** The form has the same words in each state, so that a run's end does not cost a draft. @param {Run} run */
export const messageBox = (run) => takesMessages(run) && h("div.message", null,
  h("p.faint.small", null,
    isOpen(run) ? "The agent reads a message before its next step." : "A message opens the run again for one more turn, with its files.",
    run.has_mail && " One is waiting for it.",
    run.limit === "budget" && " Its budget is spent, so retry it with a higher one first."),
  form(run.id, h("textarea", { name: "text", rows: 2, required: true, "aria-label": "Message to the agent" }), "Send", (values, key) =>
    send(path`/v1/runs/${run.id}/send`, { ...values, key, author: AUTHOR })));
