// Knows who is signed in, so that pages offer only what the server would allow.

import { get } from "./api.js";

/** @import { Creator, Identity } from "./types.js" */

/** Signs comments and answers. The server puts a named token's own name in its place. */
export const AUTHOR = "dashboard";

/** @type {Identity} Until the server has said who it is, nothing is offered. */
export let me = { name: "", role: "viewer" };

/** @param {AbortSignal} signal */
export async function identify(signal) {
  if (!me.name) me = await get("/v1/me", signal);
}

export const isAdmin = () => me.role === "admin";

export const mayStart = () => me.role !== "viewer";

/** @param {Creator | undefined} owner @param {string | null} [profile] That of the work, or null if it has none. */
export function mayChange(owner, profile = "") {
  const isOwn = me.role === "submitter" && owner?.submitter !== undefined && owner.created_by === me.name;
  return isAdmin() || (isOwn && (profile === null || !me.profiles || me.profiles.includes(profile || "default")));
}
