// One card, with its work, files, links, comments and history.

import { base64Of, get, path, send, withQuery } from "./api.js";
import { cardButtons, mayChangeCard } from "./card-actions.js";
import { confirmButton, dialog, quoted } from "./dialogs.js";
import { diffOf } from "./diff.js";
import { h } from "./dom.js";
import { clock, gist, headline, size } from "./format.js";
import { button, field, form } from "./forms.js";
import { linksPanel } from "./links.js";
import { disclosure, live, loaded } from "./live.js";
import { markdown } from "./markdown.js";
import { badge, changeFacts, choiceFacts, crumbs, facts, heading, notice, opener, panel, table, toneOf, usageColumns, when } from "./parts.js";
import { questionOf } from "./questions.js";
import { AUTHOR } from "./role.js";
import { downloadButton, fileButton } from "./viewer.js";

/** @import { CardDetail, Graph, Place, Run } from "./types.js" */

const SHOWN_EVENTS = 15;
/** This is kanban.MaxAttachmentBytes, which is checked here too so that a huge file is not read first. */
const MOST_ATTACHMENT_BYTES = 25 << 20;

/** @param {Place} place */
export const cardPage = ({ id, signal }) => live(signal, async () => {
  /** @type {[CardDetail, Graph]} */
  const [card, graph] = await Promise.all([get(path`/v1/cards/${id}`), get(path`/v1/cards/${id}/graph`)]);
  /** @type {Run | undefined} */
  const heldUp = card.status === "running" && card.waiting && card.run_id ? await get(path`/v1/runs/${card.run_id}`) : undefined;
  const prose = (/** @type {string} */ title, /** @type {string | undefined} */ text) => text && panel(title, markdown(text));
  return [
    heading(card.title, cardButtons(card), crumbs("Board", withQuery("#/board", { board: card.board }), card.id, card.status)),
    heldUp?.question ? panel("Its run asks you", questionOf(heldUp)) : notice(toneOf(card.status), card.status === "blocked" ? "Blocked" : "Waiting", card.waiting),
    h("div.split", null,
      h("div.stack", null,
        prose("Task", card.body), prose("Summary", card.summary), card.result !== card.summary && prose("Result", card.result),
        changesPanel(card), attachmentsPanel(card), linksPanel(card, graph), runsPanel(card), commentsPanel(card)),
      h("div.stack", null, panel("Details", cardFacts(card)), eventsPanel(card))),
  ];
});

/** Each run of the card's own task starts where the one before ended, so their changes add up. @param {CardDetail} card */
function changesPanel(card) {
  const [latest, ...earlier] = card.runs.flatMap((run) => (run.run_id && !run.phase ? { ...run, run_id: run.run_id } : [])).reverse();
  return latest && panel(earlier.length ? "Changes of its latest run" : "Changes", h("div.stack", null,
    loaded(`${latest.run_id} ${latest.ended_at}`, () => diffOf(latest.run_id)),
    earlier.map((run) => disclosure(`Before that, in run ${run.number}`, run.run_id, () => diffOf(run.run_id)))),
  h("a", { href: path`#/runs/${latest.run_id}` }, "Its files and checks"));
}

/** @param {CardDetail} card */
function attachmentsPanel(card) {
  const editable = mayChangeCard(card) && card.status !== "archived";
  const rows = card.attachments.map(({ filename: name, size: bytes }) => {
    const url = path`/v1/cards/${card.id}/attachments/${name}`;
    return h("li.row.spread", { "data-key": name },
      h("span.row", null, fileButton(name, url), h("span.faint.small", null, size(bytes))),
      h("span.row", null, downloadButton(name, url), editable && confirmButton("Remove", name, "Later runs no longer get it.", () => send(url, {}, "DELETE"))));
  });
  return (rows.length > 0 || editable) &&
    panel("Attachments", rows.length ? h("ul.items.compact", null, rows) : h("p.faint", null, "It has none."), editable && button("Attach a file", () => attach(card)));
}

/** @param {CardDetail} card */
function attach(card) {
  dialog(`Attach a file to ${quoted(card.title)}`, field("The card's runs and its children get it", "file", { type: "file", required: true }), "Attach", async ({ file }) => {
    if (file.size > MOST_ATTACHMENT_BYTES) throw new Error(`${file.name} is over ${size(MOST_ATTACHMENT_BYTES)}: attach a smaller file`);
    await send(path`/v1/cards/${card.id}/attachments`, { filename: file.name, content_base64: await base64Of(file), author: AUTHOR });
  });
}

/** @param {CardDetail} card */
function runsPanel(card) {
  const runs = card.runs.toReversed();
  if (card.status === "running" && card.run_id) runs.unshift({ number: card.run_count, run_id: card.run_id, outcome: "running", summary: "Watch it" });
  return runs.length > 0 && panel("Runs", table([
    ["Outcome", "", (run) => badge(run.outcome)],
    ["Result", "main", (run) => opener(run.run_id && path`#/runs/${run.run_id}`, run.error ? headline(run.error) : gist(run.summary || `Run ${run.number}`))],
    ...usageColumns,
  ], runs, (run) => `${run.number} ${run.outcome}`));
}

/** @param {CardDetail} card */
function commentsPanel(card) {
  const comments = card.comments.map((comment) =>
    h("li", null, h("p.faint.small", null, h("b", null, comment.author), " ", when(comment.created_at)), h("p.prose", { dir: "auto" }, comment.body)));
  const text = h("textarea", { name: "body", rows: 2, required: true, "aria-label": "Comment", placeholder: "The card's next run sees this" });
  return (comments.length > 0 || mayChangeCard(card)) && panel("Comments", h("div.stack", null,
    comments.length > 0 && h("ol.items", null, comments),
    mayChangeCard(card) && form(card.id, text, "Comment", (values) => send(path`/v1/cards/${card.id}/comments`, { ...values, author: AUTHOR }))));
}

/** @param {CardDetail} card */
const cardFacts = (card) => facts([
  ["Assignee", card.assignee],
  ["Reviewer", card.reviewer],
  ...changeFacts(card),
  ["Priority", card.priority],
  ["Workspace", card.repo ? "a clone of its repository" : `${card.workspace.kind} ${card.workspace.path ?? ""}`],
  ["Made by", card.created_by],
  ["Created", clock(card.created_at)],
  ...choiceFacts({ ...card.job, repo: card.repo }),
]);

/** @param {CardDetail} card */
const eventsPanel = (card) => panel("History", h("ol.items.small", null, card.events.slice(-SHOWN_EVENTS).reverse().map((event) =>
  h("li", null,
    h("p.row.spread", null, event.kind.replace("_", " "), h("span.faint", null, when(event.created_at))),
    event.detail && h("p.faint.clip", null, headline(event.detail))))));
