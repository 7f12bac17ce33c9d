// The home page: what waits for a person, what failed, what finished, and what it cost.

import { get, path, withQuery } from "./api.js";
import { batchScore } from "./batches.js";
import { decisionButtons } from "./card-actions.js";
import { chart, runsChart } from "./chart.js";
import { h } from "./dom.js";
import { failuresPanel } from "./failures.js";
import { compact, count, dollars, gist, number, percent, relative, sentence, sum } from "./format.js";
import { disclosure, live } from "./live.js";
import { badge, empty, folded, heading, opener, panel, table, tabs, tile, when } from "./parts.js";
import { questionOf } from "./questions.js";
import { SOURCES, titleOf } from "./runs.js";

/** @import { Batch, Card, Inbox, Place, Review, Run, Wait } from "./types.js" */

const WINDOWS = new Map([["12h", "12 hours"], ["24h", "24 hours"], ["3d", "3 days"], ["7d", "7 days"]]);
const SHOWN_WAITING = 6;
const SHOWN_FINISHED = 8;

/** @type {Record<string, string>} */
const WAITS = {
  budget: "A budget is spent", model: "A model is down", fit_worker: "No worker is fit", newer_worker: "No worker is new enough",
  any_worker: "No worker serves the queue", free_slot: "Waiting for a free slot", other: "Waiting",
};

/** @param {Place} place */
export const reviewPage = ({ query, signal }) => live(signal, async () => {
  const since = WINDOWS.has(query.since) ? query.since : "24h";
  /** @type {[Review, Inbox, Run[], Batch[]]} */
  const [review, inbox, finished, batches] = await Promise.all([
    get(withQuery("/v1/review", { since })), get("/v1/inbox"), finishedRuns(since), get("/v1/batches?limit=3"),
  ]);
  const windows = [...WINDOWS].map(([each, text]) => ({ href: withQuery("#/", { since: each }), text, current: each === since }));
  return [
    heading("Review", tabs("How far back", windows)),
    tiles(review, inbox, since),
    h("div.split", null,
      h("div.stack", null,
        waitingPanel(inbox, query), await failuresPanel(review.failures, since),
        finishedPanel(finished, batches.filter((batch) => batch.state === "running" || Date.parse(batch.created_at) >= Date.parse(review.since)), since)),
      h("div.stack", null, parkedPanel(review.waits), panel("Runs", runsChart(review.periods)), spendPanel(review))),
  ];
}, 3000);

/** Leaves out batches' trials, which would crowd out all else. @param {string} since @returns {Promise<Run[]>} */
async function finishedRuns(since) {
  /** @returns {Promise<Run[]>} */
  const from = (source = "") => get(withQuery("/v1/runs", { state: "succeeded", since, source, limit: SHOWN_FINISHED }));
  const latest = await from();
  if (!latest.some((run) => run.source === "batch")) return latest;
  const others = await Promise.all(SOURCES.filter((source) => source !== "batch").map(from));
  return others.flat().sort((a, b) => Date.parse(b.created_at) - Date.parse(a.created_at)).slice(0, SHOWN_FINISHED);
}

/** @param {Review} review @param {Inbox} inbox @param {string} since */
function tiles({ periods }, inbox, since) {
  const [succeeded, failed] = ["succeeded", "failed"].map((state) => sum(periods.map((period) => period.runs[state])));
  const [cost, tokens] = [sum(periods.map((period) => period.cost_usd)), sum(periods.map((period) => period.tokens))];
  const runs = (/** @type {string} */ state) => withQuery("#/runs", { state, since });
  return h("div.tiles", null,
    tile("Waiting for you", number(inbox.runs.length + inbox.cards.length), `${count(inbox.runs.length, "run")}, ${count(inbox.cards.length, "card")}`),
    tile("Failed", number(failed), failed ? `${percent(failed / (failed + succeeded))} of those that ended` : "runs", runs("failed")),
    tile("Succeeded", number(succeeded), succeeded === 1 ? "run" : "runs", runs("succeeded")),
    tile("Cost", tokens > 0 && cost === 0 ? "unknown" : dollars(cost), `${compact(tokens)} tokens`));
}

/** @param {Inbox} inbox @param {Record<string, string>} query */
function waitingPanel({ runs, cards }, query) {
  const all = [...runs, ...cards];
  if (all.length === 0) return panel("Waiting for you", h("p.faint", null, "Nothing waits for an answer."));
  const shown = query.waiting ? all : all.slice(0, SHOWN_WAITING);
  return panel("Waiting for you", h("ul.entries", null, shown.map((item) => ("job" in item && "state" in item ? askingRun(item) : waitingCard(item)))),
    shown.length < all.length && h("a", { href: withQuery("#/", { ...query, waiting: "all" }) }, `All ${number(all.length)}`));
}

/** @param {Run} run */
const askingRun = (run) => h("li", { "data-key": run.id },
  h("p.title", null, badge(run.question?.kind === "approval" ? "approval" : "question"), h("a.clip", { href: path`#/runs/${run.id}` }, titleOf(run)),
    h("span.faint.small", null, when(run.waiting_since ?? null))),
  questionOf(run));

/** @param {Card} card */
const waitingCard = (card) => h("li", { "data-key": `${card.id} ${card.run_count}` },
  h("p.title", null, badge(card.status), h("a.clip", { href: path`#/board/${card.id}` }, card.title), h("span.faint.small", null, `card on ${card.board}`)),
  folded("p.prose", card.status === "review" ? gist(card.summary, 400) : (card.waiting ?? ""), "start", 4),
  h("div.row", null, decisionButtons(card), card.phase === "review" && h("a.button", { href: path`#/board/${card.id}` }, "See the changes")));

/** @param {Run[]} runs @param {Batch[]} batches @param {string} since */
function finishedPanel(runs, batches, since) {
  /** @typedef {{href: string, title: string, note: string, kind: string, at: string | null}} Row */
  /** @type {Row[]} */
  const rows = [
    ...batches.map((b) => ({
      href: path`#/batches/${b.id}`, title: b.name, kind: "batch", at: b.created_at,
      note: `${b.state === "finished" ? "" : `${b.state}, `}pass@1 ${batchScore(b)} on ${count(b.trials, "trial")}`,
    })),
    ...runs.map((run) => ({
      href: path`#/runs/${run.id}`, title: titleOf(run), kind: run.pull_request ? "pull request" : run.source, at: run.finished_at,
      note: gist(run.output),
    })),
  ];
  const list = table([
    ["Work", "main", (row) => opener(row.href, row.title, row.note)],
    ["Kind", "faint.wide", (row) => row.kind],
    ["When", "number.faint", (row) => when(row.at)],
  ], rows, (row) => row.href);
  return panel("Finished", rows.length ? list : empty("Nothing has finished in this time"),
    runs.length > 0 && h("a", { href: withQuery("#/runs", { state: "succeeded", since }) }, "All that succeeded"));
}

/** @param {Wait[]} waits */
function parkedPanel(waits) {
  const items = waits.filter((wait) => wait.for !== "person").map((wait) => h("li", { "data-key": wait.for },
    h("p.row.spread", null, h("b", null, WAITS[wait.for] ?? wait.for), h("a", { href: "#/runs?state=queued" }, count(wait.runs, "run"))),
    wait.reason && h("p.small.prose", null, sentence(wait.reason)),
    h("a.small", { href: path`#/runs/${wait.run_id}` }, `The first began to wait ${relative(wait.since)}`)));
  return panel("Parked", items.length ? h("ul.items", null, items) : h("p.faint", null, "No run is held up."));
}

/** Draws tokens if no model that was called has a price. @param {Review} review */
function spendPanel({ periods, since }) {
  const inDollars = periods.some((period) => period.cost_usd > 0) || periods.every((period) => period.tokens === 0);
  const format = inDollars ? dollars : (/** @type {number} */ n) => `${compact(n)} tokens`;
  const values = periods.map((period) => (inDollars ? period.cost_usd : period.tokens));
  return panel("Spend", h("div.stack", null,
    chart(format(sum(values)), periods.map(({ from }, i) => ({ from, parts: [["accent", values[i]]], text: format(values[i]) })), format),
    h("div", null, ["profile", "model", "source"].map((by) => disclosure(`By ${by}`, `${by} ${since}`, () => costsBy(by, since))))));
}

/** @param {string} by @param {string} since */
async function costsBy(by, since) {
  /** @type {{groups: {name: string, runs: number, cost_usd: number, unpriced_runs: number}[]}} */
  const { groups } = await get(withQuery("/v1/report", { by, since }));
  if (groups.length === 0) return h("p.faint", null, "Nothing ran.");
  return table([
    ["Name", "main", (group) => h("span.clip", { title: group.name }, group.name)],
    ["Runs", "number.faint", (group) => number(group.runs)],
    ["Cost", "number", (group) => (group.unpriced_runs ? (group.cost_usd ? `over ${dollars(group.cost_usd)}` : "unknown") : dollars(group.cost_usd))],
  ], groups, (group) => group.name);
}
