// Draws which cards wait for which: each stands to the right of its parents.

import { path } from "./api.js";
import { h } from "./dom.js";
import { dot } from "./parts.js";

/** @import { Graph, GraphCard } from "./types.js" */
/** @typedef {{column: number, row: number}} Cell */

/** These are in pixels. */
const [WIDTH, HEIGHT, GAP_X, GAP_Y] = [176, 52, 44, 12];

/** Returns the sets of cards that are linked with each other. @param {GraphCard[]} cards */
function families(cards) {
  /** @type {GraphCard[][]} */
  let found = [];
  for (const card of cards) {
    const isLinked = (/** @type {GraphCard[]} */ family) => family.some((other) => other.parents.includes(card.id) || card.parents.includes(other.id));
    found = [...found.filter((family) => !isLinked(family)), [...found.filter(isLinked).flat(), card]];
  }
  return found;
}

/** Gives each family rows of its own, and puts a card level with its first parent where there is room. @param {GraphCard[]} cards */
function layOut(cards) {
  const byID = new Map(cards.map((card) => [card.id, card]));
  /** @type {Map<string, Cell>} */
  const cells = new Map();
  let top = 0;
  for (const family of families(cards)) {
    /** @type {number[]} */
    const nextRow = [];
    /** The board refuses cycles, so this ends. @param {GraphCard} card @returns {Cell} */
    const place = (card) => {
      const known = cells.get(card.id);
      if (known) return known;
      const parents = card.parents.flatMap((id) => byID.get(id) ?? []).map(place);
      const column = Math.max(-1, ...parents.map((parent) => parent.column)) + 1;
      // A link that skips a column takes up its row there, or it would pass behind a card.
      for (const parent of parents) {
        for (let between = parent.column + 1; between < column; between++) nextRow[between] = Math.max(nextRow[between] ?? top, parent.row + 1);
      }
      const cell = { column, row: Math.max(nextRow[column] ?? top, parents.length ? Math.min(...parents.map((parent) => parent.row)) : top) };
      nextRow[column] = cell.row + 1;
      cells.set(card.id, cell);
      return cell;
    };
    family.forEach(place);
    top = Math.max(...nextRow.filter(Boolean));
  }
  return cells;
}

/** @param {Cell} cell */
const corner = ({ column, row }) => [column * (WIDTH + GAP_X), row * (HEIGHT + GAP_Y)];

/** A line with an arrow's head. It bends only in the last gap. @param {Cell} from @param {Cell} to */
function arrow(from, to) {
  const [[fromX, fromY], [x, toY]] = [corner(from), corner(to)];
  const [start, y, bend] = [fromY + HEIGHT / 2, toY + HEIGHT / 2, x - GAP_X / 2];
  return h("path", { d: `M${fromX + WIDTH} ${start}H${x - GAP_X}C${bend} ${start} ${bend} ${y} ${x - 2} ${y}m-5 -4l5 4l-5 4` });
}

/** @param {Graph} graph @param {string} [current] The id of the card whose page this is. */
export function drawGraph({ cards, more }, current) {
  const cells = layOut(cards);
  const cellOf = (/** @type {string} */ id) => /** @type {Cell} */ (cells.get(id));
  const corners = [...cells.values()].map(corner);
  const [width, height] = [Math.max(...corners.map(([x]) => x)) + WIDTH, Math.max(...corners.map(([, y]) => y)) + HEIGHT];
  const nodes = cards.map((card) => {
    const [x, y] = corner(cellOf(card.id));
    const parents = cards.filter((other) => card.parents.includes(other.id)).map((parent) => parent.title);
    const style = { left: `${x}px`, top: `${y}px`, width: `${WIDTH}px`, height: `${HEIGHT}px` };
    return h("a.node", { href: path`#/board/${card.id}`, "data-key": card.id, "aria-current": card.id === current && "true", title: card.title, style },
      h("span.clip", null, card.title),
      h("span.faint.small", null, dot(card.status), ` ${card.status}`, parents.length > 0 && h("span.unseen", null, `, after ${parents.join(" and ")}`)));
  });
  const arrows = cards.flatMap((card) => card.parents.filter((id) => cells.has(id)).map((id) => arrow(cellOf(id), cellOf(card.id))));
  return [
    h("div.graph", null, h("div", { style: { width: `${width}px`, height: `${height}px` } }, h("svg", { width, height, "aria-hidden": "true" }, arrows), nodes)),
    more && h("p.faint.small", null, `Only ${cards.length} cards are drawn. Each card's page has those around it.`),
  ];
}
