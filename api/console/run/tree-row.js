// One row of the tree, with its bar in the waterfall.

/** @import {Row} from "../shared/types.js" */
/** @import {TreeRow} from "./tree-source.js" */
/** @import {TimeAxis} from "./time-axis.js" */
import { h } from "../shared/dom.js";
import { counted, duration, elapsed, SYMBOLS, stateOf } from "../shared/format.js";
import { levelOf, rowsUnder, workOf } from "./tree-source.js";

const DEEPEST_INDENT = 12;

/** @type {Record<string, string>} */
const MARKS = {
  unclosed: "never closed",
  silent: "silent",
  clockSkew: "ends before it starts",
  cycle: "cycle",
  repeated: "child shown above",
  childMissing: "child not started, or missing",
  recordLost: "child's record lost",
};

/** @type {Record<string, string>} These explain a row, and are no fault of the log. */
const NOTES = {
  handled: "handled",
  cancelled: "cancelled",
  earlierAttempt: "earlier attempt",
  handedOff: "handed off",
};

/**
 * @param {TreeRow} row
 * @param {boolean} showsAllBelow Whether the rows under it are there to show their own holes.
 */
export function marksOf(row, showsAllBelow = false) {
  const { derived, childFacts: child = {} } = row;
  const state = stateOf(workOf(row));
  const marks = Object.keys(MARKS).flatMap((fact) => (derived[fact] ? [MARKS[fact]] : []));
  if (derived.gap) marks.unshift(`↑ ${counted(derived.gap, "node")} missing`);
  if (derived.lostTail) marks.push(`↓ ${counted(derived.lostTail, "node")} missing`);
  if (child.lostTail && !derived.rowsBelow && !derived.repeated && !derived.cycle)
    marks.push(`child lost its ${counted(child.lostTail, "node")}`);
  if (child.silent && !derived.silent) marks.push("child silent");
  if (child.clockSkew) marks.push("child ends before it starts");
  if (derived.holesBelow && derived.rowsBelow && !showsAllBelow) marks.push("holes below");
  if (derived.failedBelow && state !== "failed") marks.push("failure below");
  const notes = Object.keys(NOTES).flatMap((fact) => (derived[fact] ? [NOTES[fact]] : []));
  if (child.cancelled && state !== "cancelled") notes.push("child cancelled");
  return [
    ...marks.map((text) => h("span", { class: "mark", title: text }, text)),
    ...notes.map((text) => h("span", { class: "mark aside", title: text }, text)),
  ];
}

/**
 * @param {TreeRow} row
 * @param {{isOpen: boolean | null, isFiltered: boolean, holdsSelection: boolean}} how
 * `isOpen` is null for a row with nothing to fold.
 * @param {TimeAxis} axis
 */
export function rowContent(row, { isOpen, isFiltered, holdsSelection }, axis) {
  const [work, level] = [workOf(row), levelOf(row)];
  const state = stateOf(work);
  const name = h(
    "span",
    { class: "name" },
    h("span", { class: "twisty", "aria-hidden": true }, isOpen === null ? "" : "›"),
    h(
      "span",
      { class: `symbol ${state}`, role: "img", "aria-label": state, title: state },
      SYMBOLS[state],
    ),
    level > DEEPEST_INDENT && h("span", { class: "quiet" }, `[${level}]`),
    h("span", { class: row.kind === "span" ? "label span" : "label", title: row.node }, row.node),
    isOpen === false && h("span", { class: "quiet" }, `+${rowsUnder(row).toLocaleString()}`),
    marksOf(row, !!isOpen && !isFiltered),
    holdsSelection && h("span", { class: "mark aside" }, "selection inside"),
  );
  name.style.setProperty("--depth", `${Math.min(level, DEEPEST_INDENT)}`);
  return [
    name,
    h("span", { class: "took" }, duration(elapsed(work))),
    h("span", { class: "track" }, bar(row, axis)),
  ];
}

/**
 * @param {Row} row
 * @param {TimeAxis} axis
 */
function bar(row, axis) {
  const work = workOf(row);
  const state = stateOf(work);
  const unknownEnd = state === "silent" || state === "unclosed";
  const start = axis.position(work.startedAt);
  const end = unknownEnd
    ? Math.max(start, 1)
    : axis.position(work.startedAt + Math.max(elapsed(work) ?? 0, 0));
  if (end < 0 || start > 1) {
    const [side, arrow] = end < 0 ? ["earlier", "‹"] : ["later", "›"];
    return h("span", { class: `off-axis ${side}`, "aria-hidden": true }, arrow);
  }
  const element = h("span", {
    class: `fill ${state}${"rowsBelow" in row.derived || rowsUnder(row) ? " parent" : ""}`,
  });
  element.style.left = `min(${Math.max(start, 0) * 100}%, 100% - 3px)`;
  element.style.width = `${(Math.min(end, 1) - Math.max(start, 0)) * 100}%`;
  return element;
}
