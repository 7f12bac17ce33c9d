// The pieces that pages are made of.

import { withQuery } from "./api.js";
import { append, h } from "./dom.js";
import { clock, cost, count, number, relative, sentence, tokens } from "./format.js";

/** @typedef {import("./dom.js").Child} Child */

/** @type {Record<string, string[]>} */
const TONES = {
  good: ["succeeded", "done", "completed", "finished", "passed", "approved", "landed", "fixed"],
  busy: ["running"],
  warn: ["queued", "ready", "paused", "stopped", "triage", "review", "changes_requested", "retrying", "missed", "overdue", "error", "draining", "unfit",
    "approval", "question", "expired"],
  bad: ["failed", "blocked", "crashed", "timed_out", "spawn_failed", "broke"],
};

/** @param {string} state Of anything. */
export const toneOf = (state) => Object.keys(TONES).find((tone) => TONES[tone].includes(state)) ?? "plain";

/** @param {string} state */
export const badge = (state) => h("span.badge", { "data-tone": toneOf(state) }, state.replaceAll("_", " "));

/** @param {string} state */
export const dot = (state) => h("i.dot", { "data-tone": toneOf(state) });

/** @param {string | null} time */
export const when = (time) => (time ? h("time", { datetime: time, title: clock(time) }, relative(time)) : "–");

/** @param {string} tone @param {string} label @param {Child} text Nothing is shown without it. */
export const notice = (tone, label, text) => text && h("div.notice", { "data-tone": tone }, h("strong", null, label), " ", text);

/** @param {string} title @param {Child} [actions] @param {Child} [crumbs] */
export function heading(title, actions, crumbs) {
  const text = h("div", null, crumbs && h("p.crumbs.row", null, crumbs), h("h1", { dir: "auto" }, title));
  return h("header.heading", null, text, h("div.row", null, actions));
}

/** What stands above the title of one thing's page. @param {string} list @param {string} href @param {string} id @param {string} state */
export const crumbs = (list, href, id, state) => [h("a", { href }, list), h("span", null, "/"), h("code", null, id), badge(state)];

/** @param {string} title @param {Child} content A table reaches the edges. @param {Child} [beside] */
export function panel(title, content, beside) {
  const edgeless = content instanceof Element && content.matches("table, .empty");
  return h("section.panel", { "data-key": title },
    title && h("header.row.spread", null, h("h2", null, title), beside),
    edgeless ? content : h("div.inside", null, content));
}

/**
 * Shows one end of a long text, and the rest on request.
 * @param {string} tag @param {string} text @param {"start" | "end"} [end]
 */
export function folded(tag, text, end = "start", lines = 8) {
  const most = 180 * lines;
  const whole = text.replace(/^\n+/, "").trimEnd();
  const part = end === "start" ? whole.slice(0, most).split("\n", lines).join("\n") : whole.slice(-most).split("\n").slice(-lines).join("\n");
  const shown = h(tag, { dir: tag === "pre" ? null : "auto" }, part);
  /** @type {import("./dom.js").Handler} */
  const toggle = ({ currentTarget: button }) => {
    const opens = button.ariaExpanded === "false";
    shown.textContent = opens ? whole : part;
    Object.assign(button, { ariaExpanded: String(opens), textContent: opens ? "Show less" : "Show all" });
  };
  const more = part !== whole && h("button.quiet.more", { type: "button", "aria-expanded": "false", onclick: toggle }, "Show all");
  return h("div.folded", { "data-key": `${whole.length} ${part}` }, end === "start" ? [shown, more] : [more, shown]);
}

/**
 * Draws the first of many items, and more at each press of a button.
 * @template T @param {string} tag @param {T[]} items @param {number} atOnce @param {string} things @param {(item: T) => Child} draw
 */
export function growing(tag, items, atOnce, things, draw) {
  const list = h(tag);
  let shown = 0;
  const grow = () => {
    append(list, items.slice(shown, shown + atOnce).map(draw));
    shown += atOnce;
    more.hidden = shown >= items.length;
    more.textContent = `Show more of the ${number(items.length)} ${things}`;
  };
  const more = h("button.quiet.more", { type: "button", onclick: grow });
  grow();
  return h("div", null, list, more);
}

/** Links only to the web and to mail, whoever wrote the address. @param {string} address @param {Child} text */
export const outsideLink = (address, text) =>
  (/^(https?:\/\/|mailto:)/i.test(address) ? h("a", { href: address, title: address, target: "_blank", rel: "noreferrer" }, text) : h("span", null, text));

/** @param {string} hash */
export function goTo(hash) {
  location.hash = hash;
}

/** @param {string} label @param {{href: string, text: string, current: boolean, note?: Child}[]} links */
export const tabs = (label, links) => h("nav.tabs", { "aria-label": label },
  links.map(({ href, text, current, note }) => h("a", { href, "aria-current": current && "true" }, sentence(text), note && h("span", null, note))));

/** @param {import("./types.js").Check} check @param {string} [command] */
export function checkResult({ output, exit_code: exit, timed_out: timedOut }, command) {
  const failed = timedOut || exit !== 0;
  return h("div.check", null,
    h("p.row", null, badge(failed ? "failed" : "passed"), command && h("code", null, command), failed && h("span.faint", null, timedOut ? "out of time" : `exit ${exit}`)),
    output.trim() && folded("pre", output, "end"));
}

/** @param {string} label @param {string} value @param {Child} note @param {string} [href] */
export const tile = (label, value, note, href) =>
  h(href ? "a.tile" : "div.tile", { href }, h("span.faint", null, label), h("strong", null, value), h("span.faint.small", null, note));

/** @param {string} title @param {string} [text] @param {string} [command] */
export const empty = (title, text, command) =>
  h("div.empty", null, h("strong", null, title), text && h("p", null, text), command && h("code", null, command));

/** A row's main text, which opens its page. @param {string | undefined} href @param {string} text @param {string} [note] */
export const opener = (href, text, note) => [
  h("span.clip", null, href ? h("a.opens", { href }, text) : text),
  note && h("span.clip.faint.small", null, note.slice(0, 300)),
];

/**
 * @template T
 * @typedef {[title: string, classes: string, cell: (item: T) => Child]} Column
 * The classes are main (takes the room), text (wraps), number, faint, and wide (not on a phone).
 */

/** @template T @param {Column<NoInfer<T>>[]} columns @param {T[]} items @param {(item: NoInfer<T>) => string} keyOf */
export function table(columns, items, keyOf) {
  const titles = columns.map(([title, classes]) => h(`th.${classes}`, { scope: "col" }, title || h("span.unseen", null, "Actions")));
  const rows = items.map((item) =>
    h("tr", { "data-key": keyOf(item) }, columns.map(([, classes, cell]) => h(`td.${classes}`, null, cell(item)))));
  return h("table", null, h("thead", null, h("tr", null, titles)), h("tbody", null, rows));
}

/** @type {Column<{usage?: import("./types.js").Usage}>[]} */
export const usageColumns = [
  ["Tokens", "number.faint.wide", (item) => tokens(item.usage)],
  ["Cost", "number.faint.wide", (item) => cost(item.usage)],
];

/** @param {string} base @param {Record<string, string>} query @param {string} next */
export function pager(base, query, next) {
  const to = (/** @type {string} */ text, cursor = "") => h("a.button", { href: withQuery(base, { ...query, cursor }), "data-key": text }, text);
  return (query.cursor || next) && h("nav.row", { "aria-label": "Pages of the list" }, query.cursor && to("First page"), next && to("Next page", next));
}

/** @param {string} label @param {string} chosen @param {string[]} values @param {(value: string) => void} choose */
export const picker = (label, chosen, values, choose) =>
  h("select", { "aria-label": label, onchange: (event) => choose(/** @type {HTMLSelectElement} */ (event.currentTarget).value) },
    values.map((value) => h("option", { value, selected: value === chosen }, value || label)));

/** Leaves out the empty values. @param {[string, Child][]} pairs */
export const facts = (pairs) =>
  h("dl.facts", null, pairs.filter(([, value]) => value && !(Array.isArray(value) && value.length === 0)).map(([name, value]) => [h("dt", null, name), h("dd", null, value)]));

/** @param {import("./types.js").Choices} job @returns {[string, Child][]} */
export const choiceFacts = (job) => [
  ["Profile", job.profile], ["Provider", job.provider], ["Model", job.model], ["Toolsets", job.toolsets?.join(", ")],
  ["Skills", job.skills?.join(", ")], ["Backend", job.backend], ["Image", job.image], ["Folder", job.cwd],
  ["Repository", job.repo], ["Harness", job.harness],
];

/** @param {import("./types.js").Changes} changes @returns {[string, Child][]} */
export const changeFacts = ({ pull_request: address, branch, pushed, commit }) => [
  ["Pull request", address && outsideLink(address, address)],
  ["Branch", branch && `${branch}${pushed ? "" : ", not pushed"}`],
  ["Commit", commit && h("code", null, commit.slice(0, 12))],
];

/** @param {import("./types.js").Usage} usage @returns {[string, Child][]} */
export const usageFacts = (usage) => [
  ["Calls", `${count(usage.model_calls, "model call")}, ${count(usage.tool_calls, "tool call")}`],
  ["Tokens", `${number(usage.input_tokens)} in, ${number(usage.output_tokens)} out`],
  ["Cost", cost(usage)],
];

/** @param {number} total @param {[state: string, n: number][]} shares */
export function meter(total, shares) {
  const present = shares.filter(([, n]) => n > 0);
  const label = `${present.map(([state, n]) => `${n} ${state}`).join(", ") || "0"} of ${total}`;
  return h("div.meter", { role: "img", "aria-label": label, title: label },
    present.map(([state, n]) => h("i", { "data-tone": toneOf(state), style: { width: `${(100 * n) / total}%` } })));
}
