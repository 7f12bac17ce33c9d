// One card, with its comments and history.

import { get, path, send, withQuery } from "./api.js";
import { h } from "./dom.js";
import { clock, count, headline } from "./format.js";
import { action, dialog, field, form, confirmButton } from "./forms.js";
import { live } from "./live.js";
import { badge, choiceFacts, crumbs, facts, heading, notice, opener, panel, table, textPanel, toneOf, usageColumns, when } from "./parts.js";

/** @import { Card, CardDetail, Place } from "./types.js" */

/** Signs what the dashboard adds to a board. */
export const AUTHOR = "dashboard";
const SHOWN_EVENTS = 15;

/** @param {Card} card */
export const needsPerson = (card) => ["triage", "scheduled", "blocked"].includes(card.status);

/** @param {Card} card @param {string} verb @returns {(body: object) => Promise<unknown>} */
const change = (card, verb) => (body) => send(path`/v1/cards/${card.id}/${verb}`, body);

/** @param {Card} card @param {"" | "primary"} [look] */
export function unblockButton(card, look = "") {
  const fields = () => [
    h("p", null, card.title),
    notice("warn", "Held because", card.waiting),
    field("Your answer, if it needs one", "comment", { rows: 3 }),
  ];
  return action("Unblock", () => dialog("Unblock the card", fields(), "Unblock", (values) => change(card, "unblock")({ ...values, author: AUTHOR })), look);
}

/** @param {Place} place */
export const cardPage = ({ id, signal }) => live(signal, async () => {
  /** @type {CardDetail} */
  const card = await get(path`/v1/cards/${id}`);
  return [
    heading(card.title, actions(card), crumbs("Board", withQuery("#/board", { board: card.board }), card.id, card.status)),
    notice(toneOf(card.status), card.status === "blocked" ? "Blocked" : "Waiting", card.waiting),
    h("div.split", null,
      h("div.stack", null,
        textPanel("Task", card.body), textPanel("Summary", card.summary), card.result !== card.summary && textPanel("Result", card.result),
        runsPanel(card), commentsPanel(card)),
      h("div.stack", null, panel("Details", cardFacts(card)), eventsPanel(card))),
  ];
});

/** @param {Card} card */
function actions(card) {
  const asking = (/** @type {string} */ verb, /** @type {string} */ label, /** @type {string} */ name) =>
    action(verb, () => dialog(`${verb} the card`, field(label, name, { rows: 3 }), verb, change(card, verb.toLowerCase())));
  return [
    needsPerson(card) && unblockButton(card, "primary"),
    ["ready", "running", "review"].includes(card.status) && asking("Block", "Why?", "reason"),
    card.status === "review" && action("Request changes", () =>
      dialog("Send the card back", field("What must change?", "reason", { rows: 3, required: true }), "Send back", change(card, "request-changes"))),
    ["ready", "running", "review", "blocked", "triage"].includes(card.status) && card.phase !== "land" && asking("Complete", "A summary, for the cards that wait for it", "summary"),
    card.status !== "archived" && confirmButton("Archive", "The card leaves the board for good, and its run is cancelled.", change(card, "archive")),
  ];
}

/** @param {CardDetail} card */
function runsPanel(card) {
  const runs = card.runs.toReversed();
  if (card.status === "running" && card.run_id) runs.unshift({ number: card.run_count, run_id: card.run_id, outcome: "running", summary: "Watch it" });
  return runs.length > 0 && panel("Runs", table([
    ["Outcome", "", (run) => badge(run.outcome)],
    ["Result", "main", (run) => opener(run.run_id && path`#/runs/${run.run_id}`, headline(run.error || run.summary || `Run ${run.number}`))],
    ...usageColumns,
  ], runs, (run) => `${run.number} ${run.outcome}`));
}

/** @param {CardDetail} card */
function commentsPanel(card) {
  const comments = card.comments.map((comment) =>
    h("li", null, h("p.faint.small", null, h("b", null, comment.author), " ", when(comment.created_at)), h("p.prose", { dir: "auto" }, comment.body)));
  const text = h("textarea", { name: "body", rows: 2, required: true, "aria-label": "Comment", placeholder: "The card's next run sees this" });
  return panel("Comments", h("div.stack", null,
    comments.length > 0 && h("ol.items", null, comments),
    form(text, "Comment", (values) => change(card, "comments")({ ...values, author: AUTHOR }))));
}

/** @param {CardDetail} card */
function cardFacts(card) {
  const links = (/** @type {string[]} */ ids) => ids.map((id) => [h("a", { href: path`#/board/${id}` }, id), " "]);
  return facts([
    ["Assignee", card.assignee],
    ["Reviewer", card.reviewer],
    ["Branch", card.branch],
    ["Commit", card.commit],
    ["Pull request", card.pull_request],
    ["Priority", card.priority],
    ["Parents", links(card.parents)],
    ["Children", links(card.children)],
    ["Workspace", `${card.workspace.kind} ${card.workspace.path ?? ""}`],
    ["Files", card.attachments.map((file) => h("p", null, `${file.filename} (${count(file.size, "byte")})`))],
    ["Made by", card.created_by],
    ["Created", clock(card.created_at)],
    ...choiceFacts(card.job ?? {}),
  ]);
}

/** @param {CardDetail} card */
const eventsPanel = (card) => panel("History", h("ol.items.small", null, card.events.slice(-SHOWN_EVENTS).reverse().map((event) =>
  h("li", null,
    h("p.row.spread", null, event.kind.replace("_", " "), h("span.faint", null, when(event.created_at))),
    event.detail && h("p.faint.clip", null, headline(event.detail))))));
