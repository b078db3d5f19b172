// How one run differs from another.

/** @import {Edit, Visit} from "../shared/types.js" */
import { withCode } from "../run/run-time.js";
import { Filters, filterForm } from "../run-list/filters.js";
import { get, runPath } from "../shared/api.js";
import { field, h, table } from "../shared/dom.js";
import { badge, code, duration, stateOf, time } from "../shared/format.js";
import { editLink, link, runUrl } from "../shared/links.js";
import { Live } from "../shared/live.js";
import { emptyState } from "../shared/states.js";

/**
 * @typedef {{id: string, workflow: string, state: string, startedAt: number,
 *   durationMs: number | null, complete: boolean}} Compared
 * @typedef {{states: Record<string, number>, ms: number, parallel: boolean, longestMs: number,
 *   example: {executionId: string, seq: number, node: string}}} Calls
 * @typedef {{workflow: string | null, node: string, change: string, run: Calls | null,
 *   other: Calls | null}} StepDifference
 * @typedef {{run: Compared, other: Compared | null, steps: StepDifference[], truncated: boolean,
 *   summary: string | null, slower: string | null,
 *   outsideSteps: {run: number, other: number} | null,
 *   values: {field: string, run: string | null, other: string | null}[], triggerEdit?: Edit}} Diff
 */

/** @type {Record<string, [text: string, tone: string]>} */
const CHANGES = {
  ended: ["ended differently", "failed"],
  added: ["added", "created"],
  missing: ["missing", "incomplete"],
  time: ["time", "updated"],
  calls: ["calls", "cancelled"],
};

/** @param {Visit} visit */
export function diffPage({ id, query, signal }) {
  const filters = new Filters(`runs/${encodeURIComponent(id)}/diff`, query, signal);
  const other = filters.input("with", { placeholder: "A recent, ordinary run", size: 32 });
  const place = h("div", { class: "stack diff" });
  /** @type {Diff | null} */
  let shown = null;
  // A diff reads both trees, so it is made again only when a run has ended or gone.
  const load = async () =>
    shown && (await isCurrent(shown))
      ? shown
      : get(`${runPath(id)}/diff`, { with: filters.get("with") });
  /** @param {Diff} diff */
  function draw(diff) {
    shown = diff;
    return differences(diff);
  }
  const live = new Live({ place, signal, every: 3000, load, draw });
  filters.watch(() => {
    shown = null;
    live.restart();
  });
  return [
    h("h1", {}, "What differed in ", link(runUrl(id), id)),
    filterForm(field("Compare with the run", other)),
    place,
  ];
}

/** @param {Diff} diff */
async function isCurrent({ run, other }) {
  const isAsShown = (/** @type {Compared} */ { id, state }) =>
    get(runPath(id)).then(
      (now) => stateOf(now) === state,
      () => false,
    );
  return (await isAsShown(run)) && (!other || isAsShown(other));
}

/** @param {Diff} diff */
function differences(diff) {
  const { run, other, summary, slower, outsideSteps, values, steps, truncated, triggerEdit } = diff;
  if (!other)
    return emptyState(
      "No run to compare with",
      `No other successful run of ${run.workflow} is kept. Enter a run's id above.`,
    );
  const none = () => h("span", { class: "quiet" }, "none");
  const rows = [
    ["Run", described(run), described(other)],
    ...values.map((value) => [
      code(value.field),
      ...[value.run, value.other].map((text) => (text === null ? none() : code(text))),
    ]),
    ...steps.map((step) => [
      [
        code(step.node),
        step.workflow !== null && ` in ${step.workflow || "a child run"}`,
        " ",
        changeBadge(step.change),
      ],
      step.run ? callsLink(run.id, step.run) : none(),
      step.other ? callsLink(other.id, step.other) : none(),
    ]),
    ...(outsideSteps ? [outsideRow(outsideSteps)] : []),
  ];
  return [
    slower && summary && h("p", { class: "notice" }, withCode(summary)),
    table(
      "Differences",
      ["What", "This run", "Other run"],
      rows.map((cells) => ({ cells })),
    ),
    rows.length === 1 && h("p", {}, "They have the same params, labels, trigger and steps."),
    triggerEdit && h("p", { class: "quiet" }, "The trigger's later edit: ", editLink(triggerEdit)),
    truncated && h("p", { class: "warning" }, "There are more differences than these."),
    ...[run, other].map(
      ({ id, complete }) =>
        !complete &&
        h(
          "p",
          { class: "warning" },
          `The log of ${id} is incomplete or in flight: a step may only seem absent.`,
        ),
    ),
  ];
}

/** @param {string} change */
const changeBadge = (change) =>
  h("span", { class: `badge ${CHANGES[change][1]}` }, CHANGES[change][0]);

/** @param {{run: number, other: number}} ms */
const outsideRow = (ms) => [
  ["Outside any step ", changeBadge("time")],
  duration(ms.run),
  duration(ms.other),
];

/** @param {Compared} run */
const described = ({ id, state, durationMs, startedAt }) => [
  h("p", {}, link(runUrl(id), id), " ", badge(state)),
  h("p", { class: "quiet" }, time(startedAt), durationMs !== null && `, ${duration(durationMs)}`),
];

/**
 * @param {string} runId
 * @param {Calls} calls
 */
function callsLink(runId, { states, ms, parallel, longestMs, example }) {
  const counts = Object.entries(states);
  const isOne = counts.length === 1 && counts[0][1] === 1;
  const parts = counts.map(([state, count]) =>
    isOne ? state : `${count.toLocaleString()} ${state}`,
  );
  const sum = parallel ? ` summed over parallel calls, longest ${duration(longestMs)}` : "";
  const text = [...parts, ...(ms ? [duration(ms) + sum] : [])].join(", ");
  return link(runUrl(runId, { node: `${example.executionId}:${example.seq}` }), text);
}
