// Brings Back to where the reader was. The browser would try before the page has its content.

history.scrollRestoration = "manual";

/** @type {Map<number, number>} How far down each entry of the history was left. */
const tops = new Map();
/** @type {number | undefined} */
let entry;

/** Call it before the old page goes. It scrolls once the new one is drawn. @param {HTMLElement} content */
export function turnPage(content) {
  if (entry !== undefined) tops.set(entry, scrollY);
  if (history.state === null) history.replaceState(Math.random(), "");
  entry = history.state;
  const [mine, top] = [entry, tops.get(history.state)];
  const look = () => {
    if (mine !== entry) return;
    if (content.querySelector("[aria-busy]")) requestAnimationFrame(look);
    else scrollTo(0, top ?? 0);
  };
  scrollTo(0, 0);
  if (top) requestAnimationFrame(look);
}
