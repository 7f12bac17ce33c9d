// A run's steps, a page at a time. The latest page grows as the run goes on.

import { get, getPage, messageOf, path } from "./api.js";
import { diffOf } from "./diff.js";
import { h, update } from "./dom.js";
import { number } from "./format.js";
import { button } from "./forms.js";
import { disclosure, poll, refresh } from "./live.js";
import { notice } from "./parts.js";
import { fork, mayChangeRun } from "./run-actions.js";
import { isOpen } from "./runs.js";
import { Transcript } from "./transcript.js";

/** @import { Run, RunEvent, Step } from "./types.js" */

const PAGE_STEPS = 20;
const PAGE_EVENTS = 1000;

export class Timeline {
  #pager = h("nav.row.spread", { "aria-label": "Pages of the steps", hidden: true });
  #problem = h("div.stack");
  #body = h("div", { "aria-busy": "true" });
  element = h("div.stack", null, this.#pager, this.#problem, this.#body);

  #id;
  /** @type {Run | undefined} */
  #run;
  /** @type {Step[]} */
  #steps = [];
  /** @type {number | undefined} The index of the first step that was asked for. Without one, the latest are shown. */
  #wanted;
  /** @type {{transcript: Transcript, wanted?: number, first: number, until: number} | undefined} What is shown, up to the event until. */
  #page;
  /** How the run stood before the last complete read. While that is its end, there is nothing more to read. */
  #readAt = "";

  /** @param {string} id @param {AbortSignal} signal */
  constructor(id, signal) {
    this.#id = id;
    followEnd(this.element, signal, () => this.#page !== undefined && this.#wanted === undefined);
    poll(signal, 1000, async () => {
      try {
        await this.#read();
        update(this.#problem);
      } catch (error) {
        update(this.#problem, notice("bad", "Cannot read the steps", messageOf(error)));
      }
      this.#body.ariaBusy = null;
    });
  }

  /** @param {Run} run */
  setRun(run) {
    const isFirst = !this.#run;
    this.#run = run;
    if (isFirst) this.#label();
  }

  async #read() {
    const at = this.#run && !isOpen(this.#run) ? `${this.#run.attempts} ${this.#run.finished_at}` : "";
    const isNew = !this.#page || this.#page.wanted !== this.#wanted;
    if (!isNew && at && at === this.#readAt) return;
    const page = isNew || !this.#page ? await this.#open(this.#wanted) : this.#page;
    const events = await this.#eventsAfter(page.transcript.last, page.until);
    const last = this.#steps.at(-1)?.event ?? 0;
    const outdatesSteps = (/** @type {RunEvent} */ e) => (e.kind === "reply" && e.seq > last && !e.agent) || (!isNew && (e.checkpoint || e.kind === "restart"));
    if (events.some(outdatesSteps)) await this.#readSteps();
    page.transcript.add(events);
    if (at || page.until < Infinity) page.transcript.close(page.until < Infinity ? "goes on" : "no result");
    if (isNew) this.#body.replaceChildren(page.transcript.element);
    this.#page = page;
    this.#readAt = at;
    this.#label();
  }

  async #readSteps() {
    this.#steps = await get(path`/v1/runs/${this.#id}/steps`);
  }

  /** @param {number | undefined} wanted */
  async #open(wanted) {
    await this.#readSteps();
    const first = wanted ?? Math.max(0, this.#steps.length - PAGE_STEPS);
    const until = wanted === undefined ? Infinity : (this.#steps[first + PAGE_STEPS]?.event ?? Infinity) - 1;
    return { transcript: new Transcript(first === 0 ? 0 : this.#steps[first].event - 1), wanted, first, until };
  }

  /** @param {number} after @param {number} until @returns {Promise<RunEvent[]>} */
  async #eventsAfter(after, until) {
    if (after >= until) return [];
    const { items, next } = await getPage(path`/v1/runs/${this.#id}/journal`, { cursor: after, limit: Math.min(PAGE_EVENTS, until - after) });
    return next ? items.concat(await this.#eventsAfter(Number(next), until)) : items;
  }

  /** Gives each step on the page its number and its buttons, and draws the pager. */
  #label() {
    const [page, run] = [this.#page, this.#run];
    if (!page || !run) return;
    const shown = this.#steps.filter((step) => page.transcript.steps.has(step.event));
    for (const step of shown) {
      const { head, foot } = /** @type {{head: HTMLElement, foot: HTMLElement}} */ (page.transcript.steps.get(step.event));
      const n = step.number;
      update(head, h("h3", null, n ? `Step ${n}` : "Before it started over"), n && mayChangeRun(run) && button("Fork from here", () => fork(run, n), "quiet"));
      update(foot, step.changed && disclosure(`Changes of step ${n}`, "changes", () => diffOf(run.id, n)));
    }
    const total = this.#steps.length;
    const hasLater = page.first + shown.length < total;
    // A button with nowhere to go stays in its place, so that it keeps the focus.
    const to = (/** @type {string} */ label, /** @type {boolean} */ possible, /** @type {number} */ first) =>
      h("button", { type: "button", "aria-disabled": !possible && "true", onclick: () => possible && this.#turnTo(first) }, label);
    this.#pager.hidden = shown.length === total;
    update(this.#pager,
      h("span.faint", { role: "status" }, `${number(page.first + 1)} to ${number(page.first + shown.length)} of ${number(total)}`),
      h("div.row", null,
        to("First", page.first > 0, 0), to("Earlier", page.first > 0, page.first - PAGE_STEPS),
        to("Later", hasLater, page.first + PAGE_STEPS), to("Latest", hasLater, total)));
  }

  /** @param {number} first */
  #turnTo(first) {
    this.#wanted = first + PAGE_STEPS >= this.#steps.length ? undefined : Math.max(0, first);
    refresh();
  }
}

/**
 * Keeps the end of the page in view as it grows, for a reader who has scrolled there.
 * @param {HTMLElement} steps @param {AbortSignal} signal @param {() => boolean} isLatest
 */
function followEnd(steps, signal, isLatest) {
  const page = document.documentElement;
  let [follows, lastTop] = [false, 0];
  // Growth fires no scroll event, so only the reader's own move up ends the following.
  addEventListener("scroll", () => {
    const isAtEnd = scrollY + innerHeight > page.scrollHeight - 40;
    follows = scrollY > 0 && (isAtEnd || (follows && scrollY >= lastTop));
    lastTop = scrollY;
  }, { signal });
  // Something that the reader opens is to be read from its start.
  steps.addEventListener("click", () => {
    follows = false;
  });
  const watcher = new ResizeObserver(() => follows && isLatest() && scrollTo(0, page.scrollHeight));
  watcher.observe(document.body);
  signal.addEventListener("abort", () => watcher.disconnect());
}
