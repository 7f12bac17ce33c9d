// Draws a run's events. The kinds are those of package transcript.

import { append, h } from "./dom.js";
import { between, count, sentence } from "./format.js";
import { folded } from "./parts.js";

/** @import { Child } from "./dom.js" */
/** @import { Attempt, Reply, RunEvent } from "./types.js" */
/** @typedef {{box: HTMLElement, status: HTMLElement, agent: string, since?: string}} Call */

/** @type {Record<string, string>} */
const REASONS = {
  takeover: "Takeover, since the last worker fell silent",
  handback: "Handed back by a worker that was stopping",
  budget: "Going on after a wait for a budget",
  parked: "Going on after a wait for a model or a fit worker",
  postponed: "Tried again, since the last worker could not go on",
  answer: "Going on with the answer",
  follow_up: "Opened again by a message",
  resume: "The chat was resumed",
  retry: "Retried",
};

export class Transcript {
  element = h("div.transcript");
  /** The number of the last event. */
  last;
  /** @type {Map<number, {head: HTMLElement, foot: HTMLElement}>} Room for a label before and after each step, by the number of its reply. */
  steps = new Map();
  /** @type {Map<string, HTMLElement>} Where each agent's events go. */
  #threads = new Map([["", this.element]]);
  /** @type {Map<string, Call>} The calls without a result, by agent and id. */
  #open = new Map();
  /** @type {string | undefined} The last model that an attempt or a reply has named. */
  #model;

  /** @param {number} after The number of the event before the first that it gets. */
  constructor(after) {
    this.last = after;
  }

  /** @param {RunEvent[]} events */
  add(events) {
    for (const event of events) {
      const agent = event.agent ?? "";
      if (event.kind === "reply" && !agent) this.#beginStep(event.seq);
      const drawn = this.#draw(event, agent);
      if (drawn) append(this.#thread(agent), drawn);
      this.last = event.seq;
    }
  }

  /** Marks the calls whose results are not here. @param {string} status */
  close(status) {
    for (const call of this.#open.values()) setStatus(call, "plain", status);
  }

  /** @param {number} seq */
  #beginStep(seq) {
    const [head, thread, foot] = [h("header.row.spread"), h("div.transcript"), h("div.stack")];
    this.element.append(h("section.step", null, head, thread, foot));
    this.steps.set(seq, { head, foot });
    this.#threads.set("", thread);
  }

  /** @param {RunEvent} e @param {string} agent @returns {Child} */
  #draw(e, agent) {
    const key = `${agent} ${e.call_id ?? e.stage}`;
    const text = e.text ?? "";
    if (e.attempt) {
      this.#model = e.attempt.model;
      return attempt(e.attempt);
    }
    if (e.reply) return this.#reply(e.reply, agent);
    switch (e.kind) {
      case "call":
        this.#setRunning(key, e.at);
        return null;
      case "call_withdrawn":
      case "asked": {
        const call = this.#open.get(key);
        if (call) setStatus(call, "plain", "waiting");
        return e.question && marker("warn", `It asks a person: ${e.question.text}`);
      }
      case "stage": {
        const { box } = this.#call(key, agent, e.stage ?? "", text);
        this.#setRunning(key, e.at);
        return box;
      }
      case "result":
      case "stage_result":
        return this.#finish(key, e);
      case "child":
        this.#thread(text, agent);
        return null;
      default:
        return describeEvent(e, text);
    }
  }

  /** @param {Reply} reply @param {string} agent */
  #reply({ message: { text, reasoning, calls = [] }, usage }, agent) {
    const before = this.#model;
    this.#model = usage?.model ?? before;
    return [
      before && this.#model !== before && marker("warn", `The next steps are by ${this.#model}`),
      reasoning && aside("Reasoning", reasoning),
      text?.trim() && h("div.said", null, folded("p.prose", text, "start", 12)),
      calls.map((call) => this.#call(`${agent} ${call.id}`, agent, call.name, describeArguments(call.args)).box),
    ];
  }

  /** A child's thread is made within its parent's running call. @param {string} agent @returns {HTMLElement} */
  #thread(agent, parent = "") {
    let thread = this.#threads.get(agent);
    if (!thread) {
      thread = h("div.transcript");
      const call = [...this.#open.values()].findLast((open) => open.agent === parent && open.since);
      (call?.box ?? this.#thread("")).append(h("details.child", { open: true }, h("summary", null, agent), thread));
      this.#threads.set(agent, thread);
    }
    return thread;
  }

  /** @param {string} key @param {string} agent @param {string} name @param {string} text @returns {Call} */
  #call(key, agent, name, text) {
    const status = h("span.faint.small", null, "waiting");
    const box = h("div.call", { "data-tone": "plain" }, h("header", null, h("i.dot"), h("b", null, name), folded("pre", text, "start", 4), status));
    const call = { box, status, agent };
    this.#open.set(key, call);
    return call;
  }

  /** @param {string} key @param {string} at */
  #setRunning(key, at) {
    const call = this.#open.get(key);
    if (!call) return;
    call.since = at;
    setStatus(call, "busy", "running");
  }

  /** @param {string} key @param {RunEvent} e */
  #finish(key, e) {
    // A harness is one stage, which may have begun on an earlier page.
    const begun = this.#open.get(key);
    const call = begun ?? this.#call(key, e.agent ?? "", e.stage ?? "result", "");
    this.#open.delete(key);
    const { text, exit } = describeResult(e.text ?? "");
    const failed = e.failed || Boolean(exit);
    if (e.interrupted) setStatus(call, "warn", "interrupted");
    else if (failed) setStatus(call, "bad", exit ? `exit ${exit}` : "failed");
    else setStatus(call, "good", call.since ? between(call.since, e.at) : "");
    // A command says last why it failed.
    if (text.trim()) call.box.append(h("div.result", null, folded("pre", text, failed ? "end" : "start")));
    return [!begun && call.box, e.warning && marker("warn", e.warning)];
  }
}

/** Draws the events that stand by themselves. @param {RunEvent} e @param {string} text @returns {Child} */
function describeEvent(e, text) {
  switch (e.kind) {
    case "system":
      return aside(`System prompt, with ${count(e.tools?.length ?? 0, "tool")}`, `${text}\n\n${e.tools?.join(", ") ?? ""}`);
    case "user":
      if (e.follow_up) return marker("warn", `The model is asked again: ${text}`);
      return h("div.asked", null, (e.sender || e.objection) && h("b.small", null, e.sender ?? "Not accepted"), folded("p.prose", text));
    case "parked":
      return marker("warn", `Parked: ${text}`);
    case "judgement":
      return aside(`The judge: ${e.finding ?? "no verdict"}`, text);
    case "compaction":
      return aside("The earlier steps were summarised, to fit the model's context", text);
    case "sandbox_lost":
      return !e.notice && marker("warn", e.restored ? text : "The sandbox is gone. The next call gets a new one.");
    case "checkpoint":
      return e.failed && marker("warn", `The files were not stored: ${text}`);
    case "answered":
      return marker("warn", `${e.answer?.by} ${e.answer?.approved ? "approved it" : `replied: ${e.answer?.text ?? "no"}`}`);
    case "fork":
      return marker("warn", `Forked from ${text}`);
    case "reset":
      return marker("warn", "A new conversation, in the same sandbox");
    case "repo":
      return text && marker("plain", sentence(text));
    case "restart":
    case "note":
      return marker("warn", sentence(text));
    default:
      return null;
  }
}

/** @param {Call} call @param {string} tone @param {string} status */
function setStatus(call, tone, status) {
  call.box.dataset.tone = tone;
  call.status.textContent = status;
}

/** @param {string} tone @param {string} text */
const marker = (tone, text) => h("p.marker", { "data-tone": tone }, text);

/** @param {string} title @param {string} text */
const aside = (title, text) => h("details.aside", null, h("summary", null, title), h("pre", null, text));

/** @param {Attempt} a */
function attempt(a) {
  const where = `Attempt ${a.number} on ${a.worker}${a.scripted ? ", replaying a script" : a.model ? `, with ${a.model}` : ""}`;
  return a.reason ? marker("warn", `${REASONS[a.reason] ?? a.reason}. ${where}`) : marker("plain", where);
}

/** @param {string} text @returns {Record<string, unknown> | null} */
function objectIn(text) {
  try {
    const value = JSON.parse(text);
    return typeof value === "object" && !Array.isArray(value) ? value : null;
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

/** Picks the main text of a result, and lays any other out. @param {string} result @returns {{text: string, exit?: unknown}} */
function describeResult(result) {
  const given = objectIn(result);
  if (!given) return { text: result };
  const { output, content, diff, error, exit_code: exit } = given;
  const texts = [output || content || diff, error].filter((text) => text && typeof text === "string");
  return { text: texts.length > 0 || exit !== undefined ? texts.join("\n") : JSON.stringify(given, null, 2), exit };
}
