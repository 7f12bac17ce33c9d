// Says on every page what keeps the fleet from working.

import { codeOf, get, messageOf } from "./api.js";
import { h, update } from "./dom.js";
import { count, headline, relative } from "./format.js";
import { poll } from "./live.js";
import { notice } from "./parts.js";
import { identify } from "./role.js";

/** @import { Fleet, Member } from "./types.js" */

/** A server that takes longer over these small reads counts as hanging. */
const PATIENCE_MS = 6000;
const MOST_OF_A_KIND = 3;

/**
 * Keeps the warnings in element current, and calls onKnown whenever the server has said who is signed in, or has failed to.
 * @param {HTMLElement} element @param {() => void} onKnown
 */
export function watchHealth(element, onKnown) {
  poll(new AbortController().signal, 3000, async () => {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    try {
      const [fleet, members] = await Promise.all([get("/v1/fleet", signal), get("/v1/workers", signal), identify(signal).finally(onKnown)]);
      update(element, warnings(fleet, members));
      delete document.body.dataset.stale;
    } catch (error) {
      const silent = signal.aborted || codeOf(error) === "unreachable";
      update(element, notice("bad", silent ? "The server does not answer." : "The fleet cannot be read.", [!silent && `${messageOf(error)}. `, "This page may be out of date."]));
      document.body.dataset.stale = "";
    }
  });
}

/** @param {string} text @param {string} command */
const advice = (text, command) => [`${text} Start one with `, h("code", null, command), "."];

/** @param {Fleet} fleet @param {Member[]} members */
function warnings(fleet, members) {
  const workers = members.filter((member) => member.role === "worker");
  const unserved = workers.length > 0 ? fleet.queues.filter((q) => q.workers === 0) : [];
  return [
    workers.length === 0 && notice("warn", "No worker is alive.", advice("Runs will wait.", "drover worker")),
    workers.length === members.length && notice("warn", "No scheduler is alive.", advice("Cron jobs and cards will not start.", "drover scheduler")),
    firstFew(fleet.outages ?? [], "more down", (outage) =>
      notice("bad", `${outage.provider}/${outage.model} is down.`, `It began ${relative(outage.since)}, and its runs wait: ${headline(outage.reason, 240)}`)),
    firstFew(unfitByPart(workers), "more unfit", ([part, unfit]) =>
      notice("warn", `${unfit.length === 1 ? `The worker ${unfit[0].id} is` : `${unfit.length} workers are`} unfit: ${part}.`, headline(unfit[0].reason, 240))),
    firstFew(unserved, "more queues", (q) =>
      notice("warn", `No worker serves the queue ${q.queue}.`, advice(`It has ${count(q.depth, "run")}.`, `drover worker --queues ${q.queue}`))),
  ];
}

/** @param {Member[]} workers */
const unfitByPart = (workers) => [...Map.groupBy(workers.flatMap((w) => (w.unfit ?? []).map((unfit) => ({ ...unfit, id: w.id }))), (unfit) => unfit.part)];

/** @template T @param {T[]} items @param {string} rest @param {(item: T) => import("./dom.js").Child} draw */
const firstFew = (items, rest, draw) => [
  items.slice(0, MOST_OF_A_KIND).map(draw),
  items.length > MOST_OF_A_KIND && h("a.small", { href: "#/fleet" }, `${items.length - MOST_OF_A_KIND} ${rest}`),
];
