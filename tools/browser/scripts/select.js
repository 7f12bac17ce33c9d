/**
 * Focuses a field and selects its text, so that typing replaces it.
 * @this {HTMLInputElement & Pick<HTMLSelectElement, "options">}
 * @param {string} text
 * @returns {boolean} false if the field takes no typing, and has been set to the text.
 */
function select(text) {
  if (!this.isConnected) throw "it has left the page, so take a new snapshot";
  if (this.matches(":disabled") || this.readOnly) throw "it is disabled or read-only";
  const changed = () => {
    for (const type of ["input", "change"]) this.dispatchEvent(new Event(type, { bubbles: true }));
    return false;
  };
  this.focus();

  if (this.localName === "select") {
    const wanted = text.trim().toLowerCase();
    const option = [...this.options].find((o) => !o.disabled && [o.label, o.value].some((s) => s.trim().toLowerCase() === wanted));
    if (!option) throw "it has no such option";
    option.selected = true;
    return changed();
  }

  /** @type {Record<string, string>} */
  const formats = { date: "2030-12-31", time: "23:59", "datetime-local": "2030-12-31T23:59", month: "2030-12", week: "2030-W52", color: "#ff0000", range: "5" };
  if (this.localName === "input" && formats[this.type]) {
    // The prototype's setter, since React ignores a change made through the element's own.
    const { set } = /** @type {{set: (value: string) => void}} */ (Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value"));
    const before = this.value;
    set.call(this, text);
    if (this.value.toLowerCase() === text.toLowerCase()) return changed();
    set.call(this, before);
    throw `it takes a value like ${formats[this.type]}`;
  }

  if (!this.matches(":read-write")) throw "it is no text field";
  if (/** @type {Document | ShadowRoot} */ (this.getRootNode()).activeElement !== this) throw "it does not take the focus";
  if (this.isContentEditable) getSelection()?.selectAllChildren(this);
  else this.select();
  return true;
}
