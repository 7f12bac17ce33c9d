/**
 * Brings an element under the mouse's reach, or throws why a click would miss it.
 * @this {HTMLElement}
 * @returns {boolean} false if the element needs no mouse, and has been clicked.
 */
function aim() {
  if (!this.isConnected) throw "it has left the page, so take a new snapshot";
  if (this.matches(":disabled")) throw "it is disabled";

  // A select's list is drawn outside the page.
  const select = this.localName === "option" && this.closest("select");
  if (select) {
    const option = /** @type {HTMLOptionElement} */ (this);
    option.selected = !(select.multiple && option.selected);
    for (const type of ["input", "change"]) select.dispatchEvent(new Event(type, { bubbles: true }));
    return false;
  }
  const list = /** @type {HTMLSelectElement} */ (this);
  if (this.localName === "select" && !list.multiple && list.size <= 1) {
    this.focus();
    return false;
  }

  this.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
  const box = this.getClientRects()[0];
  if (!box) throw "it is not visible";
  const root = /** @type {Document | ShadowRoot} */ (this.getRootNode());
  const hit = /** @type {HTMLElement | null} */ (root.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
  if (this.contains(hit)) return true;

  // Such as a checkbox that is hidden behind a drawn one.
  if (!hit || hit.contains(this) || this.matches("[type=checkbox], [type=radio]") || hit.closest("label")?.control === this) {
    this.click();
    return false;
  }
  throw `it is covered by <${hit.localName}> ${JSON.stringify((hit.innerText ?? "").slice(0, 80))}`;
}
