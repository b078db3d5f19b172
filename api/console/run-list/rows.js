// The table of runs, and what stands in for it when there are none.

/** @import {Run} from "../shared/types.js" */
/** @import {Filters} from "./filters.js" */
import { can } from "../shared/api.js";
import { h, table } from "../shared/dom.js";
import { noRunsYet } from "../shared/first-run.js";
import {
  badge,
  code,
  duration,
  elapsed,
  errorSentence,
  labelsOf,
  path,
  stateOf,
  time,
} from "../shared/format.js";
import { link, pageUrl, runUrl } from "../shared/links.js";
import { emptyState } from "../shared/states.js";

const HEADERS = ["Status", "Workflow and run", "About", "Started", "Took", "Error"];

/**
 * @param {Run[]} runs
 * @param {Filters} filters
 */
export function runTable(runs, filters) {
  const rows = runs.map((run) => ({ key: run.id, cells: cells(run, filters) }));
  return table("Runs", HEADERS, rows);
}

/**
 * @param {Run} run
 * @param {Filters} filters
 */
function cells(run, filters) {
  const { silent, lastHeardAt, openNode, matchedNode } = run.derived;
  const group = filters.get("errorGroup");
  const isForEarlierAttempt = group
    ? run.derived.errorGroup !== group
    : filters.get("unhandled") === "true" && stateOf(run) !== "failed";
  const error = isForEarlierAttempt
    ? `An earlier attempt failed${group ? " this way" : ""}`
    : errorSentence(run.error);
  const remark = silent
    ? h(
        "div",
        { class: "remark" },
        openNode && `On ${openNode.node}; `,
        "last heard ",
        time(lastHeardAt),
      )
    : h("div", { class: "remark", title: error }, error);
  const child = run.parentExecutionId && h("span", { class: "quiet", title: "A child run" }, "↳");
  const address = runUrl(run.id, { node: matchedNode && `${run.id}:${matchedNode.seq}` });
  return [
    badge(stateOf(run)),
    [
      h("div", { class: "workflow-name" }, child, link(address, path(run.workflow || "(unnamed)"))),
      h("code", { class: "quiet", title: run.id }, run.id),
    ],
    h(
      "div",
      { class: "about" },
      matchedNode && h("span", {}, "Found in ", code(matchedNode.node)),
      preview(run, filters),
    ),
    time(run.startedAt),
    duration(elapsed(run)),
    remark,
  ];
}

/**
 * Shows what tells the run from the others. A label is a link to the runs that share it.
 * @param {Run} run
 * @param {Filters} filters
 */
function preview(run, filters) {
  return Object.entries(run.derived.preview ?? {}).map(([name, value]) => {
    const parts = [h("span", { class: "quiet" }, name), ` ${value}`];
    const label = labelsOf(run).get(name);
    if (!label) return h("span", { title: `${name} ${value}` }, parts);
    const href = filters.url({ label: [...filters.all("label"), label] });
    return h("a", { class: "chip", href, title: `Runs labelled ${label}` }, parts);
  });
}

/** @param {Filters} filters */
export function nodeSearchOffer(filters) {
  const applies = filters.get("q") && filters.get("in") !== "nodes" && can("executionTree");
  return applies && link(filters.url({ in: "nodes" }), "Search in nodes too");
}

/**
 * @param {Filters} filters
 * @param {number | null} completeSince Null if nothing was pruned, or that is not known.
 */
export function noRuns(filters, completeSince) {
  const names = filters.names();
  if (!names.length && completeSince === null) return noRunsYet();
  const others = names.filter((name) => name !== "owner"); // The bar above clears that one.
  const search = { q: filters.get("q"), in: filters.get("in") };
  const isNarrowed = search.q && others.some((name) => !(name in search));
  const offers = [
    nodeSearchOffer(filters),
    isNarrowed && link(pageUrl("runs", search), "Search without the other filters"),
    others.length > 0 && link("#/runs", "Clear the filters"),
  ];
  const state = emptyState("No run matches", h("span", { class: "offers" }, offers));
  if (completeSince !== null) {
    const pruned = ". Earlier runs may have been pruned.";
    state.append(h("p", {}, "The log is complete since ", time(completeSince), pruned));
  }
  return state;
}
