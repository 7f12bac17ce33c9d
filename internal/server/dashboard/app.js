// Shows the page that the address names.

import { abandonReads, send } from "./api.js";
import { batchPage, batchesPage } from "./batches.js";
import { boardPage } from "./board.js";
import { cardPage } from "./card.js";
import { cronJobPage, cronPage } from "./cron.js";
import { closeDialogs } from "./dialogs.js";
import { find, h, update } from "./dom.js";
import { fleetPage } from "./fleet.js";
import { button } from "./forms.js";
import { watchHealth } from "./health.js";
import { empty, heading, panel } from "./parts.js";
import { reviewPage } from "./review.js";
import { isAdmin, mayStart, me } from "./role.js";
import { runPage } from "./run.js";
import { newRun, runsPage } from "./runs.js";
import { turnPage } from "./scroll.js";
import { auditPage, tokensPage } from "./team.js";
import { webhookPage, webhooksPage } from "./webhooks.js";

/** @typedef {(place: import("./types.js").Place) => Node} Page */

/** @type {Map<string, Page[]>} Each section's list, and its page for one thing. */
const SECTIONS = new Map([
  ["", [reviewPage]],
  ["runs", [runsPage, runPage]],
  ["cron", [cronPage, cronJobPage]],
  ["board", [boardPage, cardPage]],
  ["batches", [batchesPage, batchPage]],
  ["fleet", [fleetPage]],
  ["tokens", [tokensPage]],
  ["audit", [auditPage]],
  ["webhooks", [webhooksPage, webhookPage]],
]);
const ADMIN_SECTIONS = ["tokens", "audit", "webhooks"];
const THEMES = ["auto", "light", "dark"];

const content = find("#page");
let leave = new AbortController();

/** @param {string} title @param {string} text @returns {Page} */
const deadEnd = (title, text) => () => h("div.stack", null, heading(title), panel("", empty(text)));

/** @param {string} section @param {string} id @returns {Page} */
function pageOf(section, id) {
  if (ADMIN_SECTIONS.includes(section) && me.name && !isAdmin()) return deadEnd("For admins", `You are signed in as ${me.name}, with the role ${me.role}.`);
  return SECTIONS.get(section)?.[id ? 1 : 0] ?? deadEnd("No such page", "Check the address, or choose a page from the menu.");
}

function show() {
  leave.abort();
  leave = new AbortController();
  abandonReads();
  closeDialogs();
  turnPage(content);
  const [where, query] = location.hash.slice(2).split("?");
  const [section, id = ""] = where.split("/");
  const current = `#/${ADMIN_SECTIONS.includes(section) ? ADMIN_SECTIONS[0] : section}`;
  for (const link of document.querySelectorAll(".side nav a")) {
    link.ariaCurrent = link.getAttribute("href") === current ? "page" : null;
    if (link.ariaCurrent) document.title = `${id || link.textContent} · drover`;
  }
  content.replaceChildren(pageOf(section, id)({ id, query: Object.fromEntries(new URLSearchParams(query)), signal: leave.signal }));
}

/** @type {string | undefined} Who the page was last drawn for. */
let drawnFor;

function showForRole() {
  if (drawnFor === me.name) return;
  drawnFor = me.name;
  find("#admin").hidden = !isAdmin();
  update(find("#new-run"), mayStart() && button("New run", newRun, "primary"));
  update(find("#me"), me.name && `${me.name}, ${me.role}`);
  show();
}

/** @param {string} theme */
function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  localStorage.setItem("theme", theme);
  find("#theme").textContent = `Theme: ${theme}`;
  find("#theme").onclick = () => setTheme(THEMES[(THEMES.indexOf(theme) + 1) % THEMES.length]);
}

/** A sign-out that the server has not confirmed is an error, since a copy of the sign-in would still work. */
async function signOut() {
  await send("/signout");
  localStorage.removeItem("proof");
  sessionStorage.clear();
  location.replace("/signin");
}

find("#skip").onclick = () => find("main").focus();
find("#sign-out").replaceWith(button("Sign out", signOut, "quiet"));
addEventListener("hashchange", () => {
  show();
  find("main").focus({ preventScroll: true });
});
setTheme(localStorage.getItem("theme") ?? THEMES[0]);
watchHealth(find("#health"), showForRole);
