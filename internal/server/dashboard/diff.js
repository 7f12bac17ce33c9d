// Shows what a run, or one of its steps, changed.

import { download, getStart, path, withQuery } from "./api.js";
import { h } from "./dom.js";
import { count, size } from "./format.js";
import { button } from "./forms.js";
import { disclosure } from "./live.js";
import { growing, notice } from "./parts.js";
import { MOST_LINES, parsePatch } from "./patch.js";

/** @import { FileChange, Line } from "./patch.js" */

const MOST_BYTES = 32 << 20;
/** Files start open until this many of their lines are shown. */
const OPEN_LINES = 400;

/** @param {string} run @param {number} [step] */
export async function diffOf(run, step) {
  const url = withQuery(path`/v1/runs/${run}/diff`, { step });
  const { bytes, cut, warning } = await getStart(url, MOST_BYTES);
  const files = parsePatch(new TextDecoder().decode(bytes));
  const leftOut = notice("warn", "Left out", warning);
  if (files.length === 0) return [leftOut, h("p.faint", null, "No file changed.")];
  let room = OPEN_LINES;
  return [
    leftOut,
    cut && notice("warn", "Cut short", `Only the first ${size(MOST_BYTES)} of the patch are read, so more has changed than is listed. Download it for the rest.`),
    h("div.row.spread", null,
      h("p.row", null, count(files.length, "file"), counts(files)),
      button("Download the patch", () => download(url, `${run}${step ? `-step-${step}` : ""}.patch`), "quiet")),
    growing("div.patches", files, 50, "files", (file) => {
      const fits = file.lines.length <= room;
      if (fits) room -= file.lines.length;
      return fileChange(file, fits);
    }),
  ];
}

/** @param {FileChange[]} files */
function counts(files) {
  const total = (/** @type {"added" | "removed"} */ kind) => files.reduce((sum, file) => sum + file[kind], 0);
  return h("span.counts", null, h("span.toned", { "data-tone": "good" }, `+${total("added")}`), " ", h("span.toned", { "data-tone": "bad" }, `−${total("removed")}`));
}

/** @param {FileChange} file @param {boolean} open */
function fileChange(file, open) {
  const title = [h("code", null, file.name), h("span.faint.small", null, file.note), file.lines.length > 0 && counts([file])];
  if (file.lines.length === 0) return h("p.bare", null, title);
  return disclosure(title, file.name, async () => [
    file.cut && h("p.faint.small", null, `Only the first ${count(MOST_LINES, "line")} can be shown. The patch has them all.`),
    growing("div.lines", file.lines, 1000, "lines", drawLine),
  ], open);
}

/** The numbers are drawn by the style sheet, so that a copy of the lines leaves them out. @param {Line} line */
const drawLine = (line) => h(`div.line.${line.kind}`, null, h("i", { "data-number": line.old }), h("i", { "data-number": line.new }), h("code", null, line.text));
