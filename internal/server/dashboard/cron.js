// Cron jobs, and what became of their due times.

import { get, getPage, path, send } from "./api.js";
import { confirmButton, dialog } from "./dialogs.js";
import { h } from "./dom.js";
import { clock, count, gist, headline } from "./format.js";
import { action, button, field } from "./forms.js";
import { live } from "./live.js";
import { markdown } from "./markdown.js";
import { jobOptions } from "./options.js";
import { badge, choiceFacts, crumbs, dot, empty, facts, goTo, heading, notice, opener, pager, panel, table, toneOf, usageColumns, when } from "./parts.js";
import { mayChange, mayStart } from "./role.js";

/** @import { CronEntry, CronJob, Place } from "./types.js" */

/** A job keeps this many characters of its latest result, and adds one to say that there were more. */
const KEPT_OUTPUT = 8000;

/** @param {Place} place */
export const cronPage = ({ query, signal }) => live(signal, async () => {
  const { items, next } = await getPage("/v1/cron", { cursor: query.cursor });
  return [heading("Cron jobs", mayStart() && button("New job", newJob)), panel("", jobsTable(items)), pager("#/cron", query, next)];
});

/** A scheduler fires a job within a second, so one that is this late has none. @param {CronJob} job */
const isOverdue = (job) => job.state === "scheduled" && job.next_run_at !== null && Date.now() - Date.parse(job.next_run_at) > 5000;

/** @param {CronJob[]} jobs */
function jobsTable(jobs) {
  if (jobs.length === 0) {
    return mayStart() ? empty("No cron jobs", "Make one with New job, or in a terminal:", 'drover cron create "every day at 9am" "Check the backups"') : empty("No cron jobs");
  }
  return table([
    ["State", "wide", (job) => badge(job.state)],
    ["Name", "main", (job) => opener(path`#/cron/${job.id}`, job.name, job.waiting || job.last_error || job.last_delivery_error)],
    ["Schedule", "faint.wide", (job) => `${headline(job.schedule, 32)} (${job.timezone || "UTC"})`],
    ["Last", "faint.wide", (job) => (job.last_run_at ? [dot(job.last_status), ` ${job.last_status} `, when(job.last_run_at)] : "–")],
    ["Next", "number.faint", (job) => (isOverdue(job) ? badge("overdue") : when(job.next_run_at))],
    ["", "number", pauseOrResume],
  ], jobs, (job) => job.id);
}

/** @param {CronJob} job */
function pauseOrResume(job) {
  if (job.state === "completed" || !mayChange(job, job.profile)) return null;
  const verb = job.state === "paused" ? "Resume" : "Pause";
  const element = action(verb, () => send(path`/v1/cron/${job.id}/${verb.toLowerCase()}`));
  element.dataset.key = "switch"; // Pause and Resume share a key, so the button keeps the focus.
  return element;
}

/** @param {Place} place */
export const cronJobPage = ({ id, signal }) => live(signal, async () => {
  const at = path`/v1/cron/${id}`;
  /** @type {[CronJob, CronEntry[]]} */
  const [job, history] = await Promise.all([get(at), get(`${at}/runs`)]);
  const runNow = job.open_runs > 0 ? `It has ${count(job.open_runs, "run")} under way already. This adds another.` : "This starts one run, and leaves the schedule as it is.";
  const buttons = mayChange(job, job.profile) && [
    confirmButton("Run now", job.name, runNow, (_, key) => send(`${at}/run`, { key }).then((run) => goTo(path`#/runs/${run.id}`)), ""),
    pauseOrResume(job),
    confirmButton("Remove", job.name, "The job, its history and its workspace are deleted.", () => send(at, {}, "DELETE").then(() => goTo("#/cron"))),
  ];
  return [
    heading(job.name, buttons, crumbs("Cron jobs", "#/cron", job.id, job.state)),
    isOverdue(job) && notice("warn", "Overdue", ["It was due ", when(job.next_run_at), ", and no scheduler has fired it."]),
    notice("warn", "Waiting", job.waiting),
    job.failure_streak > 0 && notice("bad", `${count(job.failure_streak, "failure")} in a row`, job.last_error),
    notice("warn", "Not delivered", job.last_delivery_error),
    h("div.split", null,
      h("div.stack", null,
        resultPanel(job, history), job.prompt && panel("Prompt", h("p.prose", { dir: "auto" }, job.prompt)),
        panel("History", history.length ? historyTable(history) : empty(isOverdue(job) ? "It has never been fired" : "Nothing has been due yet"), strip(history))),
      h("div.stack", null, panel("Details", jobFacts(job)), job.script && panel(`Script ${job.script.name}`, h("pre", null, job.script.source)))),
  ];
});

/** @param {CronJob} job @param {CronEntry[]} history */
function resultPanel({ last_output: output, no_agent: isScript }, history) {
  if (!output) return null;
  const run = history.find((entry) => entry.status === "succeeded" && entry.output && output.startsWith(entry.output.slice(0, -1)))?.run_id;
  const link = (/** @type {string} */ text) => run && h("a", { href: path`#/runs/${run}` }, text);
  return panel("Latest result", h("div.stack", null,
    [...output].length >= KEPT_OUTPUT && notice("warn", "Cut short", [`The job keeps the first ${count(KEPT_OUTPUT, "character")}. `, link("Its run has all of it.")]),
    isScript ? h("pre", null, output) : markdown(output)), link("Its run"));
}

/** @param {CronEntry[]} history */
const strip = (history) =>
  h("div.strip", { "aria-hidden": "true" }, history.slice(0, 30).reverse().map((entry) => h("i", { "data-tone": toneOf(entry.status), title: entry.status })));

/** @param {CronEntry[]} history */
function historyTable(history) {
  const result = (/** @type {CronEntry} */ e) => opener(
    e.run_id && path`#/runs/${e.run_id}`,
    headline(e.error || gist(e.output ?? "") || e.reason || e.run_id || "") + (e.count > 1 ? ` (${e.count} times)` : ""),
    e.deliveries?.map((delivery) => `${delivery.target} ${delivery.state}`).join(", "));
  return table([
    ["Status", "", (entry) => badge(entry.status)],
    ["Result", "main", result],
    ...usageColumns,
    ["Due", "number.faint", (entry) => when(entry.due_at)],
  ], history, (entry) => entry.due_at);
}

/** Gives the next time in the job's zone, and in the reader's if that differs. @param {CronJob} job */
function nextTime({ next_run_at: at, timezone }) {
  if (!at) return null;
  const [there, here] = [clock(at, timezone || "UTC"), clock(at)];
  return [h("p", null, there), there !== here && h("p.faint", null, `${here} here`)];
}

/** @param {CronJob} job */
const jobFacts = (job) => facts([
  ["Schedule", job.schedule],
  ["Time zone", job.timezone],
  ["Next", nextTime(job)],
  ["Fired", count(job.fired, "time") + (job.repeat ? `, of ${job.repeat}` : "")],
  ["Overlap", job.overlap],
  ["Missed", job.missed],
  ["Retries", job.retries],
  ["Deliver", job.deliver?.join(", ")],
  ["Created by", job.created_by],
  ...choiceFacts(job),
]);

async function newJob() {
  const fields = [
    field("Schedule", "schedule", { required: true, placeholder: "every weekday at 9am, every 30m, or 0 9 * * *" }),
    field("What should the agent do?", "prompt", { rows: 4, required: true }),
    await jobOptions([
      field("Name", "name"),
      field("Time zone", "timezone", { value: Intl.DateTimeFormat().resolvedOptions().timeZone }),
      field("Deliver to", "deliver"),
    ]),
  ];
  dialog("New cron job", fields, "Schedule", async (values, key) => {
    const job = await send("/v1/cron", { ...values, key });
    goTo(path`#/cron/${job.id}`);
  });
}
