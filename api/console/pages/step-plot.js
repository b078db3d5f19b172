// A step's median and 95th percentile over time.

import { typedPeriod, typedTime } from "../run-list/period-picker.js";
import { h } from "../shared/dom.js";
import { counted, duration } from "../shared/format.js";

/**
 * @typedef {{at: number, count: number, failures: number, medianMs: number | null,
 *   p95Ms: number | null}} Point
 * @typedef {{from: number, to: number, pointMs: number}} Span
 */

const HEADROOM = 2;

/**
 * @param {Point[]} points
 * @param {Span} span The same for every step, so that their plots line up.
 * @param {number | null} slowerSince
 */
export function stepPlot(points, { from, to, pointMs }, slowerSince) {
  const highs = points.map(({ p95Ms }) => p95Ms ?? 0).sort((a, b) => a - b);
  const medians = points.map(({ medianMs }) => medianMs ?? 0);
  // An outlier or two must not flatten all the rest, so marks may be cut off.
  const thirdHighest = medians.toSorted((a, b) => b - a)[2] ?? Number.POSITIVE_INFINITY;
  const usualHigh = Math.max(highs[Math.floor(highs.length * 0.9)], thirdHighest) * HEADROOM;
  const top = Math.min(highs.at(-1) ?? 0, usualHigh) || 1;
  /** @param {number} ms */
  const across = (ms) => `${(ms / (to - from)) * 100}%`;

  const marks = points.map(({ at, count, failures, medianMs, p95Ms }) => {
    const title = `${typedTime(at)}: ${counted(count, "call")}, ${failures} failed, median ${duration(medianMs)}, 95th ${duration(p95Ms)}`;
    const bars = [p95Ms, medianMs].map((ms) => {
      const bar = h("span");
      bar.style.height = `max(1px, ${Math.min((ms ?? 0) / top, 1) * 100}%)`;
      return bar;
    });
    const isSlower = slowerSince !== null && at + pointMs > slowerSince;
    const mark = h("div", { class: isSlower ? "point slower" : "point", title }, bars);
    Object.assign(mark.style, { left: across(at - from), width: across(pointMs) });
    return mark;
  });
  const ends = Object.values(typedPeriod(from, to - 1)).map((end) => h("span", {}, end));
  const label = `The median went from ${duration(medians[0])} to ${duration(medians.at(-1))}, and was at most ${duration(Math.max(...medians))}`;
  return h(
    "div",
    { class: "step-plot quiet" },
    h(
      "div",
      { class: "scale" },
      h("span", {}, duration(top), highs.some((ms) => ms > top) && "+"),
      h("span", {}, "0"),
    ),
    h("div", { class: "points", role: "img", "aria-label": label }, marks),
    h("div", { class: "spread" }, ends),
  );
}
