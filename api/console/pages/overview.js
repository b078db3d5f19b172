// Above the list of runs: the chart, the workflows that fail most, and what the log keeps.

/** @import {Activity} from "../run-list/chart.js" */
/** @import {Completeness, Figures} from "../shared/types.js" */
/** @import {Filters} from "../run-list/filters.js" */
import { barsOf, chart } from "../run-list/chart.js";
import { instant, timezone, titleOf } from "../run-list/filters.js";
import { partialNote } from "../run-list/period-picker.js";
import { get } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { failuresOf } from "../shared/failures.js";
import { counted, duration, path, size, time } from "../shared/format.js";
import { link } from "../shared/links.js";
import { Live } from "../shared/live.js";

/**
 * @typedef {{keptRuns: number, maxRuns: number, oldestHeardAt: number | null,
 *   maxAgeMs: number | null, keptBytes: number | null, maxBytes: number | null,
 *   countsBytes: number, completeSince: number | null, livePrunedAt: number | null}} Retention
 */

/** The filters that the counts can follow. They know nothing of a run's text, topic or labels. */
export const CHARTED = ["since", "until", "workflow", "owner"];

const DAY_MS = 86_400_000;
const FEWER = "Counts include earlier runs that were pruned, so a list may hold fewer.";

/**
 * @param {HTMLElement} place
 * @param {Filters} filters
 * @param {AbortSignal} signal
 */
export function overview(place, filters, signal) {
  async function load() {
    const period = await filters.period();
    const query = {
      since: instant(period.since),
      until: instant(period.until),
      owner: filters.get("owner"),
    };
    /** @type {[Activity, Completeness & {items: Figures[]}]} */
    const [activity, figures] = await Promise.all([
      get("v1/stats/activity", {
        ...query,
        workflow: filters.get("workflow"),
        timezone: timezone(),
      }),
      get("v1/stats/workflows", query),
    ]);
    const { retention } = await get("v1/stats");
    return { activity, bars: barsOf(activity, period), figures, retention };
  }

  return new Live({
    place,
    signal,
    every: 15_000,
    load,
    draw: ({ activity, bars, figures, retention }) => [
      chart(activity, bars, filters),
      ranking(figures, filters),
      retentionNote(retention, filters.get("owner")),
    ],
  });
}

/**
 * Says which of the list's filters the chart does not follow.
 * @param {Filters} filters
 */
export function unchartedNote(filters) {
  const note = h("p", { class: "quiet uncharted" });
  filters.watch(() => {
    const names = filters.applied().filter((name) => !CHARTED.includes(name));
    const titles = names.map(titleOf).join(", ");
    note.hidden = !names.length;
    note.textContent = `The chart and “Failing most” do not follow these filters: ${titles}.`;
  });
  return note;
}

/**
 * @param {Completeness & {items: Figures[]}} figures Those that failed most come first.
 * @param {Filters} filters
 */
function ranking(figures, filters) {
  const [chosen, since, until] = ["workflow", "since", "until"].map(filters.get);
  const lines = figures.items
    .filter(({ workflow }) => !chosen || workflow === chosen)
    .map((own) => ({ workflow: own.workflow, ...failuresOf(own, { since, until }) }))
    .filter(({ count }) => count > 0)
    .slice(0, 4)
    .map(({ workflow, count, outOf, kept, url }) =>
      h(
        "li",
        { "data-key": workflow },
        link(url, path(workflow || "(unnamed)")),
        h(
          "span",
          { class: "quiet" },
          `${count.toLocaleString()} of ${outOf.toLocaleString()}`,
          kept && `, ${kept}`,
        ),
      ),
    );
  const none = figures.partial
    ? "No failure was counted."
    : "No failure went unhandled in this period.";
  return h(
    "section",
    { class: "card padded" },
    h("h2", {}, "Failing most"),
    lines.length ? h("ol", { class: "ranking" }, lines) : h("p", { class: "quiet" }, none),
    partialNote(figures),
  );
}

/**
 * @param {Retention} retention
 * @param {string} owner The one chosen, if any. The limits are shared by all.
 */
function retentionNote(retention, owner) {
  const { keptRuns, maxRuns, keptBytes, maxBytes, oldestHeardAt, maxAgeMs, livePrunedAt } =
    retention;
  const { countsBytes, completeSince } = retention;
  const oldest = Math.max(0, Date.now() - (oldestHeardAt ?? Date.now()));
  const limits = [
    `${keptRuns.toLocaleString()} of ${counted(maxRuns, "run")}`,
    maxBytes && `about ${size(keptBytes ?? 0)} of ${size(maxBytes)}`,
    maxAgeMs && `an age of ${age(oldest)} out of ${age(maxAgeMs)}`,
  ];
  const kept = owner ? "Kept for all owners together" : "Kept";
  const live = "Live work passed ten times the cap, and some was pruned on ";
  return h(
    "div",
    { class: "retention" },
    h("p", { class: "quiet" }, `${kept} against the limits: ${limits.filter(Boolean).join(", ")}.`),
    countsBytes > 0 &&
      h("p", { class: "quiet" }, `The counts take about ${size(countsBytes)} beside the runs.`),
    completeSince !== null &&
      h("p", { class: "quiet" }, "Every run since ", time(completeSince), " is kept. ", FEWER),
    livePrunedAt !== null && h("p", { class: "warning" }, live, time(livePrunedAt), "."),
  );
}

/** @param {number} ms */
const age = (ms) => (ms >= 2 * DAY_MS ? `${+(ms / DAY_MS).toFixed(1)} days` : duration(ms));
