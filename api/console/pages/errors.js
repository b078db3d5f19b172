// The Errors page: groups of failures, the most frequent first.

/** @import {Marked} from "../shared/error-marks.js" */
/** @import {Edit, Query, Visit} from "../shared/types.js" */
import { Filters, filterForm, listHeading, workflowOptions } from "../run-list/filters.js";
import { partialNote, periodPicker } from "../run-list/period-picker.js";
import { get } from "../shared/api.js";
import { factLine, h, ignoreDoubleClicks } from "../shared/dom.js";
import { markButtons, markLines } from "../shared/error-marks.js";
import { code, path, stillKept, time } from "../shared/format.js";
import { editLink, link, pageUrl, runUrl } from "../shared/links.js";
import { Live } from "../shared/live.js";
import { emptyState } from "../shared/states.js";

/**
 * @typedef {Marked & {workflow: string, node: string | null, pattern: string | null,
 *   count: number, kept: number, handled: number,
 *   firstSeenAt: number, lastSeenAt: number, new: boolean, runs: string[],
 *   triggerEdit?: Edit, releases?: {release: string, count: number}[], trend: number[]}} Group
 * @typedef {{items: Group[], totalCount: number, partial: boolean,
 *   completeSince: number | null}} Groups
 */

const FIRST_GROUPS = 100;

/** @param {Visit} visit */
export async function errorsPage({ query, signal }) {
  const filters = new Filters("errors", query, signal, { since: "24h" });
  const form = filterForm(
    ...periodPicker(filters),
    filters.choice("Workflow", "workflow", workflowOptions),
    filters.chips(["limit"]),
  );
  const place = ignoreDoubleClicks(h("div", { class: "stack" }));
  /** @type {Live<Groups>} */
  const live = new Live({
    place,
    signal,
    every: 5000,
    load: async () =>
      get("v1/errors", { limit: FIRST_GROUPS, ...(await filters.forApi()), trend: true }),
    draw: (groups) => [partialNote(groups), ...groupList(groups, filters, () => live.refresh())],
  });
  filters.watch(() => live.restart());
  return [h("h1", {}, "Errors"), form, place];
}

/**
 * @param {Groups} groups
 * @param {Filters} filters
 * @param {() => unknown} refresh
 */
function groupList(groups, filters, refresh) {
  const { items } = groups;
  if (!items.length) {
    const all = link(filters.url({ since: "", until: "", workflow: "" }), "Look at all errors");
    const advice = filters.names().length ? all : "Runs that fail are grouped here by their error.";
    return [emptyState("No failures were counted", advice)];
  }
  // In a period with no start, every group would be new.
  const marksNew = filters.get("since") !== "";
  const period = { since: filters.get("since"), until: filters.get("until") };
  const lines = items.map((group) => groupLine(group, period, marksNew && group.new, refresh));
  return [
    listHeading(groups, "group", filters),
    h("ol", { class: "card divided error-groups" }, lines),
  ];
}

/**
 * @param {Group} group
 * @param {Query} period
 * @param {boolean} isNew
 * @param {() => unknown} refresh
 */
function groupLine(group, period, isNew, refresh) {
  const { id, workflow, node, pattern, count, kept, handled, runs, triggerEdit } = group;
  const listed = { ...period, errorGroup: id, failedHere: true };
  const title = runs.length
    ? link(pageUrl("runs", listed), pattern || "(no message)")
    : h("span", { class: "quiet" }, "Its runs are no longer kept, nor is its text");
  const facts = [
    [path(workflow || "(unnamed)")],
    node && ["in ", code(node)],
    ["first ", time(group.firstSeenAt)],
    ["last ", time(group.lastSeenAt)],
    handled > 0 && [`${handled.toLocaleString()} handled or retried`],
    stillKept(kept, count),
    runs.length > 0 && [link(runUrl(runs[0]), "Latest run")],
  ];
  return h(
    "li",
    { "data-key": id },
    h(
      "p",
      { class: "count" },
      h("strong", {}, count.toLocaleString()),
      count === 1 ? " failure" : " failures",
    ),
    h(
      "div",
      {},
      h("h2", {}, isNew && h("span", { class: "badge failed" }, "new"), title),
      factLine(facts),
      releaseLine(group, listed),
      triggerEdit &&
        h("p", { class: "quiet" }, "Its first run was fired by ", editLink(triggerEdit)),
      markLines(group),
    ),
    trend(group.trend),
    markButtons(group, pattern || workflow, refresh),
  );
}

/**
 * @param {Group} group
 * @param {Query} listed The filters that list the group's runs.
 */
function releaseLine({ releases }, listed) {
  const items = releases?.map(({ release, count }) => {
    const href = pageUrl("runs", { ...listed, label: `release=${release}` });
    return ["release ", link(href, release), ` (${count.toLocaleString()})`];
  });
  return items && factLine(items, "Releases");
}

/** @param {number[]} counts */
function trend(counts) {
  const tallest = Math.max(1, ...counts);
  const bars = counts.map((count) => {
    const bar = h("span");
    bar.style.height = count ? `max(2px, ${(count / tallest) * 100}%)` : "0";
    return bar;
  });
  const label = `Failures in equal parts of the period, earliest first: ${counts.join(", ")}`;
  return h("div", { class: "trend", role: "img", "aria-label": label, title: label }, bars);
}
