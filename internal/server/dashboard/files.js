// Lists a run's files, a folder at a time.

import { download, get, path, withQuery } from "./api.js";
import { h } from "./dom.js";
import { count, size } from "./format.js";
import { button } from "./forms.js";
import { growing } from "./parts.js";
import { fileButton } from "./viewer.js";

/** @typedef {{path: string, type: "file" | "link" | "folder", size: number, link?: string}} StoredFile */

/** @param {string} run */
export async function filesOf(run) {
  /** @type {StoredFile[]} */
  const entries = await get(path`/v1/runs/${run}/files`);
  const files = entries.filter((entry) => entry.type !== "folder");
  if (entries.length === 0) return h("p.faint", null, "Its folder is empty.");
  return [
    h("div.row.spread", null,
      h("p", null, `${count(files.length, "file")}, ${size(files.reduce((sum, file) => sum + file.size, 0))}`),
      button("Download all", () => download(path`/v1/runs/${run}/archive`, `${run}.tar`), "quiet")),
    folder(run, "", entries),
  ];
}

/** @param {string} run @param {string} prefix @param {StoredFile[]} entries All that are below the prefix. @returns {HTMLElement} */
function folder(run, prefix, entries) {
  const byName = [...Map.groupBy(entries, (entry) => entry.path.slice(prefix.length).split("/")[0])];
  const isFolder = (/** @type {StoredFile[]} */ below) => below.length > 1 || below[0].type === "folder" || below[0].path.includes("/", prefix.length);
  byName.sort(([, a], [, b]) => Number(isFolder(b)) - Number(isFolder(a)));
  return growing("div.tree", byName, 30, "entries", ([name, below]) =>
    isFolder(below) ? subfolder(run, prefix, name, below) : fileRow(run, name, below[0]));
}

/** @param {string} run @param {string} prefix @param {string} name @param {StoredFile[]} below */
function subfolder(run, prefix, name, below) {
  const inside = below.filter((entry) => entry.path !== prefix + name);
  const fill = () => element.childElementCount === 1 && element.append(folder(run, `${prefix}${name}/`, inside));
  const element = h("details", { ontoggle: fill }, h("summary", null, `${name}/`));
  return element;
}

/** @param {string} run @param {string} name @param {StoredFile} file */
function fileRow(run, name, file) {
  if (file.type === "link") return h("p.row", null, name, h("span.faint", null, `→ ${file.link}`));
  const url = withQuery(path`/v1/runs/${run}/file`, { path: file.path });
  return h("p.row.spread", null, fileButton(file.path, url, name), h("span.faint.small", null, size(file.size)));
}
