// Buttons and forms that change something.

import { messageOf } from "./api.js";
import { find, h } from "./dom.js";
import { sentence } from "./format.js";
import { refresh } from "./live.js";

/** @import { Attributes, Child } from "./dom.js" */
/** @typedef {"" | "primary" | "danger" | "quiet"} Look */
/** @typedef {(values: Record<string, any>, key: string) => Promise<unknown>} Submit */

/** For this long a second press counts as a slip, since the button may have turned into its opposite. */
const SLIP_MS = 1200;

let toastTimer = 0;

/** @param {string} text */
export function toast(text) {
  const element = find("#toast");
  element.textContent = sentence(text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.replaceChildren(), 10_000);
}

addEventListener("warning", (event) => toast(/** @type {CustomEvent<string>} */ (event).detail));

/**
 * Does a button's work, once at a time. It stays enabled, and so keeps the focus.
 * @param {Element} pressed @param {() => unknown} work @param {(message: string) => void} showError
 */
async function press(pressed, work, showError) {
  if (pressed.ariaBusy) return;
  pressed.ariaBusy = "true";
  try {
    await work();
  } catch (error) {
    showError(messageOf(error));
  }
  pressed.ariaBusy = null;
  refresh();
}

/** The second click of a double one may land on whatever the first has put there. @param {MouseEvent} click */
const isSlip = (click) => click.detail > 1;

/** @param {string} label @param {() => unknown} work @param {Look} [look] */
export const button = (label, work, look = "") =>
  h(`button.${look}`, { type: "button", "data-key": label, onclick: (click) => isSlip(click) || press(click.currentTarget, work, toast) }, label);

/** A button that makes its change with no dialog. @param {string} label @param {() => Promise<unknown>} change @param {Look} [look] */
export const action = (label, change, look = "") => button(label, async () => {
  await change();
  refresh();
  await new Promise((wake) => setTimeout(wake, SLIP_MS));
}, look);

/** @param {string} label @param {string} name @param {Attributes} [attributes] With rows, it takes several lines. */
export function field(label, name, attributes = {}) {
  const input = h(attributes.rows ? "textarea" : "input", { name, autocomplete: "off", ...attributes }, attributes.rows !== undefined && String(attributes.value ?? ""));
  return h("label", null, label, input);
}

/** @param {string} label @param {string} name */
export const checkbox = (label, name, checked = false) => h("label.choice", null, h("input", { type: "checkbox", name, checked }), label);

/** @param {string} label @param {string} name @param {[value: string, text: string][]} options */
export const select = (label, name, options) =>
  h("label", null, label, h("select", { name }, options.map(([value, text]) => h("option", { value }, text))));

/** @param {HTMLElement} element */
const inputsOf = (element) => /** @type {HTMLInputElement[]} */ ([...element.querySelectorAll("[name]")]);

/** @param {HTMLInputElement} input @returns {unknown} Undefined if it was left empty. */
function valueIn(input) {
  const text = input.value.trim();
  if (input.type === "checkbox") return input.checked || undefined;
  if (input.type === "file") return input.files?.[0];
  if (!text) return undefined;
  // The API takes a length of time as seconds, or as text with a unit.
  return input.type === "number" || (input.dataset.time !== undefined && /^\d+(\.\d+)?$/.test(text)) ? Number(text) : input.value;
}

/**
 * submit gets the fields that were filled in, and an idempotency key that stays the same until they change.
 * A draft lasts until the tab closes. It comes back in a form about the same thing with the same words, so never under another question.
 * @param {string} about @param {Child} fields @param {string} verb @param {Submit} submit @param {Child} [otherButton]
 */
export function form(about, fields, verb, submit, otherButton) {
  const errorText = h("p", { role: "alert" });
  const submitButton = h("button.primary", { onclick: (click) => !isSlip(click) }, verb);
  let key = "";
  const work = async () => {
    key ||= `dashboard-${crypto.getRandomValues(new Uint32Array(4)).join("")}`;
    errorText.textContent = "";
    const values = inputsOf(element).map((input) => [input.name, valueIn(input)]);
    await submit(Object.fromEntries(values.filter(([, value]) => value !== undefined)), key);
    sessionStorage.removeItem(draftKey);
    key = "";
    element.reset();
  };
  const element = /** @type {HTMLFormElement} */ (h("form", {
    "data-key": `${about} ${verb}`,
    oninput: () => {
      key = "";
      const typed = inputsOf(element).filter((input) => input.type !== "file" && input.type !== "checkbox");
      sessionStorage.setItem(draftKey, JSON.stringify(Object.fromEntries(typed.map((input) => [input.name, input.value]))));
    },
    onkeydown: (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) element.requestSubmit();
    },
    onsubmit: (event) => {
      event.preventDefault();
      press(submitButton, work, (message) => errorText.replaceChildren(sentence(message)));
    },
  }, fields, errorText, h("div.row.buttons", null, otherButton, submitButton)));
  const draftKey = about + [...element.querySelectorAll("p, pre, .notice")].map((text) => text.textContent).join();
  /** @type {Record<string, string>} */
  const draft = JSON.parse(sessionStorage.getItem(draftKey) ?? "{}");
  for (const input of inputsOf(element)) {
    if (input.name in draft) input.value = draft[input.name];
  }
  return element;
}
