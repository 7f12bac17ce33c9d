// The fields for a job's choices.

import { get } from "./api.js";
import { h } from "./dom.js";
import { checkbox, field, select } from "./forms.js";
import { isAdmin, me } from "./role.js";

/** @import { Child } from "./dom.js" */

/** @param {string} label @param {string} name @param {string} [placeholder] */
export const timeField = (label, name, placeholder = "30m, or seconds") => field(label, name, { placeholder, "data-time": true });

export const limitFields = () => [
  field("Budget in dollars", "budget_usd", { type: "number", min: 0, step: "any" }),
  field("Budget in tokens", "budget_tokens", { type: "number", min: 1 }),
  field("Most steps", "max_steps", { type: "number", min: 1 }),
  timeField("Timeout", "timeout"),
  field("Model", "model"),
];

/** @param {boolean} renews Whether a budget is to be raised, unless the user says otherwise. */
export const retryFields = (renews) => [
  checkbox("Raise any budget by what was spent, so that all of it is left", "renew_budget", renews),
  h("details", null, h("summary", null, "Other limits, or another model"), h("div.options", null, limitFields())),
];

/** The job flags, folded away. A submitter is not asked for what only its profile decides. @param {Child} [more] */
export async function jobOptions(more) {
  /** @type {{toolsets: string[], backends: string[], profiles: string[]}} */
  const choices = await get("/v1/choices");
  const options = (/** @type {string[]} */ values) => values.map((value) => /** @type {[string, string]} */ ([value, value]));
  return h("details", null, h("summary", null, "Options"), h("div.options", null,
    more,
    select("Profile", "profile", me.profiles ? options(me.profiles) : [["", "Default"], ...options(choices.profiles)]),
    limitFields(),
    field("Toolsets", "toolsets", { placeholder: "terminal, file", list: "toolsets" }),
    h("datalist", { id: "toolsets" }, choices.toolsets.map((name) => h("option", null, name))),
    isAdmin() && [
      select("Backend", "backend", [["", "Default"], ...options(choices.backends)]),
      field("Image", "image"),
      field("Folder", "cwd", { placeholder: "A fresh one" }),
      field("Queue", "queue"),
      field("Repository", "repo", { placeholder: "Its URL" }),
      field("Check", "check_command", { placeholder: "A command that must pass" }),
    ]));
}
