// A card's parents and children, and the buttons that change them.

import { get, path, send, withQuery } from "./api.js";
import { mayChangeCard, unlink } from "./card-actions.js";
import { confirmButton, dialog, quoted } from "./dialogs.js";
import { h } from "./dom.js";
import { button, field } from "./forms.js";
import { drawGraph } from "./graph.js";
import { dot, panel } from "./parts.js";

/** @import { Card, CardDetail, Graph } from "./types.js" */

const SHOWN_LINKS = 50;

/** @param {CardDetail} card @param {Graph} graph */
export function linksPanel(card, graph) {
  const editable = mayChangeCard(card) && card.status !== "archived";
  /** @param {string} title @param {string[]} ids @param {(other: string) => Promise<unknown>} remove */
  const list = (title, ids, remove) => ids.length > 0 && h("div", { "data-key": title }, h("h3.faint.small", null, title),
    h("ul.links", null, ids.slice(0, SHOWN_LINKS).map((id) => {
      const other = graph.cards.find((each) => each.id === id);
      const warning = "The child no longer waits for the parent, and starts if it waits for nothing else.";
      return h("li.title", { "data-key": id }, dot(other?.status ?? ""), h("a.clip", { href: path`#/board/${id}` }, other?.title ?? id),
        mayChangeCard(card) && confirmButton("Unlink", other?.title ?? id, warning, () => remove(id), "quiet"));
    })),
    ids.length > SHOWN_LINKS && h("p.faint.small", null, `And ${ids.length - SHOWN_LINKS} more.`));
  const isLinked = card.parents.length + card.children.length > 0;
  return (isLinked || editable) && panel("Dependencies", h("div.stack", null,
    isLinked ? drawGraph(graph, card.id) : h("p.faint", null, "It waits for no card, and none waits for it."),
    list("It waits for", card.parents, (parent) => unlink(parent, card.id)),
    list("These wait for it", card.children, (child) => unlink(card.id, child))),
  editable && h("div.row", null, button("Add a parent", () => addLink(card, "parent")), button("Add a child", () => addLink(card, "child"))));
}

/** @param {Card} card @param {"parent" | "child"} role That of the other card. */
async function addLink(card, role) {
  /** @type {Card[][]} */
  const columns = await Promise.all(["triage", "todo", "ready", "running", "review", "blocked", "scheduled"].map((status) =>
    get(withQuery("/v1/cards", { board: card.board, status, limit: 100 }))));
  const others = columns.flat().filter((other) => other.id !== card.id);
  const fields = [
    field(role === "parent" ? "The card that it is to wait for" : "The card that is to wait for it", "other", { required: true, list: "cards", placeholder: "Its id or its title" }),
    h("datalist", { id: "cards" }, others.map((other) => h("option", { value: other.id }, other.title))),
  ];
  dialog(`Add a ${role} to ${quoted(card.title)}`, fields, "Link", (values) => {
    const typed = values.other.trim();
    const named = others.filter((other) => other.title.toLowerCase() === typed.toLowerCase());
    if (named.length > 1) throw new Error(`${named.length} cards have that title: give the id of one`);
    const id = named[0]?.id ?? typed;
    return send(role === "parent" ? path`/v1/cards/${card.id}/parents/${id}` : path`/v1/cards/${id}/parents/${card.id}`, {}, "PUT");
  });
}
