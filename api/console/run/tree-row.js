// One row of the tree, with its bar in the waterfall.

/** @import {Notice, Row} from "../shared/types.js" */
/** @import {TimeAxis} from "./time-axis.js" */
import { h } from "../shared/dom.js";
import { duration, elapsed, SYMBOLS, stateOf } from "../shared/format.js";
import { levelOf, rowsUnder, workOf } from "./tree-source.js";

const DEEPEST_INDENT = 12;

/** @type {Record<string, string>} These point to where the nodes are missing. */
const ARROWS = { gap: "↑ ", lostTail: "↓ " };

/**
 * @param {Row} row
 * @param {boolean} showsAllBelow Whether the rows under it are there to show their own holes.
 */
export function marksOf(row, showsAllBelow = false) {
  /** @type {(Notice & {aside?: boolean})[]} */
  const marks = row.derived.marks ?? [];
  return marks
    .filter(({ code }) => !(showsAllBelow && code === "holesBelow"))
    .map(({ code, message, aside }) =>
      h("span", { class: aside ? "mark aside" : "mark", title: message }, ARROWS[code], message),
    );
}

/**
 * @param {Row} row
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
