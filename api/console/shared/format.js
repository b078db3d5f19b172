// Times, durations, states and values, as people read them.

/** @import {Row, Run} from "./types.js" */
import { h } from "./dom.js";
import { entriesOf, isObject, jsonText } from "./json.js";

/** @type {Record<string, string>} */
export const SYMBOLS = {
  done: "✓",
  failed: "✕",
  running: "▸",
  silent: "?",
  unclosed: "?",
  cancelled: "⊘",
  waiting: "…",
};

/**
 * Writes a moment in the browser's zone, to the millisecond.
 * @param {number} ms A whole number.
 */
export function exactTime(ms) {
  const date = new Date(ms);
  const shifted = new Date(ms - date.getTimezoneOffset() * 60_000).toISOString().slice(0, -1);
  // When the clocks go back, an hour has no local name of its own.
  const isExact = new Date(shifted).getTime() === ms;
  return (isExact ? shifted : date.toISOString()).replace("T", " ");
}

/**
 * Shows a local time, in a form that every time field reads back as the same instant.
 * @param {number | string} moment
 */
export function time(moment) {
  const date = new Date(moment);
  const [, start, fraction] = /^([^.]*)(.*)$/.exec(exactTime(date.getTime())) ?? [];
  const attributes = { datetime: date.toISOString(), title: date.toISOString() };
  return h("time", attributes, start, h("span", { class: "fraction" }, fraction));
}

/**
 * Shows a time that is known only to the hour or so.
 * @param {number} ms
 */
export function roughTime(ms) {
  const exact = new Date(ms).toISOString();
  const shown = exactTime(ms).replace(":00.000", "");
  return h("time", { datetime: exact, title: exact }, `about ${shown}`);
}

/** @param {number | null | undefined} ms */
export function duration(ms) {
  if (ms == null || ms < 0) return "–";
  // Rounding must not give "1000 ms" or "60.0 s".
  if (ms < 999.5) return `${ms < 10 ? +ms.toFixed(2) : Math.round(ms)} ms`;
  if (ms < 9995) return `${(Math.round(ms / 10) / 100).toFixed(2)} s`;
  if (ms < 60_000) return `${Math.min(ms / 1000, 59.9).toFixed(1)} s`;
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 60) return `${minutes} m ${Math.floor(ms / 1000) % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} m`;
}

/** @param {Row | Run} entry */
export const stateOf = (entry) =>
  entry.derived.shownState ?? ("seq" in entry ? entry.state : entry.status);

/**
 * The timer runs only while there is reason to think that the work does.
 * @param {Row | Run} entry
 */
export function elapsed(entry) {
  const end = stateOf(entry) === "running" ? Date.now() : entry.endedAt;
  return end == null ? null : end - entry.startedAt;
}

/** @param {string} state */
export function badge(state) {
  const symbol = h("span", { "aria-hidden": true }, SYMBOLS[state]);
  return h("span", { class: `badge ${state}` }, symbol, state);
}

/**
 * @param {unknown} value
 * @param {number} indent
 */
export function asText(value, indent = 0) {
  return typeof value === "string" ? value : jsonText(value, indent);
}

/**
 * Gives what an error says. Runtimes often log an object, whose whole text is for the inspector.
 * @param {unknown} error
 * @returns {string}
 */
export function errorSentence(error) {
  if (!isObject(error)) return asText(error ?? "");
  const inner = error.message || error.error || error.msg || error.detail || error.reason;
  if (!inner) return asText(error);
  const message = errorSentence(inner);
  const kind = [error.name, error.type, error.code].find((text) => typeof text === "string");
  return kind && !message.startsWith(kind) ? `${kind}: ${message}` : message;
}

/**
 * Maps each label's name to name=value. A null, an array or an object is no label.
 * @param {Run} run
 */
export function labelsOf({ labels }) {
  const scalars = (isObject(labels) ? entriesOf(labels) : []).filter(
    ([, value]) => value !== null && !Array.isArray(value) && !isObject(value),
  );
  return new Map(scalars.map(([name, value]) => [name, `${name}=${asText(value)}`]));
}

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) =>
  `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

/**
 * Qualifies a count that links to a list, since the list holds only the runs that are kept.
 * @param {number} kept
 * @param {number} count
 */
export const stillKept = (kept, count) =>
  kept < count ? `${kept ? kept.toLocaleString() : "none"} still kept` : "";

/**
 * Explains a count of runs that is above that of its list, which shows a kept run once.
 * @param {number} listed
 * @param {number} count
 */
export const listedNote = (listed, count) =>
  listed < count
    ? `The list holds ${listed.toLocaleString()} of these ${counted(count, "run")}. The rest were pruned, or are earlier attempts.`
    : "";

/** @param {number} bytes */
export const size = (bytes) =>
  bytes >= 1e9 ? `${+(bytes / 1e9).toFixed(1)} GB` : `${+(bytes / 1e6).toFixed(1)} MB`;

/** @param {number | null} rate */
export const percent = (rate) => (rate == null ? "–" : `${(rate * 100).toFixed(1)}%`);

/**
 * Shows a path on one line. Where it does not fit it loses its start, as paths differ at their end.
 * @param {string} text
 */
export const path = (text) =>
  h("span", { class: "path", title: text }, h("bdi", { dir: "ltr" }, text));

/** @param {import("./dom.js").Child} text */
export const code = (text) => h("code", {}, text);
