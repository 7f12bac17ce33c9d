// The Kanban board.

import { get, getPage, path, send, withQuery } from "./api.js";
import { decisionButtons } from "./card-actions.js";
import { dialog } from "./dialogs.js";
import { h } from "./dom.js";
import { gist, number } from "./format.js";
import { button, field } from "./forms.js";
import { drawGraph } from "./graph.js";
import { live } from "./live.js";
import { jobOptions } from "./options.js";
import { dot, empty, goTo, heading, opener, pager, panel, picker, table, tabs, when } from "./parts.js";
import { AUTHOR, mayStart } from "./role.js";

/** @import { Card, Graph, Place } from "./types.js" */

const STATUSES = ["triage", "scheduled", "todo", "ready", "running", "review", "blocked", "done"];
const HIDDEN_IF_EMPTY = ["triage", "scheduled", "review"];
const SHOWN_CARDS = 12;

/** @param {Place} place */
export const boardPage = ({ query, signal }) => live(signal, async () => {
  /** @type {[string, {name: string, counts: Record<string, number>}[]]} */
  const [board, boards] = await Promise.all([query.board ?? get("/v1/choices").then((choices) => choices.board), get("/v1/boards")]);
  if (query.status) return columnPage(board, query);
  const counts = boards.find(({ name }) => name === board)?.counts ?? {};
  const names = [...new Set([board, ...boards.map(({ name }) => name)])].sort();
  const { view = "" } = query;
  const views = [["", "Columns"], ["graph", "Dependencies"]].map(([each, text]) => ({ href: withQuery("#/board", { board, view: each }), text, current: each === view }));
  return [
    heading("Board", [
      counts.archived > 0 && h("a", { href: withQuery("#/board", { board, status: "archived" }) }, `${number(counts.archived)} archived`),
      tabs("Views", views),
      names.length > 1 && picker("Board", board, names, (chosen) => goTo(withQuery("#/board", { board: chosen, view }))),
      mayStart() && button("New card", () => newCard(board)),
    ]),
    await (view ? dependencies(board) : columns(board, counts)),
  ];
});

/** @param {string} board */
async function dependencies(board) {
  /** @type {Graph} */
  const graph = await get(path`/v1/boards/${board}/graph`);
  return panel("", graph.cards.length ? h("div.stack", null, drawGraph(graph)) : empty("No card waits for another", "A card's page has its links, and adds new ones."));
}

/** @param {string} board @param {Record<string, number>} counts */
async function columns(board, counts) {
  const statuses = STATUSES.filter((status) => counts[status] || !HIDDEN_IF_EMPTY.includes(status));
  if (statuses.some((status) => counts[status])) return h("div.board", null, await Promise.all(statuses.map((status) => column(board, status, counts[status] ?? 0))));
  return panel("", mayStart() ? empty("No cards", "Make one with New card, or in a terminal:", 'drover kanban create "Plan the importer"') : empty("No cards"));
}

/** @param {string} board @param {string} status @param {number} total */
async function column(board, status, total) {
  /** @type {Card[]} */
  const cards = total ? await get(withQuery("/v1/cards", { board, status, limit: SHOWN_CARDS })) : [];
  return h("section.column", { "data-key": status },
    h("h2.row", null, dot(status), h("span", null, status), h("span.faint", null, number(total))),
    cards.map(cardFace),
    total > SHOWN_CARDS && h("a", { href: withQuery("#/board", { board, status }) }, `All ${number(total)}`));
}

/** @param {Card} card */
function cardFace(card) {
  const why = (card.status !== "review" && card.waiting) || gist(card.summary, 300);
  return h("article.card", { "data-key": card.id },
    h("h3", { dir: "auto" }, h("a.opens", { href: path`#/board/${card.id}` }, card.title)),
    why && h(`p.why.small.${card.status === "blocked" ? "toned" : "faint"}`, { "data-tone": "bad" }, why.slice(0, 300)),
    h("span.faint.small.clip", null, card.assignee, card.priority !== 0 && `, priority ${card.priority}`),
    card.status !== "running" && h("div.row", null, decisionButtons(card)));
}

/** All cards of one status. @param {string} board @param {Record<string, string>} query */
async function columnPage(board, query) {
  /** @type {{items: Card[], next: string}} */
  const { items, next } = await getPage("/v1/cards", { board, status: query.status, cursor: query.cursor });
  const list = table([
    ["Title", "main", (card) => opener(path`#/board/${card.id}`, card.title, card.waiting || gist(card.summary))],
    ["Assignee", "faint.wide", (card) => card.assignee],
    ["Priority", "number.faint.wide", (card) => card.priority],
    ["Created", "number.faint", (card) => when(card.created_at)],
    ["", "number", decisionButtons],
  ], items, (card) => card.id);
  return [
    heading(`Cards: ${query.status}`, null, h("a", { href: withQuery("#/board", { board }) }, "Board")),
    panel("", items.length ? list : empty("No such cards")),
    pager("#/board", query, next),
  ];
}

/** @param {string} board */
async function newCard(board) {
  const fields = [
    field("Title", "title", { required: true }),
    field("What should the agent do?", "body", { rows: 5 }),
    await jobOptions([
      field("Priority", "priority", { type: "number" }),
      field("Parents", "parents", { placeholder: "Their ids" }),
      field("Reviewer", "reviewer", { placeholder: "A profile" }),
    ]),
  ];
  dialog(`New card on ${board}`, fields, "Add", ({ parents, ...values }, key) =>
    send("/v1/cards", { ...values, parents: parents?.match(/[^\s,]+/g) ?? undefined, board, author: AUTHOR, key }));
}
