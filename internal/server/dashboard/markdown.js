// Shows Markdown. The server parses it, and only elements from the list below are made.

import { send } from "./api.js";
import { h } from "./dom.js";
import { loaded } from "./live.js";
import { outsideLink } from "./parts.js";

/** @typedef {{open?: string, close?: boolean, text?: string, link?: string, start?: number, align?: string}} Token */

const ELEMENTS = ["p", "blockquote", "hr", "ul", "ol", "li", "pre", "code", "strong", "em", "del", "table", "tr", "th", "td"];

/** Shows the text as it is until it has been parsed, and for good if it is too long for that. @param {string} text */
export function markdown(text) {
  const plain = () => h("p.prose", { dir: "auto" }, text);
  return loaded(text, () => send("/v1/markdown", { text }).then(build, plain), plain());
}

/** @param {Token[]} tokens */
function build(tokens) {
  const root = h("div.markdown");
  const open = [root];
  for (const token of tokens) {
    const parent = open[open.length - 1];
    if (token.close) open.pop();
    else if (token.open) open.push(parent.appendChild(elementOf(token)));
    else parent.append(token.text ?? "");
  }
  return root;
}

/** @param {Token} token */
function elementOf({ open: name = "", link = "", start, align }) {
  if (name === "a") return outsideLink(link, null);
  // The page's own headings come first in rank.
  if (/^h[1-6]$/.test(name)) return h(`h${Math.min(6, Number(name[1]) + 2)}`, { dir: "auto" });
  // A wide table scrolls, which the keyboard can do only to what has the focus.
  const attributes = { start, dir: name === "p" && "auto", tabindex: name === "table" && 0, style: { textAlign: align ?? "" } };
  return h(ELEMENTS.includes(name) ? name : "span", attributes);
}
