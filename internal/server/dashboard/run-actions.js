// What a person can do to a run.

import { path, send } from "./api.js";
import { confirmButton, dialog, quoted } from "./dialogs.js";
import { h } from "./dom.js";
import { cost, number } from "./format.js";
import { button, field, form } from "./forms.js";
import { limitFields } from "./options.js";
import { goTo } from "./parts.js";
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
  const { budget_usd: dollars, budget_tokens: tokens } = run.job;
  const used = { dollars: run.usage.cost_usd ?? 0, tokens: run.usage.input_tokens + run.usage.output_tokens };
  // What was spent stays counted, so the same budget again is that much more.
  const renews = fromStart || (dollars !== undefined && used.dollars >= dollars) || (tokens !== undefined && used.tokens >= tokens) || run.limit === "budget";
  const budget = renews ? { budget_usd: dollars && Math.ceil((dollars + used.dollars) * 1e4) / 1e4, budget_tokens: tokens && tokens + used.tokens } : run.job;
  const verb = fromStart ? "Start over" : "Retry";
  const fields = [
    h("p", null, fromStart ? "Every step is done again, and paid for again." : "It goes on from its last step, with its steps and its time renewed."),
    (dollars || tokens) && h("p", null,
      `It has used ${dollars ? cost(run.usage) : `${number(used.tokens)} tokens`}, which still counts against its budget. `,
      renews && "The budget below is raised by that much, so that it has as much left as it began with."),
    h("div.options", null, limitFields(budget)),
  ];
  dialog(`${verb}: ${quoted(titleOf(run))}`, fields, verb, (values) => send(path`/v1/runs/${run.id}/retry`, { ...values, from_start: fromStart }));
}

/** @param {Run} run @param {number} step */
export function fork(run, step) {
  const fields = [
    h("p", null, `A new run starts with the conversation and the files as they were after step ${step}. This run stays as it is.`),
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
    run.has_mail && " One is waiting for it."),
  form(run.id, h("textarea", { name: "text", rows: 2, required: true, "aria-label": "Message to the agent" }), "Send", (values, key) =>
    send(path`/v1/runs/${run.id}/send`, { ...values, key, author: AUTHOR })));
