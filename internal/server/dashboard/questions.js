// Shows a run's question, with the buttons that answer it.

import { path, send } from "./api.js";
import { dialog, quoted } from "./dialogs.js";
import { h } from "./dom.js";
import { action, button, field } from "./forms.js";
import { AUTHOR, mayChange } from "./role.js";
import { titleOf } from "./runs.js";

/** @import { Question, Run } from "./types.js" */

/** A command is never cut short, since a yes is for all of it. @param {Question} question */
const questionText = (question) => (question.kind === "approval"
  ? [h("pre.command", null, question.text), question.reason && h("p.faint.small", null, question.reason)]
  : h("p.prose", { dir: "auto" }, question.text));

/** Each answer names its question, so the server refuses one that comes too late. @param {Run} run */
export function questionOf(run) {
  const question = run.question;
  if (!question) return null;
  const reply = (/** @type {string} */ verb, /** @type {object} */ values) =>
    send(path`/v1/runs/${run.id}/${verb}`, { ...values, question: question.id, author: AUTHOR });
  const asking = (/** @type {string} */ verb, /** @type {HTMLElement} */ input) => () =>
    dialog(`${verb}: ${quoted(titleOf(run))}`, [questionText(question), input], verb, (values) => reply(verb.toLowerCase(), values));
  const buttons = question.kind === "approval"
    ? [action("Approve", () => reply("approve", {}), "primary"), button("Deny", asking("Deny", field("Why? The agent is told.", "reason", { rows: 2 })))]
    : [
      button("Answer", asking("Answer", field("Your answer", "text", { rows: 3, required: true })), "primary"),
      question.choices?.map((text) => action(text, () => reply("answer", { text }))),
    ];
  return h("div.question", { "data-key": question.id }, questionText(question), mayChange(run.job, run.job.profile) && h("div.row", null, buttons));
}
