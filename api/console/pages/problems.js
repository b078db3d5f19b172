// The Problems page, on which the console opens: what needs attention, and where to look next.

/** @import {Visit} from "../shared/types.js" */
import { Filters, filterForm, listHeading } from "../run-list/filters.js";
import { can, get, send } from "../shared/api.js";
import { button, factLine, field, h, ignoreDoubleClicks, select } from "../shared/dom.js";
import { markButtons } from "../shared/error-marks.js";
import { noRunsYet } from "../shared/first-run.js";
import { askToAct } from "../shared/form-dialog.js";
import { counted, roughTime, time } from "../shared/format.js";
import { link, pageUrl, runUrl, workflowUrl } from "../shared/links.js";
import { Live } from "../shared/live.js";
import { emptyState, showFailure } from "../shared/states.js";

/**
 * @typedef {{by: string, reason: string | null, until: number}} Snooze
 * @typedef {{id: string, kind: string, severity: "critical" | "warning", workflow: string | null,
 *   owners: string[], since: number | null, sinceIsRough?: true,
 *   message: string, snoozed?: Snooze, errorGroup?: string,
 *   executionId?: string, triggerId?: string, triggerIds?: string[], runtime?: string,
 *   node?: string}} Problem
 * @typedef {{items: Problem[], totalCount: number, snoozedCount: number, behind?: object,
 *   noRunsYet?: true}} Problems
 */

const TONES = { critical: "failed", warning: "silent" };
const ABOUT_RUNTIMES = ["failed_firings", "trigger_unserved", "missed_events", "backlog_growing"];

/** @type {[string, string][]} */
const SNOOZES = [
  ["2h", "2 hours"],
  ["8h", "8 hours"],
  ["1d", "1 day"],
  ["7d", "7 days"],
];

/** @param {Visit} visit */
export async function problemsPage({ query, signal }) {
  const filters = new Filters("problems", query, signal);
  const form = filterForm(filters.checkbox("Snoozed", "snoozed", "true"), filters.chips(["limit"]));
  const place = ignoreDoubleClicks(h("div", { class: "stack" }));
  /** @type {Live<Problems>} */
  const live = new Live({
    place,
    signal,
    every: 5000,
    load: () => {
      const [owner, snoozed, limit] = ["owner", "snoozed", "limit"].map(filters.get);
      return get("v1/problems", { owner, snoozed, limit });
    },
    draw: (problems) => problemList(problems, filters, () => live.refresh()),
  });
  filters.watch(() => live.restart());
  return [h("h1", {}, "Problems"), form, place];
}

/**
 * @param {Problems} problems
 * @param {Filters} filters
 * @param {() => unknown} refresh
 */
function problemList(problems, filters, refresh) {
  const { items, snoozedCount } = problems;
  const showsSnoozed = filters.get("snoozed") === "true";
  const toSnoozed =
    !showsSnoozed &&
    snoozedCount > 0 &&
    link(filters.url({ snoozed: "true" }), counted(snoozedCount, "snoozed problem"));
  if (!items.length) {
    if (problems.noRunsYet && !problems.behind && !snoozedCount && !showsSnoozed)
      return noRunsYet();
    return showsSnoozed
      ? emptyState("No problem is snoozed", link(filters.url({ snoozed: "" }), "Back to the list"))
      : emptyState(emptyTitle(problems, filters.get("owner")), toSnoozed || emptyAdvice(filters));
  }
  const heading = listHeading(problems, showsSnoozed ? "snoozed problem" : "problem", filters);
  if (toSnoozed) heading.append(toSnoozed);
  const lines = items.map((problem) => problemLine(problem, refresh));
  return [heading, h("ol", { class: "card divided problems" }, lines)];
}

/**
 * An empty list is good news only if nothing can be missing from it.
 * @param {Problems} problems
 * @param {string} owner
 */
function emptyTitle({ behind, snoozedCount }, owner) {
  if (behind) return "No problem is known so far";
  if (snoozedCount) return "Only snoozed problems remain";
  return owner ? `No problem is listed for ${owner}` : "All is well";
}

/** @param {Filters} filters */
function emptyAdvice(filters) {
  return filters.get("owner")
    ? link(filters.url({ owner: "" }), "Look at everyone’s problems")
    : can("listExecutions") && link(pageUrl("runs"), "Look at the runs");
}

/**
 * @param {Problem} problem
 * @param {() => unknown} refresh
 */
function problemLine(problem, refresh) {
  const { id, severity, owners, since, message, snoozed, errorGroup } = problem;
  const facts = [
    severity,
    since !== null && ["since ", problem.sinceIsRough ? roughTime(since) : time(since)],
    owners.length > 0 && `owned by ${owners.join(", ")}`,
    ...linksOf(problem),
  ];
  return h(
    "li",
    { "data-key": id },
    problemBadge(problem),
    h("div", {}, h("h2", {}, message), factLine(facts), snoozed && snoozeLine(snoozed)),
    can("resolveError") &&
      h(
        "div",
        { class: "actions" },
        errorGroup && markButtons({ id: errorGroup }, message, refresh),
        snoozeButton(problem, refresh),
      ),
  );
}

/** @param {Problem} problem */
export const problemBadge = ({ kind, severity }) =>
  h("span", { class: `badge ${TONES[severity]}` }, kind.replaceAll("_", " "));

/** @param {Snooze} snooze */
function snoozeLine({ by, reason, until }) {
  const why = reason && `: “${reason}”`;
  return h("p", { class: "quiet" }, "Snoozed until ", time(until), ` by ${by}`, why);
}

/**
 * @param {Problem} problem
 * @param {() => unknown} refresh
 */
function snoozeButton({ id, message, snoozed }, refresh) {
  const path = `v1/problems/${id}/snooze`;
  if (snoozed) return button("Unsnooze", () => send("DELETE", path, {}).then(refresh, showFailure));
  return button("Snooze…", () => {
    const period = select("for", SNOOZES);
    const effect = "It stays off the list and out of the alerts, even if it clears and returns.";
    const content = [
      h("p", {}, h("strong", {}, message)),
      h("p", {}, effect),
      field("For", period),
    ];
    askToAct("Snooze this problem?", content, {
      verb: "Snooze",
      act: (reason) => send("PUT", path, { reason, for: period.value }).then(refresh),
    });
  });
}

/**
 * Gives where to look next, among the pages that the token may read.
 * @param {Problem} problem
 */
function linksOf({ kind, workflow, errorGroup, executionId, triggerId, runtime, node }) {
  const [runs, trees, triggers] = ["listExecutions", "executionTree", "listTriggers"].map(can);
  const aboutRuntimes = runtime || ABOUT_RUNTIMES.includes(kind);
  return [
    trees && executionId && link(runUrl(executionId), errorGroup ? "Latest run" : "Run"),
    trees && runs && errorGroup && link(pageUrl("runs", { errorGroup }), "Runs with this error"),
    triggers && triggerId && link(pageUrl(`triggers/${triggerId}`), "Trigger"),
    triggers && aboutRuntimes && link(pageUrl("triggers", { show: "runtimes" }), "Runtimes"),
    node && workflow && link(workflowUrl(workflow), "Steps"),
    runs && kind === "retention_behind" && link(pageUrl("runs"), "What is kept"),
  ];
}
