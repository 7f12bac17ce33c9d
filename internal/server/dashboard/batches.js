// Batches, with their progress and scores.

import { get, getPage, path, send, withQuery } from "./api.js";
import { comparePage } from "./compare.js";
import { confirmButton, dialog, quoted } from "./dialogs.js";
import { h } from "./dom.js";
import { clock, cost, count, number, percent, tokens } from "./format.js";
import { button, select } from "./forms.js";
import { live, loaded } from "./live.js";
import { badge, crumbs, empty, facts, goTo, heading, meter, notice, opener, pager, panel, table, tile, usageColumns, usageFacts, when } from "./parts.js";
import { mayChange } from "./role.js";
import { trialsPanel } from "./trials.js";

/** @import { Batch, Place, Run, ScoreGroup } from "./types.js" */

const HEADLINE_KS = ["1", "2", "3", "5", "10", "100"];

/** @param {Batch} b */
const progress = (b) => meter(b.planned, [["passed", b.passed], ["failed", b.failed], ["unscored", b.unscored], ["error", b.errors]]);

/** @param {Batch} b */
export const batchScore = (b, k = "1") => (k in b.pass_at_k ? percent(b.pass_at_k[k]) : "–");

/** @param {Place} place */
export const batchesPage = ({ query, signal }) => live(signal, async () => {
  /** @type {{items: Batch[], next: string}} */
  const { items, next } = await getPage("/v1/batches", { cursor: query.cursor });
  const list = table([
    ["State", "wide", (b) => badge(b.state)],
    ["Name", "main", (b) => opener(path`#/batches/${b.id}`, b.name, b.models.join(", ") || b.agent)],
    ["Trials", "faint.small", (b) => [`${number(b.trials)} of ${number(b.planned)}`, progress(b)]],
    ["pass@1", "number", (b) => batchScore(b)],
    ...usageColumns,
    ["Created", "number.faint.wide", (b) => when(b.created_at)],
  ], items, (b) => b.id);
  return [
    heading("Batches"),
    panel("", items.length ? list : empty("No batches", "A batch starts in a terminal, next to its dataset:", "drover batch run tasks.jsonl --out scores")),
    pager("#/batches", query, next),
  ];
});

/** @param {Place} place */
export const batchPage = (place) => (place.query.with ? comparePage(place) : live(place.signal, () => drawBatch(place)));

/** @param {Place} place */
async function drawBatch({ id, query }) {
  /** @type {Batch} */
  const b = await get(path`/v1/batches/${id}`);
  const own = { source: "batch", source_id: id };
  // A batch whose command has gone may have left trials with the fleet.
  /** @type {Promise<Run[][]>} */
  const left = Promise.all((b.state === "stopped" ? ["queued", "running"] : []).map((state) => get(withQuery("/v1/runs", { ...own, state, limit: 1 }))));
  const [trials, open] = await Promise.all([trialsPanel(b, query), left]);
  const cancel = mayChange(b, null) && (b.state === "running" || open.flat().length > 0) &&
    confirmButton("Cancel batch", b.name, "Its open trials end. The results so far stay, and the same command resumes it.", () => send(path`/v1/batches/${id}/cancel`));
  return [
    heading(b.name, [h("a", { href: withQuery("#/runs", own) }, "Its runs"), button("Compare", () => chooseOther(b)), cancel], crumbs("Batches", "#/batches", b.id, b.state)),
    notice("bad", "Stopped", b.error),
    h("div.tiles", null,
      tile("Trials", number(b.trials), [`of ${number(b.planned)}`, progress(b)]),
      tile("pass@1", batchScore(b), interval(b, "1")),
      tile("Passed", number(b.passed), `${number(b.failed)} failed, ${count(b.errors, "error")}`),
      tile("Cost", cost(b.usage), b.usage.model_calls > 0 && `${tokens(b.usage)} tokens`)),
    trials,
    h("div.split", null, panel("Scores by field", scoresOf(b)), panel("Details", batchFacts(b))),
  ];
}

/** They take a pass over all trials, so a batch under way has them read again only at each tenth. @param {Batch} b */
const scoresOf = (b) => loaded(`${b.state} ${b.state === "running" ? Math.ceil((10 * b.trials) / b.planned) : b.trials}`, async () => {
  /** @type {Record<string, ScoreGroup[]>} */
  const fields = await get(path`/v1/batches/${b.id}/scores`);
  const tables = Object.entries(fields).map(([name, groups]) => table([
    [name, "main", (group) => h("span.clip", null, group.value || "(none)")],
    ["Rows", "number.faint", (group) => number(group.rows)],
    ["Score", "number", (group) => [percent(group.mean_score), h("span.faint.wide", null, ` ± ${(100 * group.mean_score_stderr).toFixed(1)}`)]],
    ["Passed", "faint.small", (group) => [`${number(group.passed)} of ${number(group.trials)}`, meter(group.trials, [["passed", group.passed]])]],
  ], groups, (group) => group.value));
  return tables.length ? tables : h("p.faint", null, "No field of the rows sorts them into a few groups.");
});

/** Offers the batches of the same dataset first. @param {Batch} b */
async function chooseOther(b) {
  /** @type {Batch[]} */
  const others = (await get("/v1/batches?limit=200")).filter((/** @type {Batch} */ other) => other.id !== b.id);
  if (others.length === 0) throw new Error("there is no other batch to compare it with");
  const isAlike = (/** @type {Batch} */ other) => Number(other.dataset_sha256 === b.dataset_sha256);
  others.sort((x, y) => isAlike(y) - isAlike(x));
  const choice = select("With", "other", others.map((other) => [other.id, `${other.name}: ${batchScore(other)}, ${clock(other.created_at)}`]));
  dialog(`Compare ${quoted(b.name)}`, choice, "Compare", async ({ other }) => goTo(withQuery(path`#/batches/${b.id}`, { with: other })));
}

/** @param {Batch} b @param {string} k */
const interval = (b, k) => k in b.pass_at_k && `95%: ${b.pass_at_k_interval[k].map(percent).join(" to ")}`;

/** @param {Batch} b */
const batchFacts = (b) => facts([
  ["Dataset", b.dataset],
  ["Agent", b.agent],
  ["Model", b.models.join(", ")],
  ["Created", clock(b.created_at)],
  ["Created by", b.created_by],
  ["Unreadable", b.unreadable],
  ...Object.keys(b.pass_at_k).filter((k, i, all) => HEADLINE_KS.includes(k) || i === all.length - 1)
    .map((k) => /** @type {[string, string]} */ ([`pass@${k}`, `${batchScore(b, k)} (${interval(b, k)})`])),
  ...usageFacts(b.usage),
]);
