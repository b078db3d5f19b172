// The details of the selected node, or of the run itself.

import { button, factList, h, tell } from "../shared/dom.js";
import { badge, code, duration, elapsed, errorSentence, stateOf, time } from "../shared/format.js";
/** @import {Row, Run} from "../shared/types.js" */
/** @import {Why} from "./run-header.js" */
import { entriesOf, jsonText, objectOf } from "../shared/json.js";
import { link, pageUrl, runUrl } from "../shared/links.js";
import { lineList, plainText, readLines } from "./log-lines.js";
import { marksOf } from "./tree-row.js";
import { childOf, keyOf, workOf } from "./tree-source.js";

const SHOWN_CHARACTERS = 50_000;

const KNOWN_FIELDS = new Set([
  ...["seq", "node", "state", "kind", "startedAt", "endedAt", "parentSeq", "childExecutionId"],
  ...["input", "result", "error", "stack", "cancelled", "logs"],
]);

/**
 * @param {Row} row
 * @param {Record<string, any>} entry The node, whole.
 * @param {Why} why
 * @param {(Run & {stack?: unknown}) | null} failedChild
 * @param {Run} [otherChild] Its child run, if that is outside the token's scope.
 */
export function nodeDetails(row, entry, why, failedChild, otherChild) {
  const { node, error, stack, input, result } = entry;
  const unknown = entriesOf(entry).filter(([name]) => !KNOWN_FIELDS.has(name));
  const [child, work] = [childOf(row), workOf(row)];
  const isReadable = child && !otherChild && !row.derived.childMissing && !row.derived.recordLost;
  return [
    h("div", { class: "spread" }, h("h2", {}, node), badge(stateOf(work))),
    h("p", { class: "marks" }, marksOf(row)),
    payload("Error", error),
    errorSentence(failedChild?.error) !== errorSentence(error) &&
      payload("Error of the child run", failedChild?.error),
    facts(work, {
      "Handed off": work !== row && time(row.startedAt),
      Node: code(`#${row.seq} of ${row.executionId}`),
      "Child run": child && (isReadable ? link(runUrl(child), code(child)) : code(child)),
      "Its workflow": otherChild && code(otherChild.workflow),
      "Its state": otherChild && badge(stateOf(otherChild)),
    }),
    log("Log", entry.logs, `${keyOf(row)} ${row.startedAt}`) || linesAround(row, why),
    payload("Stack of the child run", failedChild?.stack),
    payload("Stack", stack),
    payload("Input", input),
    payload("Result", result),
    unknown.length > 0 && payload("Other fields", objectOf(unknown)),
  ];
}

/** @param {Run & {stack?: unknown, logs?: unknown, event?: any}} run */
export function runDetails(run) {
  return [
    h("div", { class: "spread" }, h("h2", {}, "The run"), badge(stateOf(run))),
    payload("Error", run.error),
    facts(run, {}),
    ...eventDetails(run),
    log("Log", run.logs, `${run.id} ${run.startedAt}`),
    payload("Stack", run.stack),
    payload("Params", run.params),
  ];
}

/**
 * The event that fired the run. The service says which of these fields are well formed.
 * @param {Run & {event?: any}} run
 */
function eventDetails({ derived: { cause, event: copy }, event }) {
  if (!cause && !copy) return [];
  const { topic, id, stream, sequence } = cause ?? {};
  const about = h(
    "section",
    { class: "payload", "data-key": "event" },
    h("h3", {}, "Event"),
    factList([
      ["Topic", topic && link(pageUrl("runs", { topic }), code(topic))],
      ["Id", id && code(id)],
      ["Stream", stream && code(stream)],
      ["Sequence", sequence && String(sequence)],
    ]),
    !copy && h("p", { class: "quiet" }, "The runtime logged no headers or body."),
  );
  if (!copy) return [about];
  const { headers, data, format, exact, text } = event;
  const lines =
    typeof headers === "string"
      ? headers
      : entriesOf(headers ?? {})
          .flatMap(([name, values]) => [values].flat().map((value) => `${name}: ${value}`))
          .join("\n");
  const isText = typeof data === "string" && format !== "json" && format !== "binary";
  // JSON's escapes keep a binary body's control characters visible.
  const title = format === "binary" ? "Event body (binary, a character a byte)" : "Event body";
  const written = isText ? data : exact ? text : null;
  return [
    about,
    copy.notice && h("p", { class: "notice" }, copy.notice),
    lines && longText("Event headers", lines),
    written != null ? longText(title, written) : payload(title, data),
  ];
}

/**
 * @param {Row | Run} entry
 * @param {Record<string, import("../shared/dom.js").Child>} more
 */
function facts(entry, more) {
  const hasStarted = stateOf(entry) !== "waiting";
  const all = {
    Started: hasStarted && time(entry.startedAt),
    Ended: entry.endedAt != null && time(entry.endedAt),
    Took: hasStarted && stateOf(entry) !== "running" && duration(elapsed(entry)),
    "Last heard": entry.derived.silent && time(entry.derived.lastHeardAt),
    ...more,
  };
  return factList(Object.entries(all));
}

/**
 * @param {string} title
 * @param {unknown} value
 */
function payload(title, value) {
  if (value == null) return null;
  // An error or a stack is prose. Elsewhere "12" and 12 differ, so a string keeps its quotes.
  const isProse = typeof value === "string" && /^(Error|Stack)/.test(title);
  return longText(title, isProse ? value : jsonText(value, 2));
}

/**
 * @param {string} title
 * @param {string} text
 */
function longText(title, text) {
  const shown = h("pre", { tabindex: 0 }, text.slice(0, SHOWN_CHARACTERS));
  const isCut = text.length > SHOWN_CHARACTERS;
  const note = isCut && h("p", { class: "quiet" }, "This is its start. Copy takes all of it.");
  return section(title, text, shown, note);
}

/**
 * A cause that logged nothing, as a span seldom does, shows the last lines logged around it.
 * @param {Row} row
 * @param {Why} why
 */
function linesAround(row, { path, logs, logsFrom }) {
  const cause = path.at(-1);
  if (!logsFrom || !cause || keyOf(cause) !== keyOf(row)) return null;
  const source = path.find((step) => keyOf(step) === keyOf(logsFrom));
  return log(`Log of ${source?.node ?? logsFrom.executionId}`, logs, keyOf(logsFrom));
}

/**
 * @param {string} title
 * @param {unknown} logs
 * @param {string} owner
 */
function log(title, logs, owner) {
  const lines = readLines(logs);
  if (!lines) return payload(title, logs);
  return lines.length > 0 && section(title, plainText(lines), ...lineList(lines, owner));
}

/**
 * @param {string} title
 * @param {string} text What Copy takes.
 * @param {...import("../shared/dom.js").Child} content
 */
function section(title, text, ...content) {
  const copy = button("Copy", (event) => copyText(event, text), {
    "aria-label": `Copy ${title.toLowerCase()}`,
  });
  return h(
    "section",
    { class: title.startsWith("Error") ? "payload error" : "payload", "data-key": title },
    h("div", { class: "spread" }, h("h3", {}, title), copy),
    content,
  );
}

/**
 * @param {Event} event
 * @param {string} text
 */
async function copyText(event, text) {
  const control = /** @type {HTMLElement} */ (event.currentTarget);
  control.removeAttribute("aria-label");
  try {
    await navigator.clipboard.writeText(text);
    control.textContent = "Copied";
  } catch {
    // There is no clipboard on a page that is not secure.
    const whole = h("textarea", { readonly: true, rows: 12, "aria-label": "Text to copy" }, text);
    tell("Press Ctrl-C to copy", whole);
    whole.select();
  }
}
