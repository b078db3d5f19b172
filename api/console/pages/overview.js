// Above the list of runs: the chart, the workflows that fail most, and what the log keeps.

/** @import {Activity} from "../run-list/chart.js" */
/** @import {Completeness, Figures} from "../shared/types.js" */
/** @import {Filters} from "../run-list/filters.js" */
import { barsOf, chart } from "../run-list/chart.js";
import { instant, timezone } from "../run-list/filters.js";
import { partialNote, typedTime } from "../run-list/period-picker.js";
import { get } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { counted, duration, path, size, stillKept, time } from "../shared/format.js";
import { link, pageUrl } from "../shared/links.js";
import { Live } from "../shared/live.js";

/**
 * @typedef {{keptRuns: number, maxRuns: number, oldestHeardAt: number | null,
 *   maxAgeMs: number | null, keptBytes: number | null, maxBytes: number | null,
 *   countsBytes: number, completeSince: number | null, livePrunedAt: number | null}} Retention
 */

const DAY_MS = 86_400_000;
const FEWER = "Counts include earlier runs that were pruned, so a list may hold fewer.";

/**
 * @param {HTMLElement} place
 * @param {Filters} filters
 * @param {AbortSignal} signal
 */
export function overview(place, filters, signal) {
  async function load() {
    const [period, owner] = [await filters.period(), filters.get("owner")];
    /** @type {Activity} */
    const activity = await get("v1/stats/activity", {
      since: instant(period.since),
      until: instant(period.until),
      workflow: filters.get("workflow"),
      owner,
      timezone: timezone(),
    });
    const bars = barsOf(activity, period);
    // The chart's hours or days are whole, so the ranking asks for just those.
    const [from, to] = [bars[0].from, bars[bars.length - 1].to];
    /** @type {Completeness & {items: Figures[]}} */
    const figures = await get("v1/stats/workflows", {
      since: instant(period.since === null ? null : Math.max(0, from)),
      until: instant(period.until === null ? null : to),
      owner,
    });
    const shown = {
      since: period.since === null ? "" : typedTime(from),
      until: period.until === null ? "" : typedTime(to, { end: true }),
    };
    const { retention } = await get("v1/stats");
    return { activity, bars, figures, shown, retention };
  }

  return new Live({
    place,
    signal,
    every: 15_000,
    load,
    draw: ({ activity, bars, figures, shown, retention }) => [
      chart(activity, bars, filters),
      ranking(figures, filters.get("workflow"), shown),
      retentionNote(retention, filters.get("owner")),
    ],
  });
}

/** @param {Figures} figures */
const failures = ({ failed, cancelled }) => failed - cancelled;

/**
 * @param {Completeness & {items: Figures[]}} figures
 * @param {string} chosen The workflow that the chart is of, if any.
 * @param {{since: string, until: string}} period
 */
function ranking(figures, chosen, period) {
  const lines = figures.items
    .filter(({ workflow }) => !chosen || workflow === chosen)
    .filter(failures)
    .sort((a, b) => failures(b) - failures(a))
    .slice(0, 4)
    .map((own) => {
      const { workflow, done, failed, cancelled, keptFailed } = own;
      // The count of kept failures does not tell them apart from cancelled ones.
      const kept = cancelled && keptFailed < failed ? "some pruned" : stillKept(keptFailed, failed);
      const share = `${failures(own).toLocaleString()} of ${(done + failed).toLocaleString()}`;
      return h(
        "li",
        { "data-key": workflow },
        link(
          pageUrl("runs", { ...period, workflow, status: "failed" }),
          path(workflow || "(unnamed)"),
        ),
        h("span", { class: "quiet" }, share, kept && `, ${kept}`),
      );
    });
  const none = figures.partial ? "No failure was counted." : "No run failed in this period.";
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
