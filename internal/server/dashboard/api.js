// Calls the API with the session's proof. See session.go.

/** @typedef {Record<string, string | number | undefined>} Query */

/** The server gives up on a request after 30 seconds, so one that takes longer has no one behind it. */
const PATIENCE_MS = 35_000;

/** A refusal from the server, or its silence. */
export class ApiError extends Error {
  /** @param {string} message @param {string} code The API's, or "unreachable". */
  constructor(message, code) {
    super(message);
    this.code = code;
  }
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {unknown} error */
export const codeOf = (error) => (error instanceof ApiError ? error.code : "");

/**
 * Builds a path whose values stay values: path`/v1/runs/${id}`.
 * @param {TemplateStringsArray} parts @param {...string} values
 */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** Adds a query, less its empty values. @param {string} base @param {Query} values */
export function withQuery(base, values) {
  const query = new URLSearchParams(Object.entries(values).flatMap(([name, value]) => (value ? [[name, String(value)]] : []))).toString();
  return query ? `${base}?${query}` : base;
}

let reads = new AbortController();

/** Ends the reads of the page that is being left, since a browser has only six connections for a server. */
export function abandonReads() {
  reads.abort();
  reads = new AbortController();
}

/** @param {string} url @param {RequestInit} options @param {string} [ifSilent] */
async function request(url, options, ifSilent = "the server does not answer") {
  const headers = { "X-Drover-Session": localStorage.getItem("proof") ?? "" };
  const response = await fetch(url, { ...options, headers }).catch(() => {
    throw new ApiError(ifSilent, "unreachable");
  });
  if (response.status === 401) location.replace(`/signin${location.hash}`);
  if (response.ok) return response;
  const reply = await response.json().catch(() => ({ error: `the server answered ${response.status}`, code: "unreachable" }));
  throw new ApiError(reply.error, reply.code);
}

const whilePatient = () => AbortSignal.any([reads.signal, AbortSignal.timeout(PATIENCE_MS)]);

/** @param {string} url @param {AbortSignal} [signal] @returns {Promise<any>} */
export const get = async (url, signal = whilePatient()) => (await request(url, { signal })).json();

/** @param {string} url @param {object} [body] @param {string} [method] @returns {Promise<any>} */
export async function send(url, body = {}, method = "POST") {
  const options = { method, body: JSON.stringify(body), signal: AbortSignal.timeout(PATIENCE_MS) };
  const response = await request(url, options, "the server does not answer, so this may or may not have been done");
  if (warningIn(response)) dispatchEvent(new CustomEvent("warning", { detail: warningIn(response) }));
  return response.json();
}

/** Says what was wrong with a request that was not refused. @param {Response} response */
const warningIn = (response) => decodeURIComponent(response.headers.get("Drover-Warning") ?? "");

/**
 * Reads one page of a list.
 * @param {string} url @param {Query} query
 * @returns {Promise<{items: any[], next: string}>}
 */
export async function getPage(url, query) {
  const response = await request(withQuery(url, { limit: 50, ...query }), { signal: whilePatient() });
  const link = response.headers.get("Link")?.match(/\?(.*)>/)?.[1];
  return { items: await response.json(), next: new URLSearchParams(link).get("cursor") ?? "" };
}

/**
 * Reads the start of a file, and says whether it goes on.
 * @param {string} url @param {number} most In bytes.
 * @returns {Promise<{bytes: Uint8Array<ArrayBuffer>, cut: boolean, warning: string}>}
 */
export async function getStart(url, most) {
  const response = await request(url, { signal: reads.signal });
  const reader = /** @type {ReadableStream<Uint8Array<ArrayBuffer>>} */ (response.body).getReader();
  const pieces = [];
  let size = 0;
  while (size <= most) {
    const piece = await reader.read();
    if (piece.done) break;
    pieces.push(piece.value);
    size += piece.value.length;
  }
  await reader.cancel();
  const bytes = new Uint8Array(await new Blob(pieces).slice(0, most).arrayBuffer());
  return { bytes, cut: size > most, warning: warningIn(response) };
}

/** Saves a file. Its copy in the browser has no type, so nothing can open that as a page. @param {string} url @param {string} name */
export async function download(url, name) {
  const content = await (await request(url, {})).blob();
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {Blob} content @returns {Promise<string>} */
export const base64Of = (content) => new Promise((resolve, reject) => {
  const reader = new FileReader();
  reader.onload = () => resolve(String(reader.result).replace(/^data:.*?(,|$)/, ""));
  reader.onerror = () => reject(reader.error);
  reader.readAsDataURL(content);
});
