// Text reaches the page only through append and title, never as markup.

/**
 * @typedef {{id: string, row: number, sample: number, status: string, run_id: string, output: string, error?: string, answer?: string,
 *   reason?: string, unreadable?: boolean, score: number, reward?: number, tries: number, steps: number, seconds: number,
 *   usage: {input_tokens: number, output_tokens: number, cost_usd: number | null}}} Trial
 * @typedef {{kind: string, label: string, text: string}} Block
 */

const PAGE = 50, STATUSES = ["passed", "failed", "unscored", "error"];
/** Returns one of the page's own elements, whichever kind it is. @param {string} id */
const $ = id => /** @type {HTMLInputElement & HTMLDialogElement} */ (document.getElementById(id));
/** @param {number} n */
const format = n => n.toLocaleString("en", { maximumFractionDigits: n < 10 ? 2 : 0 });
/** @param {Trial} t */
const tokens = t => t.usage.input_tokens + t.usage.output_tokens;
/** @param {Trial} t */
const dollars = t => t.usage.cost_usd ?? -1;
/** @param {Trial} t */
const cost = t => dollars(t) < 0 ? "unknown" : `$${dollars(t).toLocaleString("en", { maximumSignificantDigits: 3 })}`;
/** @param {Trial} t */
const said = t => t.error || t.output;
/** @param {Trial} t */
const anchor = t => `#${t.row}.${t.sample}`;

/** @param {string} tag @param {string} className @param {...(Node | string)} children */
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/** @type {Trial[]} */
const trials = Array.from(document.querySelectorAll("script.result"), s => JSON.parse(s.textContent));
trials.sort((a, b) => a.row - b.row || a.sample - b.sample);
for (const number of document.querySelectorAll("data")) number.textContent = format(Number(number.textContent));

/** Draws a histogram whose bars are split by status. @param {string} title @param {(t: Trial) => number} measure @param {number} narrowest */
function plot(title, measure, narrowest) {
  const values = trials.map(measure).sort((a, b) => a - b), top = values.at(-1);
  if (!top) return;
  const rough = Math.max(top / 24, narrowest), unit = 10 ** Math.floor(Math.log10(rough));
  const width = unit * ([1, 2, 5].find(n => n * unit >= rough) ?? 10);
  /** @type {string[][]} */
  const bins = Array.from({ length: Math.max(8, 2 * Math.floor(top / width / 2) + 2) }, () => []);
  for (const t of trials) bins[Math.floor(measure(t) / width)].push(t.status);
  const tallest = Math.max(...bins.map(bin => bin.length));
  const bars = bins.map((bin, i) => {
    const bar = make("div", "");
    bar.title = width === 1 && narrowest === 1 ? format(i) : `${format(i * width)} to ${format((i + 1) * width)}`;
    for (const status of STATUSES) {
      const count = bin.filter(s => s === status).length;
      if (!count) continue;
      bar.appendChild(make("i", status)).style.height = `${100 * count / tallest}%`;
      bar.title += `\n${count} ${status}`;
    }
    return bar;
  });
  const at = (/** @type {number} */ share) => format(values[Math.ceil(share * values.length) - 1]);
  const ticks = [0, 0.5, 1].map(share => make("span", "", format(share * bins.length * width)));
  $("plots").append(make("div", "card", make("h2", "", title),
    make("p", "faint", `median ${at(0.5)} · p95 ${at(0.95)} · max ${at(1)}`),
    make("div", "bars", ...bars), make("div", "axis faint", ...ticks)));
}
plot("Steps per trial", t => t.steps, 1);
plot("Seconds per trial", t => t.seconds, 0.01);
plot("Tokens per trial", tokens, 1);

/** @type {{name: string, key: (t: Trial) => number | string, cell?: (t: Trial) => Node | string, style?: string}[]} */
const columns = [
  { name: "Id", key: t => t.row, cell: t => Object.assign(make("a", "", t.id), { href: anchor(t) }) },
  { name: "Sample", key: t => t.sample, style: "number" },
  { name: "Status", key: t => STATUSES.indexOf(t.status), cell: t => make("span", `status ${t.status}`, t.status) },
  { name: "Steps", key: t => t.steps, style: "number" },
  { name: "Seconds", key: t => t.seconds, style: "number" },
  { name: "Tokens", key: tokens, style: "number" },
  { name: "Cost", key: dollars, cell: cost, style: "number" },
  { name: "Answer or error", key: said, cell: t => said(t).slice(0, 200), style: "answer" },
];
let first = 0;

function showTable() {
  const status = $("status").value, wanted = $("search").value.toLowerCase();
  const found = trials.filter(t => (!status || t.status === status || status === "unreadable" && t.unreadable) &&
    (!wanted || [t.id, t.output, t.error].join("\n").toLowerCase().includes(wanted)));
  const shown = found.slice(first, first + PAGE);
  $("trials").replaceChildren(...shown.map(t => {
    const row = make("tr", "", ...columns.map(c => make("td", c.style ?? "", c.cell ? c.cell(t) : format(Number(c.key(t))))));
    row.onclick = () => { location.hash = anchor(t); };
    return row;
  }));
  $("range").textContent = found.length ? `${format(first + 1)} to ${format(first + shown.length)} of ${format(found.length)}` : "No trial matches.";
  $("previous").disabled = first === 0;
  $("next").disabled = first + PAGE >= found.length;
}

/** @param {number} start */
function turnTo(start) {
  first = start;
  showTable();
}

for (const { name, key, style } of columns) {
  const heading = $("columns").appendChild(make("th", style ?? "", make("button", "", name)));
  heading.onclick = () => {
    const sign = heading.ariaSort === "descending" ? 1 : -1;
    for (const other of $("columns").children) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    trials.sort((a, b) => sign * (Number(key(a) > key(b)) - Number(key(a) < key(b))));
    turnTo(0);
  };
}
$("filters").oninput = () => turnTo(0);
$("filters").onsubmit = event => event.preventDefault();
$("previous").onclick = () => turnTo(first - PAGE);
$("next").onclick = () => turnTo(first + PAGE);

/** @param {Trial} t @returns {Block[]} */
function blocksOf(t) {
  const start = `{"run_id":${JSON.stringify(t.run_id)},`;
  for (const script of document.querySelectorAll("script.transcript")) {
    if (/** @type {Text} */ (script.firstChild).substringData(0, start.length) === start) return JSON.parse(script.textContent).blocks ?? [];
  }
  return [];
}

// showTrial opens the trial that the address names, so that it can be linked to.
function showTrial() {
  const t = trials.find(t => anchor(t) === location.hash);
  if (!t) return $("trial").close();
  const facts = [`sample ${t.sample}`, `steps: ${t.steps}`, `${format(t.seconds)} s`, `${format(tokens(t))} tokens`, `cost ${cost(t)}`, t.run_id];
  if ("reward" in t) facts.unshift(`reward ${t.reward}`);
  else if (t.score > 0 && t.score < 1) facts.unshift(`score ${format(t.score)}`);
  if (t.unreadable) facts.unshift("no answer could be read");
  if (t.answer) facts.unshift(`read as ${t.answer}`);
  if (t.tries > 1) facts.push(`try ${t.tries}`);
  const blocks = [...(t.error ? [{ kind: "error", label: "Error", text: t.error }] : []), ...blocksOf(t)];
  if (t.reason) blocks.push({ kind: "note", label: "Reason for the score", text: t.reason });
  $("title").textContent = t.id;
  $("blocks").replaceChildren(
    make("p", "legend", make("span", `status ${t.status}`, t.status), make("span", "faint", facts.join(" · "))),
    ...blocks.map(b => make("div", `block ${b.kind}`, make("h2", "", b.label), make("pre", "", b.text))));
  if (!$("trial").open) $("trial").showModal();
  $("trial").scrollTop = 0;
}
$("trial").onclose = () => { location.hash = "none"; };
$("trial").onclick = event => { if (event.offsetX < 0) $("trial").close(); };
window.onhashchange = showTrial;
showTable();
showTrial();
