/**
 * Tells what a field holds, if that is not the text that was typed in it.
 * @this {HTMLInputElement}
 * @param {string} text
 * @returns {?{value: ?string, left: boolean}} The value is null for a password. left says that the focus has moved on.
 */
function held(text) {
  if (!this.isConnected) return null;
  const value = this.isContentEditable ? this.innerText : this.value;
  // An editor has its own ways with spaces and line ends.
  const plain = (/** @type {string} */ s) => (this.isContentEditable ? s.replace(/\s+/g, " ").trim() : s.replace(/\r\n?/g, "\n"));
  if (plain(value) === plain(text)) return null;
  const secret = this.type === "password" || /password/.test(this.autocomplete);
  return { value: secret ? null : value, left: /** @type {Document | ShadowRoot} */ (this.getRootNode()).activeElement !== this };
}
