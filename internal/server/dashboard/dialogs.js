// Dialogs. Each names what it is about, and closes with its page.

import { find, h } from "./dom.js";
import { headline } from "./format.js";
import { button, form } from "./forms.js";

/** @import { Child } from "./dom.js" */
/** @import { Look, Submit } from "./forms.js" */

export function closeDialogs() {
  for (const element of document.querySelectorAll("dialog")) element.close();
}

/** Puts a name in a dialog's title. @param {string} name */
export const quoted = (name) => `“${headline(name, 80)}”`;

/** @param {string} tag @param {string} title @param {(closeButton: HTMLElement, close: () => void) => Child} draw */
function open(tag, title, draw) {
  const onclose = () => {
    element.remove();
    // The button that opened it may be gone.
    if (document.activeElement === document.body) find("main").focus({ preventScroll: true });
  };
  const element = /** @type {HTMLDialogElement} */ (h(tag, { "aria-label": title, onclose }));
  const close = () => element.close();
  element.append(h("div.stack", null, draw(h("button", { type: "button", onclick: (click) => click.detail > 1 || close() }, "Close"), close)));
  document.body.append(element);
  element.showModal();
}

/** Opens a form over the page. @param {string} title @param {Child} fields @param {string} verb @param {Submit} submit */
export const dialog = (title, fields, verb, submit) => open("dialog", title, (closeButton, close) => [
  h("h2", { dir: "auto" }, title),
  form(title, fields, verb, (values, key) => submit(values, key).then(close), closeButton),
]);

/** Shows something over the page. @param {string} title @param {Child} content @param {Child} [buttons] */
export const overlay = (title, content, buttons) => open("dialog.large", title, (closeButton) => [
  h("header.row.spread", null, h("h2", { dir: "auto" }, title), h("div.row", null, buttons, closeButton)),
  content,
]);

/**
 * A button that asks first.
 * @param {string} label @param {string} name Of what it acts on. @param {string} warning @param {Submit} work @param {Look} [look]
 */
export const confirmButton = (label, name, warning, work, look = "danger") =>
  button(label, () => dialog(`${label}: ${quoted(name)}?`, h("p", null, warning), label, work), look);
