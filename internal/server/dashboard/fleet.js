// The fleet's workers and queues.

import { get } from "./api.js";
import { runsChart } from "./chart.js";
import { h } from "./dom.js";
import { count, duration, number, relative, sum } from "./format.js";
import { live } from "./live.js";
import { badge, heading, meter, panel, tile } from "./parts.js";
import { runsTable } from "./runs.js";

/** @import { Fleet, Member, Place, Run } from "./types.js" */

const SHOWN_WORKERS = 8;

/** @param {Place} place */
export const fleetPage = ({ query, signal }) => live(signal, async () => {
  /** @type {[Fleet, Member[], Run[]]} */
  const [fleet, members, runs] = await Promise.all([get("/v1/fleet"), get("/v1/workers"), get("/v1/runs?limit=8")]);
  const workers = members.filter((member) => member.role === "worker");
  return [
    heading("Fleet", h("span.faint", null, `${count(workers.length, "worker")}, ${count(members.length - workers.length, "scheduler")}`)),
    tiles(fleet, workers),
    h("div.split", null,
      h("div.stack", null, panel("Runs by the minute", runsChart(fleet.minutes)), panel("Latest runs", runsTable(runs, true), h("a", { href: "#/runs" }, "All runs"))),
      h("div.stack", null, workersPanel(workers, Boolean(query.workers)), outagesPanel(fleet), queuesPanel(fleet))),
  ];
});

/** @param {Fleet} fleet @param {Member[]} workers */
function tiles(fleet, workers) {
  const oldest = Math.max(0, ...fleet.queues.map((q) => q.oldest_seconds));
  return h("div.tiles", null,
    tile("Running", number(fleet.runs.running), `of ${count(sum(workers.map((w) => w.concurrency ?? 0)), "slot")}`, "#/runs?state=running"),
    tile("Queued", number(fleet.runs.queued), oldest >= 1 ? `the oldest for ${duration(oldest)}` : "waiting to go on", "#/runs?state=queued"),
    tile("Workers", number(workers.length), `${workers.filter((w) => w.unfit).length} unfit`),
    tile("Kept", number(sum(Object.values(fleet.runs))), "runs", "#/runs"));
}

/** Puts the unfit ones first. @param {Member[]} workers @param {boolean} all */
function workersPanel(workers, all) {
  const shown = workers.toSorted((a, b) => Number(Boolean(b.unfit)) - Number(Boolean(a.unfit))).slice(0, all ? Infinity : SHOWN_WORKERS);
  const items = shown.map((w) =>
    h("li", { "data-key": w.id, title: `Serves ${Object.keys(w.queues ?? {}).join(", ")}` },
      h("div.row.spread", null, h("code.clip", null, w.id), w.draining && badge("draining"), w.unfit && badge("unfit"), h("span.faint.small", null, `${w.running} of ${w.concurrency}`)),
      meter(w.concurrency ?? 0, [["running", w.running ?? 0]]),
      w.unfit?.map((unfit) => h("p.small.prose", null, `${unfit.part}: ${unfit.reason}`))));
  return panel("Workers", items.length ? h("ul.items", null, items) : h("p.faint", null, "None is alive."),
    items.length < workers.length && h("a", { href: "#/fleet?workers=all" }, `All ${workers.length}`));
}

/** @param {Fleet} fleet */
const outagesPanel = ({ outages }) => outages && panel("Models that are down", h("ul.items", null, outages.map((outage) =>
  h("li", null, h("b", null, `${outage.provider}/${outage.model}`), h("p.small.prose", null, `It began ${relative(outage.since)}: ${outage.reason}`)))));

/** @param {Fleet} fleet */
function queuesPanel({ queues }) {
  const items = queues.map((q) =>
    h("li.row.spread", { "data-key": q.queue }, h("span.clip", null, q.queue), h("span.faint.small", null, q.depth ? `${number(q.depth)} waiting` : "empty")));
  return items.length > 0 && panel("Queues", h("ul.items", null, items));
}
