// What the log keeps against each of its limits.

import { h } from "../shared/dom.js";
import { counted, duration, size, time } from "../shared/format.js";

/**
 * @typedef {{keptRuns: number, maxRuns: number, oldestHeardAt: number | null,
 *   maxAgeMs: number | null, keptBytes: number | null, maxBytes: number | null,
 *   countsBytes: number, completeSince: number | null, livePrunedAt: number | null}} Retention
 */

const DAY_MS = 86_400_000;
const FEWER = "Counts include earlier runs that were pruned, so a list may hold fewer.";

/** @param {Retention} retention */
export function retentionNote(retention) {
  const { keptRuns, maxRuns, keptBytes, maxBytes, oldestHeardAt, maxAgeMs, livePrunedAt } =
    retention;
  const { countsBytes, completeSince } = retention;
  const oldest = Math.max(0, Date.now() - (oldestHeardAt ?? Date.now()));
  const limits = [
    `${keptRuns.toLocaleString()} of ${counted(maxRuns, "run")}`,
    maxBytes && `about ${size(keptBytes ?? 0)} of ${size(maxBytes)}`,
    maxAgeMs && `an age of ${age(oldest)} out of ${age(maxAgeMs)}`,
  ];
  const live = "Live work passed ten times the cap, and some was pruned on ";
  return h(
    "div",
    { class: "retention" },
    h("p", { class: "quiet" }, `Kept against the limits: ${limits.filter(Boolean).join(", ")}.`),
    countsBytes > 0 &&
      h("p", { class: "quiet" }, `The counts take about ${size(countsBytes)} beside the runs.`),
    completeSince !== null &&
      h("p", { class: "quiet" }, "Every run since ", time(completeSince), " is kept. ", FEWER),
    livePrunedAt !== null && h("p", { class: "warning" }, live, time(livePrunedAt), "."),
  );
}

/** @param {number} ms */
const age = (ms) => (ms >= 2 * DAY_MS ? `${+(ms / DAY_MS).toFixed(1)} days` : duration(ms));
