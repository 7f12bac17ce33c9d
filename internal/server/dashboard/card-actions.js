// What a person can do to a card.

import { get, path, send } from "./api.js";
import { dialog, quoted } from "./dialogs.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { button, checkbox, field } from "./forms.js";
import { notice } from "./parts.js";
import { AUTHOR, mayChange } from "./role.js";

/** @import { Child } from "./dom.js" */
/** @import { Look } from "./forms.js" */
/** @import { Card, CardDetail, Graph } from "./types.js" */

/** @param {Card} card */
export const mayChangeCard = (card) => mayChange(card.job, card.assignee);

/** @param {Card} card */
const isInReview = (card) => card.phase === "review" && ["review", "running", "blocked"].includes(card.status);

/**
 * A button whose dialog makes one of the card's moves.
 * @param {Card} card @param {string} label @param {string} move @param {Child} fields @param {object} [more] @param {Look} [look]
 */
const moveButton = (card, label, move, fields, more = {}, look = "") => button(label, () =>
  dialog(`${label}: ${quoted(card.title)}`, fields, label, (values) => send(path`/v1/cards/${card.id}/${move}`, { ...values, ...more })), look);

/** The buttons of a card that waits for a person. Each says which run it has seen, so the server refuses it after another. @param {Card} card */
export function decisionButtons(card) {
  if (!mayChangeCard(card)) return null;
  const seen = { run_count: card.run_count };
  const answer = [notice("warn", "Held because", card.waiting), field("Your answer, if it needs one", "comment", { rows: 3 })];
  const approval = h("p", null, card.merge ? "Its commits land on the repository's ref, and then it is done." : "It is done, and the cards that wait for it start.");
  return [
    ["triage", "scheduled", "blocked"].includes(card.status) && moveButton(card, "Unblock", "unblock", answer, { ...seen, author: AUTHOR }, "primary"),
    isInReview(card) && moveButton(card, "Approve", "complete", approval, seen, card.status === "blocked" ? "" : "primary"),
    (isInReview(card) || (card.phase === "land" && card.status === "blocked")) &&
      moveButton(card, "Send back", "request-changes", field("What must change?", "reason", { rows: 3, required: true })),
  ];
}

/** @param {CardDetail} card */
export function cardButtons(card) {
  const summary = field("A summary, for the cards that wait for it", "summary", { rows: 3 });
  return mayChangeCard(card) && [
    decisionButtons(card),
    ["ready", "running", "blocked", "triage"].includes(card.status) && !["land", "review"].includes(card.phase ?? "") &&
      moveButton(card, "Complete", "complete", summary, { run_count: card.run_count }),
    ["ready", "running", "review"].includes(card.status) && moveButton(card, "Block", "block", field("Why?", "reason", { rows: 3 })),
    card.status === "done" && moveButton(card, "Reopen", "reopen", field("What is left to do?", "reason", { rows: 3 })),
    card.status !== "archived" && button("Archive", () => archive(card), "danger"),
  ];
}

/** @param {string} parent @param {string} child */
export const unlink = (parent, child) => send(path`/v1/cards/${child}/parents/${parent}`, {}, "DELETE");

/** @param {CardDetail} card */
async function archive(card) {
  /** @type {Graph} */
  const { cards } = await get(path`/v1/cards/${card.id}/graph`);
  // A child that the graph leaves out may wait too.
  const isOver = (/** @type {string} */ id) => ["done", "archived"].includes(cards.find((each) => each.id === id)?.status ?? "");
  const stranded = card.status === "done" ? [] : card.children.filter((id) => !isOver(id));
  const titles = cards.filter((each) => stranded.includes(each.id)).slice(0, 5).map((each) => quoted(each.title));
  const fields = [
    h("p", null, "The card leaves the board for good, and its run is cancelled."),
    stranded.length > 0 && [
      notice("warn", `${count(stranded.length, "card")} would never start`, `${titles.join(", ")}${titles.length < stranded.length ? " and others" : ""}: a card waits until its parents are done.`),
      checkbox("Unlink them, so that they go on without it", "unlink"),
    ],
  ];
  dialog(`Archive: ${quoted(card.title)}?`, fields, "Archive", async (values) => {
    await send(path`/v1/cards/${card.id}/archive`);
    for (const child of values.unlink ? stranded : []) await unlink(card.id, child);
  });
}
