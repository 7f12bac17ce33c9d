// Puts numbers and times into words.

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
/** @type {Intl.DateTimeFormatOptions} */
const MOMENT = { year: "numeric", month: "short", day: "numeric", hour: "numeric", minute: "2-digit", second: "2-digit", timeZoneName: "short" };
const moment = new Intl.DateTimeFormat(undefined, MOMENT);

/** @param {number[]} numbers */
export const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

/** @param {number} n */
export const number = (n) => whole.format(n);

/** @param {number} n @param {string} thing */
export const count = (n, thing) => `${number(n)} ${thing}${n === 1 ? "" : "s"}`;

/** @param {number} share */
export const percent = (share) => `${(100 * share).toFixed(1)}%`;

/** @param {number} n */
export const compact = (n) => short.format(n);

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(bytes || 1) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["B", "KB", "MB", "GB"][power]}`;
}

/** Gives a time with its zone. @param {string} time @param {string} [timeZone] Default: the reader's. */
export const clock = (time, timeZone) => (timeZone ? new Intl.DateTimeFormat(undefined, { ...MOMENT, timeZone }) : moment).format(new Date(time));

/** Gives the two largest units. @param {number} seconds */
export function duration(seconds) {
  const s = Math.floor(Math.max(0, seconds));
  if (seconds < 1) return `${Math.round(Math.max(0, seconds) * 1000)}ms`;
  if (s < 60) return `${s < 10 ? seconds.toFixed(1) : s}s`;
  if (s < 3600) return `${Math.floor(s / 60)}m ${s % 60}s`;
  if (s < 86400) return `${Math.floor(s / 3600)}h ${Math.floor((s % 3600) / 60)}m`;
  return `${Math.floor(s / 86400)}d ${Math.floor((s % 86400) / 3600)}h`;
}

/** @param {string} from @param {string | null} [to] Default: now. */
export const between = (from, to) => duration(((to ? Date.parse(to) : Date.now()) - Date.parse(from)) / 1000);

/** @param {string} time */
export function relative(time) {
  const seconds = Math.round((Date.parse(time) - Date.now()) / 1000);
  if (Math.abs(seconds) < 2) return "just now";
  const span = Math.abs(seconds) < 60 ? `${Math.abs(seconds)}s` : duration(Math.abs(seconds));
  return seconds > 0 ? `in ${span}` : `${span.split(" ")[0]} ago`;
}

/** @param {import("./types.js").Usage} [usage] */
export const tokens = (usage) => (usage?.model_calls ? compact(usage.input_tokens + usage.output_tokens) : "–");

/** @param {import("./types.js").Usage} [usage] */
export function cost(usage) {
  if (!usage?.model_calls) return "–";
  return usage.cost_usd === null ? "unknown" : dollars(usage.cost_usd);
}

/** @param {number} amount */
export function dollars(amount) {
  if (amount > 0 && amount < 0.0001) return "<$0.0001";
  return `$${amount.toFixed(amount > 0 && amount < 0.1 ? 4 : 2).replace(/(\.\d\d\d*?)0+$/, "$1")}`;
}

/** Gives one of the API's phrases a capital letter, unless it starts with an id or a path. @param {string} text */
export const sentence = (text) => text.replace(/^[a-z](?=[a-z']*([ ,:]|$))/, (first) => first.toUpperCase());

/**
 * Parts an error's title from the rest. A failed command's output starts on the title's line, as the worker's describeFailure has it.
 * @param {string} error @returns {[title: string, rest: string]}
 */
export function splitError(error) {
  const [, title = error, rest = ""] = error.match(/^(the [^\n:]+? (?:exited with -?\d+|timed out)): (.*)/s) ?? error.match(/^(.*?)\n(.*)/s) ?? [];
  return [title, rest];
}

/** An error of several lines goes on with a command's output, which has its cause at the end. @param {string} error */
export function errorLine(error) {
  const lines = error.trim().split("\n");
  return lines.length === 1 ? lines[0] : `${headline(lines[0], 100)} … ${lines.at(-1)}`;
}

/** Gives the first line of Markdown, without its commonest marks. @param {string} text */
export const gist = (text, most = 160) => headline(text.replace(/^[#\s]+/, "").slice(0, 2 * most).replace(/\*\*|`/g, ""), most);

/** Gives a text's first line, cut short. @param {string} text */
export function headline(text, most = 160) {
  const line = text.trimStart().slice(0, most + 1).split("\n")[0];
  return line.length > most ? `${line.slice(0, most).toWellFormed()}…` : line;
}
