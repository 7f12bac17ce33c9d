// Two batches side by side, with the rows that changed.

import { get, path, withQuery } from "./api.js";
import { overlay } from "./dialogs.js";
import { h } from "./dom.js";
import { cost, count, headline, number, percent } from "./format.js";
import { live, loaded } from "./live.js";
import { badge, empty, heading, pager, panel, table, tile } from "./parts.js";
import { answerOf, reasonOf, trialDetails } from "./trials.js";

/** @import { Batch, Comparison, Place, Trial } from "./types.js" */

/** @param {Place} place */
export const comparePage = ({ id, query, signal }) => live(signal, async () => {
  /** @type {Batch[]} */
  const [a, b] = await Promise.all([id, query.with].map((each) => get(path`/v1/batches/${each}`)));
  const link = (/** @type {Batch} */ batch) => h("a", { href: path`#/batches/${batch.id}` }, batch.name);
  const swap = h("a.button", { href: withQuery(path`#/batches/${b.id}`, { with: a.id }) }, "Swap");
  return [
    heading(`${a.name} and ${b.name}`, swap, [h("a", { href: "#/batches" }, "Batches"), h("span", null, "/"), link(a), h("span", null, "/"), link(b)]),
    a.dataset_sha256 !== b.dataset_sha256 && h("p.notice", { "data-tone": "warn" }, "Their datasets differ, so rows with the same id may not be the same task."),
    loaded(`${a.trials} ${b.trials}`, () => comparison(a, b, query)),
  ];
}, 10_000);

/** @param {Batch} a @param {Batch} b @param {Record<string, string>} query */
async function comparison(a, b, query) {
  const after = Number(query.cursor) || 0;
  /** @type {Comparison} */
  const c = await get(withQuery(path`/v1/batches/${a.id}/compare`, { with: b.id, after }));
  const about = (/** @type {Batch} */ batch) => ["pass@1", batch.models.join(", ") || batch.agent, batch.usage.cost_usd && cost(batch.usage)].filter(Boolean).join(" · ");
  const points = `${c.difference < 0 ? "−" : "+"}${Math.abs(100 * c.difference).toFixed(1)}`;
  const shown = after + c.changes.length;
  return [
    h("div.tiles", null,
      tile(a.name, percent(c.a), about(a)),
      tile(b.name, percent(c.b), about(b)),
      tile("Difference", points, `points, ± ${(100 * c.difference_stderr).toFixed(1)}; ${c.p_value < 0.001 ? "p < 0.001" : `p = ${c.p_value.toFixed(3)}`}`),
      tile("Changed", number(c.broke.length + c.mended.length), `${c.broke.length} broke, ${c.mended.length} fixed`)),
    panel("Rows that changed", c.changes.length ? changesTable(c, a, b) : empty("No row changed"),
      h("span.faint.small", null, `Of ${count(c.rows, "row")} that both scored${c.unpaired ? `; ${number(c.unpaired)} that only one did are left out` : ""}`)),
    pager(path`#/batches/${a.id}`, query, shown < c.broke.length + c.mended.length ? String(shown) : ""),
  ];
}

/** @param {Comparison} c @param {Batch} a @param {Batch} b */
function changesTable({ changes }, a, b) {
  const side = (/** @type {Trial} */ trial) => [badge(trial.status), h("span.clamp", null, (trial.check ? reasonOf(trial) : answerOf(trial)).slice(0, 300))];
  const half = (/** @type {Batch} */ batch, /** @type {Trial} */ trial) => h("div.stack", null, h("h3", null, batch.name), trialDetails(trial));
  const open = (/** @type {{a: Trial, b: Trial}} */ change) => overlay(`Row ${change.a.id}`, h("div.halves", null, half(a, change.a), half(b, change.b)));
  return table([
    ["Change", "", (change) => badge(change.b.status === "passed" ? "fixed" : "broke")],
    ["Row", "", (change) => h("button.link.opens", { type: "button", onclick: () => open(change) }, headline(change.a.id, 24))],
    ["Prompt", "text.long", (change) => h("span.clamp", null, change.a.prompt?.slice(0, 300))],
    ["Target", "text.wide", (change) => h("span.clamp", null, change.a.target?.join(" or ") ?? "–")],
    [headline(a.name, 24), "text.wide", (change) => side(change.a)],
    [headline(b.name, 24), "text.wide", (change) => side(change.b)],
  ], changes, (change) => change.a.id);
}
