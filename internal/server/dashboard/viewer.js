// Shows a file that an agent or a person made. HTML and SVG can hold scripts, so they are shown as their source.

import { base64Of, download, getStart } from "./api.js";
import { overlay } from "./dialogs.js";
import { h } from "./dom.js";
import { size } from "./format.js";
import { button } from "./forms.js";
import { loaded } from "./live.js";
import { markdown } from "./markdown.js";
import { notice } from "./parts.js";

const MOST_TEXT_BYTES = 512 << 10;
const MOST_PICTURE_BYTES = 16 << 20;
const PICTURES = new Map([["png", "image/png"], ["jpg", "image/jpeg"], ["jpeg", "image/jpeg"], ["gif", "image/gif"], ["webp", "image/webp"]]);

/** @param {string} name @param {string} url */
export const downloadButton = (name, url) => button("Download", () => download(url, name.slice(name.lastIndexOf("/") + 1)));

/** A file's name, which opens the file. @param {string} name @param {string} url @param {string} [label] */
export function fileButton(name, url, label = name) {
  const open = () => overlay(name, loaded(url, () => contentOf(name, url)), downloadButton(name, url));
  return h("button.link", { type: "button", onclick: open }, label);
}

/** @param {string} name @param {string} url */
async function contentOf(name, url) {
  const extension = name.slice(name.lastIndexOf(".") + 1).toLowerCase();
  const type = PICTURES.get(extension);
  const { bytes, cut } = await getStart(url, type ? MOST_PICTURE_BYTES : MOST_TEXT_BYTES);
  if (type && !cut) return h("img.picture", { alt: name, src: `data:${type};base64,${await base64Of(new Blob([bytes]))}` });
  if (type || bytes.includes(0)) return h("p.faint", null, "This file cannot be shown here. Download it.");
  const text = new TextDecoder().decode(bytes);
  if (!text) return h("p.faint", null, "This file is empty.");
  return [
    cut && notice("warn", "Cut short", `Only the first ${size(MOST_TEXT_BYTES)} are shown. Download it for the rest.`),
    ["md", "markdown"].includes(extension) ? markdown(text) : h("pre", null, text),
  ];
}
