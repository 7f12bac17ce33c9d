// Keeps what is on the screen current.

import { codeOf, messageOf } from "./api.js";
import { h, update } from "./dom.js";
import { sentence } from "./format.js";
import { notice } from "./parts.js";

/** @import { Child } from "./dom.js" */

const news = new EventTarget();

/** Has the page ask again now. */
export const refresh = () => news.dispatchEvent(new Event("news"));

document.addEventListener("visibilitychange", refresh);

/**
 * Calls step now, then after each rest and at each refresh, while the tab is in view. Pages
 * poll and hold no stream, since six streams would take all of a browser's connections.
 * @param {AbortSignal} signal @param {number} restMs @param {() => Promise<void>} step
 */
export async function poll(signal, restMs, step) {
  while (!signal.aborted) {
    const round = new AbortController();
    const woken = new Promise((wake) => {
      news.addEventListener("news", wake, { signal: round.signal });
      round.signal.onabort = wake;
    });
    await step();
    const timer = document.hidden ? undefined : setTimeout(() => round.abort(), restMs);
    await woken;
    clearTimeout(timer);
    round.abort();
  }
}

/**
 * Returns an element that shows what draw last gave, under a notice while that fails.
 * @param {AbortSignal} signal @param {() => Promise<Child>} draw
 */
export function live(signal, draw, restMs = 2000) {
  const problem = h("div", { hidden: true, role: "status" });
  const content = h("div.stack.live", { "aria-busy": "true" });
  poll(signal, restMs, async () => {
    try {
      update(content, await draw());
      problem.hidden = true;
    } catch (error) {
      update(problem, notice("bad", content.firstChild ? "Out of date" : "Cannot show this", h("span.current", null, sentence(messageOf(error)))));
      problem.hidden = false;
    }
    content.removeAttribute("aria-busy");
  });
  return h("div.stack.live", null, problem, content);
}

/** A Part loads its content once it is on the page. An update that would replace it with its like leaves it alone. */
class Part extends HTMLElement {
  /** @type {(() => Promise<Child>) | undefined} */
  load;

  connectedCallback() {
    const load = this.load;
    this.load = undefined;
    if (load) this.#fill(load);
  }

  /** @param {() => Promise<Child>} load */
  async #fill(load) {
    this.ariaBusy = "true";
    try {
      update(this, await load());
    } catch (error) {
      const isLasting = /_not_found$|^conflict$/.test(codeOf(error));
      const again = h("button", { type: "button", onclick: () => this.#fill(load) }, "Try again");
      update(this, isLasting ? h("p.faint", null, sentence(messageOf(error))) : notice("bad", "Cannot show this", [sentence(messageOf(error)), " ", again]));
    }
    this.ariaBusy = null;
  }
}
customElements.define("drover-part", Part);

/**
 * Returns an element that loads once for each key, for what is too dear to poll.
 * @param {string} key @param {() => Promise<Child>} load @param {Child} [meanwhile]
 */
export const loaded = (key, load, meanwhile = h("p.faint", null, "Loading…")) =>
  Object.assign(h("drover-part.stack", { "data-key": key }, meanwhile), { load });

/** Loads its content when it is first opened. @param {Child} summary @param {string} key @param {() => Promise<Child>} load */
export function disclosure(summary, key, load, open = false) {
  const fill = () => element.childElementCount === 1 && element.append(loaded(key, load));
  const element = h("details.disclosure", { "data-key": key, open, ontoggle: fill }, h("summary", null, summary));
  if (open) fill();
  return element;
}
