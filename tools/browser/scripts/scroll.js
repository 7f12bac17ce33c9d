/**
 * Scrolls the page or, where that does not move, the pane in the middle of it.
 * @this {Document}
 * @param {number} top pixels down
 * @returns {boolean} whether anything moved.
 */
function scroll(top) {
  const panes = [this.scrollingElement];
  for (let e = this.elementFromPoint(innerWidth / 2, innerHeight / 2); e; e = e.parentElement) panes.push(e);
  return panes.filter((pane) => pane !== null).some((pane) => {
    const before = pane.scrollTop;
    pane.scrollBy({ top, behavior: "instant" });
    return pane.scrollTop !== before;
  });
}
