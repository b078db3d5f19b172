// The Problems page, on which the console opens: what needs attention, and where to look next.

/** @import {Visit} from "../shared/types.js" */
import { Filters, filterForm, listHeading } from "../run-list/filters.js";
import { can, get } from "../shared/api.js";
import { factLine, h, ignoreDoubleClicks } from "../shared/dom.js";
import { markButtons } from "../shared/error-marks.js";
import { time } from "../shared/format.js";
import { link, pageUrl, runUrl, workflowUrl } from "../shared/links.js";
import { Live } from "../shared/live.js";
import { emptyState } from "../shared/states.js";

/**
 * @typedef {{kind: string, workflow: string | null, owners: string[], since: number | null,
 *   message: string, errorGroup?: string, executionId?: string, triggerId?: string,
 *   runtime?: string, node?: string}} Problem
 * @typedef {{items: Problem[], totalCount: number, behind?: object}} Problems
 */

/** The kinds in which work has failed or is not being done. The others are warnings. */
const FAILURES = ["overdue", "error_returned", "new_error", "failed_firings", "trigger_unserved"];

/** @param {Visit} visit */
export async function problemsPage({ query, signal }) {
  const filters = new Filters("problems", query, signal);
  const form = filterForm(filters.choice("Owner", "owner", ownerOptions), filters.chips());
  const place = ignoreDoubleClicks(h("div", { class: "stack" }));
  /** @type {Live<Problems>} */
  const live = new Live({
    place,
    signal,
    every: 5000,
    load: () => get("v1/problems", { owner: filters.get("owner"), limit: filters.get("limit") }),
    draw: (problems) => problemList(problems, filters, () => live.refresh()),
  });
  filters.watch(() => live.restart());
  return [h("h1", {}, "Problems"), form, place];
}

/** @returns {Promise<[string, string][]>} */
async function ownerOptions() {
  /** @type {{owner?: string}[]} */
  const triggers = can("listTriggers") ? (await get("v1/triggers")).items : [];
  const owners = new Set(triggers.flatMap(({ owner }) => owner ?? []));
  return [...owners].sort().map((owner) => [owner, owner]);
}

/**
 * @param {Problems} problems
 * @param {Filters} filters
 * @param {() => unknown} refresh
 */
function problemList(problems, filters, refresh) {
  const { items, behind } = problems;
  if (!items.length) {
    const owner = filters.get("owner");
    const title = owner ? `No problem is listed for ${owner}` : "All is well";
    const advice = owner
      ? link(filters.url({ owner: "" }), "Look at everyone’s problems")
      : can("listExecutions") && link(pageUrl("runs"), "Look at the runs");
    return emptyState(behind ? "No problem is known so far" : title, advice);
  }
  const lines = items.map((problem) => problemLine(problem, refresh));
  return [
    listHeading(problems, "problem", filters),
    h("ol", { class: "card divided problems" }, lines),
  ];
}

/**
 * @param {Problem} problem
 * @param {() => unknown} refresh
 */
function problemLine(problem, refresh) {
  const { kind, workflow, owners, since, message, errorGroup, triggerId, runtime } = problem;
  const tone = FAILURES.includes(kind) ? "failed" : "silent";
  const facts = [
    since !== null && ["since ", time(since)],
    owners.length > 0 && `owned by ${owners.join(", ")}`,
    ...linksOf(problem),
  ];
  return h(
    "li",
    { "data-key": [kind, errorGroup ?? triggerId ?? runtime ?? workflow].join(" ") },
    h("span", { class: `badge ${tone}` }, kind.replaceAll("_", " ")),
    h("div", {}, h("h2", {}, message), factLine(facts)),
    errorGroup && markButtons({ id: errorGroup }, message, refresh),
  );
}

/**
 * Gives where to look next, among the pages that the token may read.
 * @param {Problem} problem
 */
function linksOf({ kind, workflow, errorGroup, executionId, triggerId, runtime, node }) {
  const [runs, trees, triggers] = ["listExecutions", "executionTree", "listTriggers"].map(can);
  const aboutRuntimes = runtime || kind === "failed_firings" || kind === "trigger_unserved";
  return [
    trees && executionId && link(runUrl(executionId), errorGroup ? "Latest run" : "Run"),
    trees && runs && errorGroup && link(pageUrl("runs", { errorGroup }), "Runs with this error"),
    triggers && triggerId && link(pageUrl(`triggers/${triggerId}`), "Trigger"),
    triggers && aboutRuntimes && link(pageUrl("triggers", { show: "runtimes" }), "Runtimes"),
    node && workflow && link(workflowUrl(workflow), "Steps"),
    runs && kind === "retention_behind" && link(pageUrl("runs"), "What is kept"),
  ];
}
