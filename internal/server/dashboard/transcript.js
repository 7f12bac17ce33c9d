// Draws a run's events. The kinds are those of transcript.

import { h } from "./dom.js";
import { between, count } from "./format.js";

/** @import { RunEvent } from "./types.js" */

const SHORT_LINES = 8;
const SHORT_LETTERS = 1500;
const REASONS = {
  takeover: "Takeover, since the last worker fell silent",
  handback: "Handed back by a worker that was stopping",
  budget: "Going on after a wait for a budget",
  parked: "Going on after a wait for a model or a fit worker",
  postponed: "Tried again, since the last worker could not go on",
  retry: "Retried",
};

export class Transcript {
  element = h("div.transcript");
  /** The number of the last event, and the last words of the run's own agent. */
  last = 0;
  lastSaid = "";
  /** @type {Map<string, HTMLElement>} Where each agent's events go. */
  #threads = new Map([["", this.element]]);
  /** @type {Map<string, {box: HTMLElement, agent: string, since?: string}>} The calls without a result, by agent and id. */
  #open = new Map();
  /** @type {string | undefined} The last model that an attempt or a reply has named. */
  #model;

  /** @param {RunEvent[]} events */
  add(events) {
    for (const event of events) {
      const drawn = this.#draw(event, event.agent ?? "");
      if (drawn) this.#thread(event.agent ?? "").append(...[drawn].flat(2).filter(Boolean));
      this.last = event.seq;
    }
  }

  /** Marks the calls that the run's end has left without a result. */
  close() {
    for (const { box } of this.#open.values()) setStatus(box, "plain", "no result");
  }

  /** @param {RunEvent} e @param {string} agent */
  #draw(e, agent) {
    const key = `${agent} ${e.call_id ?? e.stage}`;
    switch (e.kind) {
      case "attempt":
        this.#model = e.attempt.model;
        return attempt(e.attempt);
      case "system":
        return aside(`System prompt, with ${count(e.tools?.length ?? 0, "tool")}`, `${e.text}\n\n${e.tools?.join(", ") ?? ""}`);
      case "user":
        if (e.follow_up) return marker("warn", `The model is asked again: ${e.text}`);
        return h("div.asked", null, folded("p.prose", e.text ?? ""));
      case "reply": {
        const { text, reasoning, calls = [] } = e.reply.message;
        if (!agent) this.lastSaid = text ?? "";
        const before = this.#model;
        this.#model = e.reply.usage?.model ?? before;
        return [
          this.#model !== before && marker("warn", `The next steps are by ${this.#model}`),
          reasoning && aside("Reasoning", reasoning),
          text?.trim() && h("p.said.prose", { dir: "auto" }, text.trim()),
          calls.map((call) => this.#call(`${agent} ${call.id}`, agent, call.name, describeArguments(call.args))),
        ];
      }
      case "call":
        return this.#start(key, e.at);
      case "call_withdrawn": {
        const call = this.#open.get(key);
        return void (call && setStatus(call.box, "plain", "waiting"));
      }
      case "parked":
        return marker("warn", `Parked: ${e.text}`);
      case "stage": {
        const box = this.#call(key, agent, e.stage, e.text ?? "");
        this.#start(key, e.at);
        return box;
      }
      case "result":
      case "stage_result":
        return this.#finish(key, e);
      case "child":
        return void this.#thread(e.text, agent);
      case "judgement":
        return aside(`The judge: ${e.finding ?? "no verdict"}`, e.text ?? "");
      case "compaction":
        return aside("The earlier steps were summarised, to fit the model's context", e.text);
      case "sandbox_lost":
        return !e.notice && marker("warn", e.restored ? e.text : "The sandbox is gone. The next call gets a new one.");
      case "asked":
        return marker("warn", `It asks a person: ${e.question.text}`);
      case "answered":
        return marker("warn", `${e.answer.by} ${e.answer.approved ? "approved it" : `replied: ${e.answer.text ?? "no"}`}`);
      case "fork":
        return marker("warn", `Forked from ${e.text}`);
      case "reset":
        return marker("warn", "A new conversation, in the same sandbox");
      case "restart":
      case "note":
        return marker("warn", e.text);
    }
  }

  /** A child's thread is made within its parent's running call. @param {string} agent */
  #thread(agent, parent = "") {
    if (!this.#threads.has(agent)) {
      const thread = h("div.transcript");
      const call = [...this.#open.values()].findLast((open) => open.agent === parent && open.since);
      (call?.box ?? this.element).append(h("details.child", { open: true }, h("summary", null, agent), thread));
      this.#threads.set(agent, thread);
    }
    return this.#threads.get(agent);
  }

  /** @param {string} key @param {string} agent @param {string} name @param {string} text */
  #call(key, agent, name, text) {
    const box = h("div.call", { "data-tone": "plain" },
      h("header", null, h("i.dot"), h("b", null, name), folded("pre", text, 4), h("span.faint.small", null, "waiting")));
    this.#open.set(key, { box, agent });
    return box;
  }

  /** @param {string} key @param {string} at */
  #start(key, at) {
    const call = this.#open.get(key);
    if (!call) return;
    call.since = at;
    setStatus(call.box, "busy", "running");
  }

  /** @param {string} key @param {RunEvent} e */
  #finish(key, e) {
    const call = this.#open.get(key);
    if (!call) return;
    this.#open.delete(key);
    const { text, exit } = describeResult(e.text ?? "");
    if (e.interrupted) setStatus(call.box, "warn", "interrupted");
    else if (e.failed || exit) setStatus(call.box, "bad", exit ? `exit ${exit}` : "failed");
    else setStatus(call.box, "good", call.since ? between(call.since, e.at) : "");
    if (text.trim()) call.box.append(h("div.result", null, folded("pre", text)));
    if (e.warning) return marker("warn", e.warning);
  }
}

/** @param {HTMLElement} box @param {string} tone @param {string} status */
function setStatus(box, tone, status) {
  box.dataset.tone = tone;
  box.firstChild.lastChild.textContent = status;
}

/** @param {string} tone @param {string} text */
const marker = (tone, text) => h("p.marker", { "data-tone": tone }, text);

/** @param {string} title @param {string} text */
const aside = (title, text) => h("details.aside", null, h("summary", null, title), h("pre", null, text));

/** @param {NonNullable<RunEvent["attempt"]>} a */
function attempt(a) {
  const where = `Attempt ${a.number} on ${a.worker}${a.scripted ? ", replaying a script" : a.model ? `, with ${a.model}` : ""}`;
  return a.reason ? marker("warn", `${REASONS[a.reason] ?? a.reason}. ${where}`) : marker("plain", where);
}

/** Shows the start of a long text, and the rest on request. @param {string} tag @param {string} text */
function folded(tag, text, lines = SHORT_LINES) {
  const whole = text.replace(/^\n+/, "").trimEnd();
  const start = whole.slice(0, SHORT_LETTERS).split("\n", lines).join("\n");
  const shown = h(tag, null, start);
  const toggle = (/** @type {Event} */ { target: button }) => {
    const opens = button.ariaExpanded === "false";
    shown.textContent = opens ? whole : start;
    Object.assign(button, { ariaExpanded: String(opens), textContent: opens ? "Show less" : "Show all" });
  };
  return h("div", null, shown, start !== whole && h("button.quiet.more", { "aria-expanded": "false", onclick: toggle }, "Show all"));
}

/** @param {string} text @returns {Record<string, unknown> | null} */
function objectIn(text) {
  try {
    const value = JSON.parse(text);
    return value?.constructor === Object ? value : null;
  } catch {
    return null;
  }
}

/** Shows a lone argument, such as a command, as the text that it is. @param {string} text */
function describeArguments(text) {
  const given = objectIn(text);
  if (!given) return text;
  const pairs = Object.entries(given).map(([name, value]) => [name, typeof value === "string" ? value : JSON.stringify(value)]);
  return pairs.length === 1 ? pairs[0][1] : pairs.map((pair) => pair.join(": ")).join("\n");
}

/** Picks the main text of a result, and lays any other out. @param {string} result */
function describeResult(result) {
  const given = objectIn(result);
  if (!given) return { text: result };
  const { output, content, diff, error, exit_code: exit } = given;
  const texts = [output || content || diff, error].filter((text) => text && typeof text === "string");
  return { text: texts.length > 0 || exit !== undefined ? texts.join("\n") : JSON.stringify(given, null, 2), exit };
}
