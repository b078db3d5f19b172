// Where the run's time went: a sentence if it was slow, and its critical path in the tree.

/** @import {Overview} from "./run-body.js" */
/** @import {TreeView} from "./tree-view.js" */
import { ApiError, can, get, runPath } from "../shared/api.js";
import { button, h } from "../shared/dom.js";
import { code, stateOf } from "../shared/format.js";
import { link, workflowUrl } from "../shared/links.js";
import { Live } from "../shared/live.js";
import { redraw } from "../shared/redraw.js";
import { keyOf } from "./tree-source.js";

/**
 * @typedef {{executionId: string, seq: number | null, ms: number}} Segment
 * @typedef {{summary: string, slow?: boolean | null, workflow?: string, rows?: Segment[],
 *   cause?: {example: Segment | null} | null, behind?: object}} Time
 */

const REFRESH_MS = 3000;
/** An answer reads every node, so the larger the tree, the longer until it is asked again. */
const REST_MS_PER_ROW = 0.3;

/**
 * @param {TreeView} view
 * @param {() => Overview} overview
 * @param {{isOn: boolean, onToggle: () => void, signal: AbortSignal}} options
 */
export function runTime(view, overview, { isOn, onToggle, signal }) {
  const checkbox = h("input", { type: "checkbox", checked: isOn });
  const notice = h("p", { class: "notice run-time", hidden: true });
  let shown = { question: "", version: /** @type {string | null} */ (null), restsUntil: 0 };

  async function load() {
    const { run, version, facts } = overview();
    const question = `${checkbox.checked} ${run.status}`;
    const isCurrent = version === shown.version && stateOf(run) !== "running";
    if (question === shown.question && (isCurrent || Date.now() < shown.restsUntil)) return null;
    const query = { criticalPath: false, rows: checkbox.checked };
    /** @type {Time} */
    const time = await get(`${runPath(run.id)}/time`, query).catch((error) => {
      // The tree is too large, or has just gone.
      if (error instanceof ApiError && [400, 404, 410].includes(error.status))
        return { summary: error.message };
      throw error;
    });
    // While counts are behind, what is usual may still change.
    const restsUntil = Date.now() + facts.rows * REST_MS_PER_ROW;
    return { time, asked: { question, version: time.behind ? null : version, restsUntil } };
  }

  /** @param {Awaited<ReturnType<typeof load>>} answer */
  function draw(answer) {
    if (!answer) return undefined;
    const { summary, slow, workflow, rows, cause } = answer.time;
    shown = answer.asked;
    view.criticalPath = checkbox.checked && rows ? byRow(rows) : null;
    view.render();
    const worst = cause?.example;
    notice.hidden = !slow && !checkbox.checked;
    redraw(
      notice,
      h("span", {}, withCode(summary)),
      worst && button("Show", () => view.reveal(keyOf(worst)), { class: "plain" }),
      workflow && can("stats") && link(workflowUrl(workflow), "Steps over time"),
    );
    return undefined;
  }

  const live = new Live({ place: h("div"), signal, every: REFRESH_MS, load, draw });
  checkbox.addEventListener("change", () => {
    onToggle();
    live.refresh();
  });
  return { notice, checkbox, start: () => live.restart() };
}

/** @param {string} sentence The service puts the names of steps between backticks. */
export const withCode = (sentence) =>
  sentence.split("`").map((text, index) => (index % 2 ? code(text) : text));

/** @param {Segment[]} rows */
const byRow = (rows) => new Map(rows.map((row) => [keyOf(row), row.ms]));
