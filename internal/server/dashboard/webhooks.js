// Webhooks, for admins.

import { get, path, send, withQuery } from "./api.js";
import { confirmButton, dialog, overlay, quoted } from "./dialogs.js";
import { h } from "./dom.js";
import { headline } from "./format.js";
import { button, field } from "./forms.js";
import { live } from "./live.js";
import { jobOptions } from "./options.js";
import { choiceFacts, empty, facts, goTo, heading, notice, opener, panel, table } from "./parts.js";
import { adminHeading } from "./team.js";

/** @import { Place, Webhook } from "./types.js" */

/** @param {Place} place */
export const webhooksPage = ({ signal }) => live(signal, async () => {
  /** @type {Webhook[]} */
  const hooks = await get("/v1/webhooks");
  const list = table([
    ["Name", "main", (hook) => opener(path`#/webhooks/${hook.name}`, hook.name, hook.description || headline(hook.prompt))],
    ["Events", "faint", (hook) => headline(hook.events?.join(", ") ?? "all", 30)],
    ["Profile", "faint.wide", (hook) => hook.profile ?? "default"],
  ], hooks, (hook) => hook.name);
  return [
    adminHeading("Webhooks", button("New webhook", () => newWebhook(hooks))),
    panel("", hooks.length ? list : empty("No webhooks", "One starts a run for each signed request, such as a forge sends for a new issue.")),
  ];
});

/** @param {Place} place */
export const webhookPage = ({ id, signal }) => live(signal, async () => {
  const at = path`/v1/webhooks/${id}`;
  /** @type {Webhook} */
  const hook = await get(at);
  const buttons = [
    h("a", { href: withQuery("#/runs", { source: "webhook", source_id: hook.name }) }, "Its runs"),
    button("Test", () => test(hook)),
    button("Edit", () => dialog(`Edit ${quoted(hook.name)}`, hookFields(hook), "Save", (values) => save({ ...hook, events: undefined, secret_env: undefined }, values))),
    confirmButton("Remove", hook.name, "Requests to it are refused from now on. Its runs go on.", () => send(at, {}, "DELETE").then(() => goTo("#/webhooks"))),
  ];
  return [
    heading(hook.name, buttons, h("a", { href: "#/webhooks" }, "Webhooks")),
    h("div.split", null,
      h("div.stack", null, panel("Prompt", h("p.prose", { dir: "auto" }, hook.prompt)), hook.filters && panel("Filters", h("pre", null, JSON.stringify(hook.filters, null, 2)))),
      panel("Details", facts([
        ["About", hook.description],
        ["Address", `${location.origin}/webhooks/${hook.name}`],
        ["Events", hook.events?.join(", ") ?? "all"],
        ["Secret in", hook.secret_env],
        ["Deliver", hook.deliver?.join(", ")],
        ...choiceFacts(hook),
      ]))),
  ];
});

/** @param {Partial<Webhook>} hook */
const hookFields = (hook) => [
  field("Prompt, with the payload's fields as {a.b}", "prompt", { rows: 5, required: true, value: hook.prompt }),
  field("Events", "events", { placeholder: "All, or such as issues, push", value: hook.events?.join(", ") }),
  field("The servers' variable that holds its secret", "secret_env", { placeholder: "WEBHOOK_SECRET", value: hook.secret_env }),
];

/** The server splits events at commas. @param {Partial<Webhook>} kept @param {Record<string, any>} values @returns {Promise<Webhook>} */
const save = (kept, { events, ...values }) => send("/v1/webhooks", { ...kept, ...values, events: events && [events] });

/** @param {Webhook[]} existing */
async function newWebhook(existing) {
  dialog("New webhook", [field("Name", "name", { required: true }), hookFields({}), await jobOptions(field("Deliver to", "deliver"))], "Create", async (values) => {
    // The server would replace it.
    if (existing.some((hook) => hook.name === values.name.trim().toLowerCase())) throw new Error("a webhook has that name already: edit it, or choose another name");
    goTo(path`#/webhooks/${(await save({}, values)).name}`);
  });
}

/** @param {Webhook} hook */
function test(hook) {
  const fields = [
    h("p", null, "This shows the prompt that a request would make. It starts no run."),
    field("Event", "event", { placeholder: hook.events?.[0] }),
    field("Payload, as JSON", "payload", { rows: 6, placeholder: '{"issue": {"title": "It crashes"}}' }),
  ];
  dialog(`Test ${quoted(hook.name)}`, fields, "Test", async ({ event, payload = "{}" }) => {
    const { prompt, reason } = await send(path`/v1/webhooks/${hook.name}/test`, { event, payload: JSON.parse(payload), dry_run: true });
    setTimeout(() => overlay(`What ${hook.name} would do`, [notice("warn", "Ignored", reason), prompt && h("pre", null, prompt)]));
  });
}
