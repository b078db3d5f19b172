// A workflow's failures, as every page counts and lists them.

/** @import {Figures, Query} from "./types.js" */
import { stillKept } from "./format.js";
import { pageUrl } from "./links.js";

/**
 * Cancelled runs, and failures that were handled or retried, are left out, as in the failure rate.
 * The service counts those that are kept with the query that `url` asks.
 * @param {Figures} figures
 * @param {Query} period The one that the figures are of.
 */
export function failuresOf(figures, period = {}) {
  const { workflow, done, failed, cancelled, handled, keptUnhandled } = figures;
  const count = failed - cancelled - handled;
  const url = pageUrl("runs", { ...period, workflow, unhandled: true });
  return { count, outOf: done + count, kept: stillKept(keptUnhandled, count), url };
}
