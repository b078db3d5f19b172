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
const UNFOLDED_LINES = 3;
const HEAD_CHARACTERS = 200;
const PAUSED = "New lines are waiting. To see them, scroll to the end and select no text.";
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

/**
 * @param {LogLine[]} lines
 * @param {string} owner Tells this log from that of another node or attempt.
 */
export function lineList(lines, owner) {
  const earlier = lengthOf(lines.slice(0, -SHOWN_LINES));
  // A line keeps its number, and so its element, when the lines before it are left out.
  let length = earlier;
  const items = lines.slice(-SHOWN_LINES).map((line) => {
    length += line.omitted ?? 1;
    return item(line, length);
  });
  const box = { class: "log-lines", role: "log", tabindex: 0, "aria-label": "Log" };
  const list = h("ol", {}, earlier > 0 && omission(earlier), items);
  return [
    h("div", { ...box, "data-key": owner, "data-length": length }, list),
    h("p", { class: "quiet log-paused" }, PAUSED),
  ];
}

/** @param {LogLine[]} lines */
const lengthOf = (lines) => lines.reduce((sum, line) => sum + (line.omitted ?? 1), 0);

/**
 * @param {LogLine} line
 * @param {number} number
 */
function item({ at, level, logger, message, fields, omitted }, number) {
  if (omitted) return omission(omitted);
  const name = level?.toUpperCase() ?? "";
  const pairs = fieldsText(fields);
  return h(
    "li",
    { class: TONES[name], "data-key": number },
    time(at),
    " ",
    h("span", { class: "level" }, name),
    " ",
    h("span", { class: "quiet" }, logger),
    folded(message),
    pairs !== "" && folded(pairs, "quiet"),
  );
}

/**
 * A long text, such as a traceback, shows its start and keeps the rest behind a summary.
 * @param {string} text
 * @param {string} [tone]
 */
function folded(text, tone) {
  const [first, ...later] = text.trim().split("\n");
  if (later.length < UNFOLDED_LINES && text.length <= 2 * HEAD_CHARACTERS)
    return [h("p", { class: tone }, text)];
  // Python's traceback ends with its error, and a frame is indented.
  const error = later.findLast((line) => /^\S/.test(line));
  const summary = h(
    "summary",
    {},
    later.length ? `All ${counted(later.length + 1, "line")}` : "The whole text",
    error && [": ", h("code", {}, shortened(error, HEAD_CHARACTERS))],
  );
  return [
    h("p", { class: tone }, shortened(first, HEAD_CHARACTERS)),
    h("details", { ontoggle: showStart }, summary, h("p", {}, shortened(text, SHOWN_CHARACTERS))),
  ];
}

/**
 * The log hangs from its end, so a line that unfolds would push its own start out of view.
 * @param {Event} event
 */
function showStart(event) {
  const line = /** @type {Element} */ (event.currentTarget).closest("li");
  const box = line?.closest(".log-lines");
  if (!line || !box) return;
  box.scrollTop += Math.min(line.getBoundingClientRect().top - box.getBoundingClientRect().top, 0);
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

/**
 * @param {string} text
 * @param {number} most
 */
const shortened = (text, most) => (text.length > most ? `${text.slice(0, most)}…` : text);

/** @param {number} count */
const omission = (count) => h("li", { class: "quiet" }, leftOut(count));

/** @param {number} count */
const leftOut = (count) => `… ${counted(count, "line")} left out`;
