// Calls to the REST API, and who is making them.

import { h } from "./dom.js";
import { size } from "./format.js";
/** @import {Query} from "./types.js" */
import { HeldReplies } from "./held-replies.js";
import { jsonText, parseAnswer } from "./json.js";

const TOKEN = "rp-dag token";
const TIMEOUT_MS = 8000;
const LONG_TIMEOUT_MS = 300_000;

/** @type {{commits: number, ms: number} | undefined} This is from the last answer that lacked commits. */
export let lastLag;

let held = new HeldReplies();

/** The store is replaced, not emptied, so that a read under way puts its reply in the old one. */
function forgetReplies() {
  held = new HeldReplies();
}

export class ApiError extends Error {
  /**
   * @param {number} status 0 if no answer came from rp-dag, or not a whole one.
   * @param {{detail: string, code?: string, field?: string, current?: any,
   *   candidates?: string[]}} problem
   */
  constructor(status, problem) {
    super(problem.detail);
    this.status = status;
    this.problem = problem;
  }
}

/** @typedef {{workflows: string[] | null, owners: string[] | null}} Scope */

/**
 * @type {{subject: string, methods: string[], accessControl: boolean, scope?: Scope,
 *   narrowerScopes?: Record<string, Scope>}}
 */
export const me = { subject: "", methods: [], accessControl: false };

/** @param {string} method */
export const can = (method) => me.methods.includes(method);

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;

/** @param {string | null} token */
export function setToken(token) {
  forgetReplies();
  if (token) sessionStorage.setItem(TOKEN, token);
  else sessionStorage.removeItem(TOKEN);
}

/**
 * Finds out what a token grants, and keeps it only if it grants something.
 * @param {string | null} token
 */
export async function signIn(token = sessionStorage.getItem(TOKEN)) {
  const unscoped = { scope: undefined, narrowerScopes: undefined };
  Object.assign(me, unscoped, answerOf(await attempt("v1/me", {}, token)));
  setToken(token);
}

/** @type {(why: string) => Promise<void>} */
let askForToken = async () => {};
/** @type {Promise<void> | null} Every refused request waits on the one question. */
let asking = null;

/** @param {typeof askForToken} ask It is called when the token of someone signed in is refused. */
export function onTokenRefused(ask) {
  askForToken = ask;
}

/** @param {Query} query */
export function queryString(query) {
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    [value ?? ""].flat().flatMap((item) => (item === "" ? [] : [[name, `${item}`]])),
  );
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

/** @typedef {RequestInit & {timeout?: number, onBytes?: (count: number) => void}} Options */
/** @typedef {{response: Response, body: ArrayBuffer}} Reply */

/** @param {string} what */
const outage = (what) => new ApiError(0, { detail: `rp-dag ${what}` });

/** @param {Reply} reply */
function answerOf({ response, body }) {
  if (response.status === 204) return null;
  try {
    return parseAnswer(new TextDecoder().decode(body));
  } catch {
    throw outage("cannot be reached: the answer was cut off, or is not JSON");
  }
}

/**
 * @param {Response} response
 * @param {Options["onBytes"]} onBytes It is told how many bytes have come so far.
 */
function bodyOf(response, onBytes) {
  if (!onBytes || !response.body) return response.arrayBuffer();
  let count = 0;
  const counter = new TransformStream({
    transform(chunk, next) {
      count += chunk.length;
      onBytes(count);
      next.enqueue(chunk);
    },
  });
  return new Response(response.body.pipeThrough(counter)).arrayBuffer();
}

/**
 * Makes one request, and reads it to its end within the timeout.
 * @param {string} url
 * @param {Options} options
 * @param {string | null} token
 * @returns {Promise<Reply>}
 */
async function attempt(url, { timeout = TIMEOUT_MS, onBytes, ...options }, token) {
  const headers = { ...options.headers, ...(token ? { Authorization: `Bearer ${token}` } : {}) };
  const signal = AbortSignal.timeout(timeout);
  const reply = await fetch(url, { ...options, headers, signal, cache: "no-store" })
    .then(async (response) => ({ response, body: await bodyOf(response, onBytes) }))
    .catch(() => {
      throw outage(signal.aborted ? `did not answer in ${timeout / 1000} s` : "cannot be reached");
    });
  const { ok, status } = reply.response;
  const type = reply.response.headers.get("Content-Type") ?? "";
  if (status === 410) forgetReplies(); // Someone has erased a run.
  const problem = type.startsWith("application/problem+json") && answerOf(reply);
  if (typeof problem?.detail === "string") throw new ApiError(status, problem);
  if (type.startsWith("text/html"))
    throw outage(`cannot be reached: a web page answered in its place (${status})`);
  if (!ok && status !== 304)
    throw new ApiError(status, { detail: `The server answered ${status}` });
  return reply;
}

/**
 * Repeats the request if its token is refused and the user gives another.
 * @param {string} url
 * @param {Options} options
 * @returns {Promise<Reply>}
 */
async function request(url, options = {}) {
  await asking;
  const token = sessionStorage.getItem(TOKEN);
  const isSameToken = () => sessionStorage.getItem(TOKEN) === token;
  try {
    return await attempt(url, options, token);
  } catch (error) {
    if (!(error instanceof ApiError && error.status === 401 && me.subject)) throw error;
    if (isSameToken())
      asking ??= askForToken(error.message).finally(() => {
        asking = null;
      });
    await asking;
    if (isSameToken() || !hasToken()) throw error;
    return request(url, options);
  }
}

/**
 * @param {string} path
 * @param {Query} query
 * @returns {Promise<any>}
 */
export async function get(path, query = {}) {
  return (await getVersioned(path, query)).answer;
}

/**
 * Makes a read that may take minutes.
 * @param {string} path
 * @param {Query} query
 * @returns {Promise<any>}
 */
export async function getSlowly(path, query) {
  return answerOf(await request(path + queryString(query), { timeout: LONG_TIMEOUT_MS }));
}

/**
 * @param {string} path
 * @param {Query} query
 */
export async function getVersioned(path, query) {
  const [url, replies] = [path + queryString(query), held];
  const last = replies.get(url);
  const etag = last?.response.headers.get("ETag");
  const fresh = await request(url, { headers: etag ? { "If-None-Match": etag } : {} });
  const reply = last && fresh.response.status === 304 ? last : fresh;
  const answer = answerOf(reply);
  replies.set(url, reply);
  lastLag = answer?.behind ?? answer?.derived?.behind ?? lastLag;
  return { answer, version: reply.response.headers.get("ETag") };
}

/**
 * Erases a tree or a page of trees or, with dryRun, says what would go.
 * @param {string} path
 * @param {Query} query
 * @param {object} [shown] What a dry run showed, if this confirms one.
 * @returns {Promise<any>}
 */
export async function erase(path, query, shown) {
  const method = shown ? "POST" : "DELETE";
  const options = { method, body: shown && jsonText(shown), timeout: LONG_TIMEOUT_MS };
  try {
    return answerOf(await request(path + queryString(query), options));
  } finally {
    if (!query.dryRun) forgetReplies();
  }
}

/**
 * @param {string} method
 * @param {string} path
 * @param {Query} query
 * @param {{body?: object, revision?: number, etag?: string, key?: string}} details
 *   The write happens only if `etag`, as the API gave it, or else `revision` is still current.
 * @returns {Promise<any>}
 */
export async function send(method, path, query, { body, revision, etag, key } = {}) {
  // A header's ETag comes with its quotes, and a plan's without.
  const expected = `${etag ?? revision ?? ""}`.replace(/^[^"]+$/, '"$&"');
  const headers = {
    ...(expected ? { "If-Match": expected } : {}),
    ...(key ? { "Idempotency-Key": key } : {}),
  };
  const options = { method, headers, body: body && jsonText(body) };
  return answerOf(await request(path + queryString(query), options));
}

/**
 * Saves an answer as a file, and gives its bytes. Meanwhile it shows how much has come.
 * A plain link could not carry the token.
 * @param {string} path
 * @param {Query} query
 * @param {string} name
 */
export async function download(path, query, name) {
  const soFar = h("span");
  const notice = h("span", { class: "download" }, `Exporting ${name}… `, soFar);
  document.getElementById("downloads")?.append(notice);
  const { body } = await request(path + queryString(query), {
    timeout: LONG_TIMEOUT_MS,
    onBytes: (count) => soFar.replaceChildren(size(count)),
  }).finally(() => notice.remove());
  const href = URL.createObjectURL(new Blob([body]));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return body;
}

/** @param {string} id */
export function runPath(id) {
  // Browsers resolve the segments "." and "..", so the API also takes ";." and ";..".
  return `v1/executions/${id === "." || id === ".." ? ";" : ""}${encodeURIComponent(id)}`;
}
