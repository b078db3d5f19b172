// One workflow: each kind of step over time, and the slow runs that are still kept.

/** @import {Completeness, Edit, Figures, Run, Visit} from "../shared/types.js" */
/** @import {Point} from "./step-plot.js" */
import { Filters, filterForm, instant } from "../run-list/filters.js";
import { partialNote, periodPicker, typedTime } from "../run-list/period-picker.js";
import { can, get } from "../shared/api.js";
import { factLine, h } from "../shared/dom.js";
import { code, counted, duration, elapsed, roughTime } from "../shared/format.js";
import { editLink, link, pageUrl, runUrl } from "../shared/links.js";
import { Live } from "../shared/live.js";
import { chosenOwner } from "../shared/owner.js";
import { emptyState } from "../shared/states.js";
import { stepPlot } from "./step-plot.js";

/**
 * @typedef {Omit<Point, "at">} StepFigures
 * @typedef {{before: StepFigures, after: StepFigures, release?: string, triggerEdit?: Edit}} Slowdown
 * @typedef {StepFigures & {node: string, slowerSince: number | null, slowdown?: Slowdown,
 *   points: Point[]}} Step
 * @typedef {Completeness & {items: Step[], pointMs: number, resolutionMs: number}} Steps
 * @typedef {{since: number | null, until: number | null}} Period
 */

const HOUR_MS = 3_600_000;
const REFRESH_MS = 30_000;
const BY_DAY = "Older steps are counted by the UTC day, and each day in the period counts whole.";
const SLOW_RUNS = 5;
const SLOW_RATIO = 1.5;

/** @param {Visit} visit */
export function workflowPage({ id: workflow, query, signal }) {
  const section = `workflows/${encodeURIComponent(workflow)}`;
  const filters = new Filters(section, query, signal, { since: "7d" });
  const form = filterForm(...periodPicker(filters));
  const place = h("div", { class: "stack" });

  async function load() {
    const { steps, since, until } = await stepsOf(workflow, await filters.period());
    // The runs are those of the whole hours or days that the steps are counted in.
    const period = { since: instant(since), until: instant(until) };
    const shown = {
      since: since === null ? "" : typedTime(since),
      until: until === null ? "" : typedTime(until, { end: true }),
    };
    /** @type {{items: Figures[]}} */
    const all = await get("v1/stats/workflows", period);
    const figures = all.items.find((item) => item.workflow === workflow);
    if (!figures?.medianMs || !can("listExecutions")) return { steps, figures, shown };
    const least = Math.ceil(figures.medianMs * SLOW_RATIO);
    const slow = { workflow, minDuration: least, status: ["done", "failed"] };
    /** @type {{items: Run[]}} */
    const runs = await get("v1/executions", {
      ...slow,
      ...period,
      owner: chosenOwner(),
      limit: SLOW_RUNS,
      payloads: false,
    });
    const url = pageUrl("runs", { ...slow, ...shown });
    return { steps, figures, shown, slowRuns: slowRuns(runs.items, least, url) };
  }

  /** @param {Awaited<ReturnType<typeof load>>} answer */
  function draw({ steps, figures, shown, slowRuns }) {
    const times = steps.items.flatMap(({ points }) => points.map(({ at }) => at));
    const span = {
      from: Math.min(...times),
      to: Math.max(...times) + steps.pointMs,
      pointMs: steps.pointMs,
    };
    const cards = steps.items.map((step) => stepCard(workflow, step, span));
    const key = `Each mark is ${counted(steps.pointMs / HOUR_MS, "hour")}: solid up to the median call, and faint up to the 95th percentile.`;
    return [
      partialNote(steps),
      figures && runFigures(figures, shown),
      slowRuns,
      cards.length > 0 && h("p", { class: "quiet" }, key),
      steps.resolutionMs > HOUR_MS && h("p", { class: "quiet" }, BY_DAY),
      ...(cards.length
        ? cards
        : [emptyState("No step was counted", "Steps count once their run has ended.")]),
    ];
  }

  const live = new Live({ place, signal, every: REFRESH_MS, load, draw });
  filters.watch(() => live.restart());
  document.title = `${workflow} · rp-dag`;
  const whole = chosenOwner() && h("p", { class: "quiet" }, "These figures cover every owner.");
  return [h("h1", {}, workflow), whole, form, place];
}

/**
 * Steps are counted by the hour, or by the day once they are old. This gives them with the period
 * widened to match.
 * @param {string} workflow
 * @param {Period} period
 * @returns {Promise<Period & {steps: Steps}>}
 */
async function stepsOf(workflow, period, unit = HOUR_MS) {
  const since = period.since && Math.floor(period.since / unit) * unit;
  const until = period.until && (Math.floor(period.until / unit) + 1) * unit - 1;
  const query = { workflow, since: instant(since), until: instant(until), points: true };
  const steps = await get("v1/stats/steps", query);
  if (steps.resolutionMs > unit) return stepsOf(workflow, period, steps.resolutionMs);
  return { steps, since, until };
}

/**
 * A run's steps count once it has ended, so the runs that have not are left out too.
 * @param {Figures} figures
 * @param {{since: string, until: string}} period
 */
function runFigures({ done, failed, medianMs, p95Ms }, { since, until }) {
  return h(
    "p",
    {},
    counted(done + failed, "ended run"),
    since && ` from ${since}`,
    until && ` to ${until}`,
    `. Median ${duration(medianMs)}, 95th percentile ${duration(p95Ms)}.`,
  );
}

/**
 * @param {Run[]} runs
 * @param {number} least
 * @param {string} url
 */
function slowRuns(runs, least, url) {
  if (!runs.length) return h("p", { class: "quiet" }, `No kept run took over ${duration(least)}.`);
  const items = runs.map((run) => [
    link(runUrl(run.id, { path: true }), run.id),
    ` ${duration(elapsed(run))}`,
  ]);
  return factLine([link(url, `Kept runs over ${duration(least)}`), ...items], "Slow runs");
}

/**
 * @param {string} workflow
 * @param {Step} step
 * @param {import("./step-plot.js").Span} span
 */
function stepCard(workflow, step, span) {
  const { node, count, failures, medianMs, p95Ms, slowerSince, slowdown } = step;
  const facts = [
    counted(count, "call"),
    failures > 0 && `${failures.toLocaleString()} failed`,
    `median ${duration(medianMs)}`,
    `95th ${duration(p95Ms)}`,
  ];
  return h(
    "section",
    { class: "card padded stack step", "data-key": node },
    h("div", { class: "spread" }, h("h2", {}, code(node)), factLine(facts)),
    slowerSince && slowdown && slowdownNotice(workflow, slowerSince, slowdown),
    stepPlot(step.points, span, slowerSince),
  );
}

/**
 * @param {string} workflow
 * @param {number} since
 * @param {Slowdown} slowdown
 */
function slowdownNotice(workflow, since, { before, after, release, triggerEdit }) {
  /** @param {"medianMs" | "p95Ms"} figure */
  const change = (figure) => `from ${duration(before[figure])} to ${duration(after[figure])}`;
  const runs = pageUrl("runs", { workflow, since: typedTime(since) });
  return h(
    "div",
    { class: "notice" },
    h(
      "p",
      {},
      h("strong", {}, "Slower since ", roughTime(since)),
      `. Its median went ${change("medianMs")}, and its 95th percentile ${change("p95Ms")}. `,
      link(runs, "Kept runs since then"),
    ),
    (release || triggerEdit) &&
      h(
        "p",
        {},
        "From about then, and not necessarily the cause: ",
        release && [
          "release ",
          link(pageUrl("runs", { workflow, label: `release=${release}` }), release),
        ],
        release && triggerEdit && "; ",
        triggerEdit && editLink(triggerEdit),
      ),
  );
}
