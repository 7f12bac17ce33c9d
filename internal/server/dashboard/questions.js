// Shows a run's question, with the buttons that answer it.

import { codeOf, get, path, send } from "./api.js";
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

/** The server's words for an answer that came too late are meant for a terminal. @param {Run} run @param {unknown} error */
async function explain(run, error) {
  if (codeOf(error) !== "question_gone") throw error;
  /** @type {Run} */
  const { question, state } = await get(path`/v1/runs/${run.id}`);
  throw new Error(`this was not sent, since the question is no longer open. The run ${question ? `now asks: ${question.text}` : `is now in the state ${state}.`}`);
}

/** Each answer names its question, so the server refuses one that comes too late. @param {Run} run */
export function questionOf(run) {
  const question = run.question;
  if (!question) return null;
  const reply = (/** @type {string} */ verb, /** @type {object} */ values) =>
    send(path`/v1/runs/${run.id}/${verb}`, { ...values, question: question.id, author: AUTHOR }).catch((error) => explain(run, error));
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
