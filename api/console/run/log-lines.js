// What a run or a node logged.

import { h } from "../shared/dom.js";
import { counted, time } from "../shared/format.js";
import { entriesOf, isObject, jsonText } from "../shared/json.js";

/**
 * @typedef {{at: number, level?: string, logger?: string, message: string,
 *   fields?: unknown, omitted?: number}} LogLine
 */

const SHOWN_LINES = 1000;
const SHOWN_CHARACTERS = 5000;
const WORD = /^[\p{L}\p{N}_.:/@+-]+$/u;
const LAST_MS = Date.UTC(10000, 0);

/** @type {Record<string, string>} */
const TONES = { WARN: "warn", WARNING: "warn", ERROR: "bad", CRITICAL: "bad", FATAL: "bad" };

/**
 * @param {unknown} logs
 * @returns {LogLine[] | null} Null if it has another shape.
 */
export function readLines(logs) {
  if (!Array.isArray(logs) || !logs.every(isObject)) return null;
  // A number may have been kept as its digits.
  const lines = logs.map(
    (line) => /** @type {LogLine} */ ({ ...line, at: +jsonText(line.at ?? "") }),
  );
  return lines.every(isWellFormed) ? lines : null;
}

/** @param {LogLine} line */
function isWellFormed({ at, level, logger, message, omitted }) {
  if (omitted != null) return Number.isInteger(omitted) && omitted > 0;
  const texts = [message, level ?? "", logger ?? ""];
  return at >= 0 && at < LAST_MS && texts.every((text) => typeof text === "string");
}

/** @param {LogLine[]} lines */
export const plainText = (lines) =>
  lines
    .map(({ at, level, logger, message, fields, omitted }) =>
      omitted
        ? leftOut(omitted)
        : [new Date(at).toISOString(), level, logger && `${logger}:`, message, fieldsText(fields)]
            .filter(Boolean)
            .join(" "),
    )
    .join("\n");

/** @param {LogLine[]} lines */
export function lineList(lines) {
  const earlier = lines.slice(0, -SHOWN_LINES).reduce((sum, line) => sum + (line.omitted ?? 1), 0);
  const items = [earlier > 0 && omission(earlier), ...lines.slice(-SHOWN_LINES).map(item)];
  return h(
    "div",
    { class: "log-lines", role: "log", tabindex: 0, "aria-label": "Log" },
    h("ol", {}, items),
  );
}

/** @param {LogLine} line */
function item({ at, level, logger, message, fields, omitted }) {
  if (omitted) return omission(omitted);
  const name = level?.toUpperCase() ?? "";
  const pairs = fieldsText(fields);
  return h(
    "li",
    { class: TONES[name] },
    time(at),
    " ",
    h("span", { class: "level" }, name),
    " ",
    h("span", { class: "quiet" }, logger),
    h("p", {}, shortened(message)),
    pairs !== "" && h("p", { class: "quiet" }, shortened(pairs)),
  );
}

/**
 * A plain word stands bare, and anything else is JSON, so that it is clear where it ends.
 * @param {unknown} fields Anything but an object is ignored.
 */
function fieldsText(fields) {
  return (isObject(fields) ? entriesOf(fields) : [])
    .map(([name, value]) => {
      const isWord = typeof value === "string" && WORD.test(value);
      return `${name}=${isWord ? value : jsonText(value)}`;
    })
    .join(" ");
}

/** @param {string} text */
const shortened = (text) =>
  text.length > SHOWN_CHARACTERS ? `${text.slice(0, SHOWN_CHARACTERS)}…` : text;

/** @param {number} count */
const omission = (count) => h("li", { class: "quiet" }, leftOut(count));

/** @param {number} count */
const leftOut = (count) => `… ${counted(count, "line")} left out`;
