// Makes and updates elements. Text only ever becomes a text node, and the
// page's policy forbids every way of making markup from it.

/** @typedef {Node | string | number | false | null | undefined | Child[]} Child */
/** @typedef {(event: MouseEvent & KeyboardEvent & {currentTarget: HTMLElement}) => unknown} Handler */
/** @typedef {Record<string, string | number | boolean | null | undefined | Handler | Record<string, string | number>>} Attributes */

const SVG_TAGS = ["svg", "path"];

/** @type {WeakMap<Node, Attributes>} Each element's handlers, by name. */
const handlers = new WeakMap();

/**
 * @param {string} tag With its classes, as in "p.faint.small".
 * @param {Attributes | null} [attributes] Also handlers such as onclick, and style as an object.
 * @param {...Child} children
 * @returns {HTMLElement}
 */
export function h(tag, attributes, ...children) {
  const [name, ...classes] = tag.split(".").filter(Boolean);
  const namespace = SVG_TAGS.includes(name) ? "http://www.w3.org/2000/svg" : "http://www.w3.org/1999/xhtml";
  const element = /** @type {HTMLElement} */ (document.createElementNS(namespace, name));
  if (classes.length) element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes ?? {})) {
    if (key === "style") {
      Object.assign(element.style, value);
    } else if (key.startsWith("on")) {
      Object.assign(element, { [key]: value });
      handlers.set(element, { ...handlers.get(element), [key]: value });
    } else if (value !== undefined && value !== null && value !== false) {
      element.setAttribute(key, value === true ? "" : String(value));
    }
  }
  append(element, children);
  return element;
}

/** @param {Element} parent @param {Child} child */
export function append(parent, child) {
  if (Array.isArray(child)) for (const each of child) append(parent, each);
  else if (child || child === 0) parent.append(typeof child === "number" ? String(child) : child);
}

/** Returns an element that the page is known to have. @param {string} selector */
export const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/**
 * Gives an element these children, and keeps the nodes that it can, so that focus,
 * selections and typed text outlast an update. A data-key says which is which.
 * @param {Element} parent
 * @param {...Child} children
 */
export function update(parent, ...children) {
  const around = [];
  for (let node = document.activeElement; node && parent.contains(node); node = node.parentElement) around.push(node);
  updateChildren(parent, h("div", null, children));
  // If what had the focus is gone, the keyboard goes on from where it was.
  const nearest = around.find((node) => node.isConnected);
  if (nearest !== around[0] && nearest instanceof HTMLElement) {
    nearest.tabIndex = -1;
    nearest.focus({ preventScroll: true });
  }
}

/** @param {Node} node */
const kindOf = (node) => (node instanceof Element ? `${node.nodeName} ${node.getAttribute("class")} ${node.getAttribute("data-key")}` : "text");

/** @param {Element} parent @param {Element} wanted */
function updateChildren(parent, wanted) {
  const spare = Map.groupBy([...parent.childNodes], kindOf);
  const nodes = [...wanted.childNodes].map((fresh) => {
    const old = spare.get(kindOf(fresh))?.shift();
    if (old) updateNode(old, fresh);
    return old ?? fresh;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {Node} old @param {Node} fresh */
function updateNode(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  // An update must not undo what the user has typed or opened, or what a part has loaded for itself.
  if (old.matches("form, details, drover-part, .folded, [aria-busy]")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (value === old.getAttribute(name) || name === "tabindex") continue;
    // The page's policy lets a script set styles, but not the attribute.
    if (name === "style" && old instanceof HTMLElement) old.style.cssText = value ?? "";
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  Object.assign(old, handlers.get(fresh));
  updateChildren(old, fresh);
}
