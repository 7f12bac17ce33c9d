// The Kanban board.

import { get, getPage, path, send, withQuery } from "./api.js";
import { AUTHOR, needsPerson, unblockButton } from "./card.js";
import { h } from "./dom.js";
import { number } from "./format.js";
import { action, dialog, field, jobOptions } from "./forms.js";
import { live } from "./live.js";
import { dot, empty, heading, opener, pager, panel, picker, table, when } from "./parts.js";

/** @import { Card, Place } from "./types.js" */

const STATUSES = ["triage", "scheduled", "todo", "ready", "running", "review", "blocked", "done"];
const HIDDEN_IF_EMPTY = ["triage", "scheduled", "review"];
const SHOWN_CARDS = 20;

/** @param {Place} place */
export const boardPage = ({ query, signal }) => live(signal, async () => {
  const board = query.board ?? (await get("/v1/choices")).board;
  if (query.status) return columnPage(board, query);
  /** @type {{name: string, counts: Record<string, number>}[]} */
  const boards = await get("/v1/boards");
  const counts = boards.find(({ name }) => name === board)?.counts ?? {};
  const names = [...new Set([board, ...boards.map(({ name }) => name)])].sort();
  const statuses = STATUSES.filter((status) => counts[status] || !HIDDEN_IF_EMPTY.includes(status));
  const columns = await Promise.all(statuses.map((status) => column(board, status, counts[status] ?? 0)));
  return [
    heading("Board", [
      counts.archived > 0 && h("a", { href: withQuery("#/board", { board, status: "archived" }) }, `${number(counts.archived)} archived`),
      names.length > 1 && picker("Board", board, names, (chosen) => (location.hash = withQuery("#/board", { board: chosen }))),
      action("New card", () => newCard(board)),
    ]),
    statuses.some((status) => counts[status])
      ? h("div.board", null, columns)
      : panel("", empty("No cards", "Make one with New card, or in a terminal:", 'drover kanban create "Plan the importer"')),
  ];
});

/** @param {string} board @param {string} status @param {number} total */
async function column(board, status, total) {
  const cards = total ? await get(withQuery("/v1/cards", { board, status, limit: SHOWN_CARDS })) : [];
  return h("section.column", { "data-key": status },
    h("h2.row", null, dot(status), h("span", null, status), h("span.faint", null, number(total))),
    cards.map(cardFace),
    total > SHOWN_CARDS && h("a", { href: withQuery("#/board", { board, status }) }, `All ${number(total)}`));
}

/** @param {Card} card */
function cardFace(card) {
  const why = card.waiting || card.summary;
  return h("article.card", { "data-key": card.id },
    h("h3", { dir: "auto" }, h("a.opens", { href: path`#/board/${card.id}` }, card.title)),
    why && h(`p.why.small.${card.status === "blocked" ? "toned" : "faint"}`, { "data-tone": "bad" }, why.slice(0, 300)),
    h("div.row.spread", null,
      h("span.faint.small.clip", null, card.assignee, card.priority !== 0 && `, priority ${card.priority}`),
      needsPerson(card) && unblockButton(card)));
}

/** All cards of one status. @param {string} board @param {Record<string, string>} query */
async function columnPage(board, query) {
  const { items, next } = await getPage("/v1/cards", { board, status: query.status, cursor: query.cursor });
  const list = table([
    ["Title", "main", (card) => opener(path`#/board/${card.id}`, card.title, card.waiting || card.summary)],
    ["Assignee", "faint.wide", (card) => card.assignee],
    ["Priority", "number.faint.wide", (card) => card.priority],
    ["Created", "number.faint", (card) => when(card.created_at)],
    ["", "number", (card) => needsPerson(card) && unblockButton(card)],
  ], items);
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
    await jobOptions([field("Priority", "priority", { type: "number" }), field("Parents", "parents", { placeholder: "Their ids" })]),
  ];
  dialog("New card", fields, "Add", ({ parents, ...values }, key) =>
    send("/v1/cards", { ...values, parents: parents?.match(/[^\s,]+/g), board, author: AUTHOR, key }));
}
