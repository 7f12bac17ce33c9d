// Tokens and the audit log, for admins.

import { get, getPage, path, send } from "./api.js";
import { confirmButton, dialog, overlay } from "./dialogs.js";
import { h } from "./dom.js";
import { clock } from "./format.js";
import { button, field, select, toast } from "./forms.js";
import { live } from "./live.js";
import { timeField } from "./options.js";
import { badge, empty, heading, opener, pager, panel, table, tabs, when } from "./parts.js";

/** @import { Child } from "./dom.js" */
/** @import { AuditEntry, Place, Token } from "./types.js" */

const PAGES = [["#/tokens", "Tokens"], ["#/audit", "Audit log"], ["#/webhooks", "Webhooks"]];

/** @type {Record<string, string>} The pages of the things that actions are about, by the start of an action's name. */
const TARGET_PAGES = { run: "#/runs/", cron: "#/cron/", card: "#/board/", batch: "#/batches/", webhook: "#/webhooks/" };

/** @param {string} title @param {Child} [buttons] */
export const adminHeading = (title, buttons) => [heading(title, buttons), tabs("Admin", PAGES.map(([href, text]) => ({ href, text, current: text === title })))];

/** @param {Place} place */
export const tokensPage = ({ signal }) => live(signal, async () => {
  /** @type {Token[]} */
  const tokens = await get("/v1/tokens");
  const revoke = (/** @type {Token} */ token) =>
    confirmButton("Revoke", token.name, "Its sign-ins and streams end at once. The work that it started goes on.", () => send(path`/v1/tokens/${token.name}`, {}, "DELETE"));
  const list = table([
    ["Name", "main", (token) => opener(undefined, token.name, token.profiles && `Profiles: ${token.profiles.join(", ")}`)],
    ["Role", "", (token) => token.role],
    ["Made by", "faint.wide", (token) => token.created_by],
    ["Created", "number.faint.wide", (token) => when(token.created_at)],
    ["Expires", "number.faint", ({ expires_at: at }) => (at ? (Date.parse(at) < Date.now() ? badge("expired") : when(at)) : "never")],
    ["", "number", revoke],
  ], tokens, (token) => token.name);
  return [adminHeading("Tokens", button("New token", newToken)), panel("", tokens.length ? list : empty("No named tokens", "Give each teammate and each program its own."))];
});

function newToken() {
  const fields = [
    field("Name", "name", { required: true }),
    select("Role", "role", [["viewer", "Viewer: reads everything"], ["submitter", "Submitter: also starts and manages its own work"], ["admin", "Admin: may do everything"]]),
    field("A submitter's profiles", "profiles", { placeholder: "Any" }),
    timeField("Expires after", "expires", "Never, or such as 30d"),
  ];
  dialog("New token", fields, "Create", async (values) => {
    const { name, token } = await send("/v1/tokens", values);
    // Browsers give the clipboard only to pages on HTTPS or on this machine.
    const copy = isSecureContext && button("Copy", () => navigator.clipboard.writeText(token).then(() => toast("The token is copied.")), "primary");
    setTimeout(() => overlay(`The token ${name}`, [h("p", null, "Copy it now. It is shown only this once."), h("pre.command.secret", null, token)], copy));
  });
}

/** @param {Place} place */
export const auditPage = ({ query, signal }) => live(signal, async () => {
  /** @type {{items: AuditEntry[], next: string}} */
  const { items, next } = await getPage("/v1/audit", { cursor: query.cursor });
  const change = (/** @type {AuditEntry} */ entry) => {
    const page = !entry.action.endsWith(".remove") && TARGET_PAGES[entry.action.split(".")[0]];
    return opener(page ? page + encodeURIComponent(entry.target) : undefined, `${entry.action} ${entry.target}`, [entry.detail, entry.run && `by the agent of ${entry.run}`].filter(Boolean).join(", "));
  };
  const list = table([
    ["Who", "", (entry) => entry.who],
    ["Change", "main", change],
    ["When", "faint.wide", (entry) => clock(entry.at)],
    ["Age", "number.faint", (entry) => when(entry.at)],
  ], items, (entry) => `${entry.at} ${entry.target}`);
  return [adminHeading("Audit log"), panel("", items.length ? list : empty("Nothing has been changed yet")), pager("#/audit", query, next)];
});
