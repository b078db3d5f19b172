// The tree beside the inspector, which follows the selected node wherever that is.

/** @import {Run, TreeFacts, Visit} from "../shared/types.js" */
/** @import {Why} from "./run-header.js" */
/** @import {Located} from "./tree-source.js" */
import { get, runPath } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { code } from "../shared/format.js";
import { remember, runUrl } from "../shared/links.js";
import { Live } from "../shared/live.js";
import { redraw } from "../shared/redraw.js";
import { nodeDetails, runDetails } from "./inspector.js";
import { runTime } from "./run-time.js";
import { treeControls } from "./tree-controls.js";
import { childOf, keyOf, TreeSource } from "./tree-source.js";
import { TreeView } from "./tree-view.js";

/**
 * @typedef {{run: Run, why: Why, facts: TreeFacts, version: string | null}} Overview
 * @typedef {Located & {entry: any, failedChild: Run | null, version: string}} Inspected
 */

/**
 * @param {Visit} visit
 * @param {Overview} first
 */
export function runBody({ id, query, signal }, first) {
  let overview = first;
  const source = new TreeSource(id);
  source.find = query.get("find")?.trim() ?? "";
  source.failures = query.has("failures");
  const view = new TreeView(source, changed, signal);
  const time = runTime(view, () => overview, {
    isOn: query.has("path"),
    onToggle: changed,
    signal,
  });
  const missing = h("div", { class: "tree-status", role: "status" });
  const inspector = h("section", {
    class: "card padded inspector",
    "aria-label": "Details",
    tabindex: 0,
  });
  /** @type {Inspected | null} */
  let inspected = null;
  /** @type {string | undefined | null} This is null until the inspector has been asked for anything. */
  let askedKey = null;
  const details = new Live({ place: inspector, signal, every: 1000, load, draw });

  /** @returns {Promise<Inspected | null>} */
  async function load() {
    const located = view.selectedKey && (await source.locate(view.selectedKey));
    if (!located) return null;
    const { row, runs } = located;
    const failedChildId = runs.find(
      (run) => run.id === childOf(row) && run.status === "failed" && !run.derived.outOfScope,
    )?.id;
    // Any commit may rewrite the node, for example to mask a secret, and leave its row as it was.
    // Asking again for a payload that has not changed costs a 304.
    const version = JSON.stringify([overview.version, keyOf(row), row.state, failedChildId]);
    if (inspected?.version === version) return { ...inspected, ...located };
    const [entry, failedChild] = await Promise.all([
      get(`${runPath(row.executionId)}/nodes/${row.seq}`),
      failedChildId ? get(runPath(failedChildId)) : null,
    ]);
    return { ...located, entry, failedChild, version };
  }

  /** @param {Inspected | null} answer */
  function draw(answer) {
    inspected = answer;
    redraw(missing, !answer && view.selectedKey && noSuchNode(view.selectedKey));
    if (!answer) return runDetails(overview.run);
    view.updateSelection(answer);
    const { row, runs, entry, failedChild } = answer;
    const otherChild = runs.find((run) => run.id === childOf(row) && run.derived.outOfScope);
    return nodeDetails(row, entry, overview.why, failedChild, otherChild);
  }

  function changed() {
    if (signal.aborted) return;
    const { find, failures } = source;
    const flags = { failures: failures || null, path: time.checkbox.checked || null };
    remember(runUrl(id, { node: view.selectedKey, find, ...flags }), signal);
    if (askedKey === view.selectedKey) return;
    askedKey = view.selectedKey;
    inspector.scrollTop = 0;
    details.restart();
  }

  const cause = () => overview.why.path.map(keyOf).at(-1);
  function goToCause() {
    const key = cause();
    if (key) view.reveal(key);
  }

  const columns = h(
    "div",
    { class: "columns" },
    h("span", {}, "Node"),
    h("span", { class: "took" }, "Took"),
    view.axis.element,
  );
  const tree = h(
    "section",
    { class: "card tree", "aria-label": "Tree" },
    treeControls(view, goToCause, time.checkbox, signal),
    time.notice,
    columns,
    missing,
    view.rows.status,
    view.element,
  );
  view.goTo(query.get("node") ?? cause(), true).then(() => {
    if (signal.aborted) return;
    time.start();
    if (!document.activeElement?.closest("main *, dialog"))
      view.element.focus({ preventScroll: true });
  });

  return {
    element: h("div", { class: "split" }, tree, inspector),
    /** @param {string} key */
    reveal(key) {
      view.reveal(key);
      view.element.focus({ preventScroll: true });
      tree.scrollIntoView({ block: "nearest" });
    },
    showRun() {
      view.select(undefined);
      inspector.scrollIntoView({ block: "nearest" });
    },
    /** @param {Overview} latest */
    update(latest) {
      const hasChanged = latest.version !== overview.version;
      // A run that has just closed must not stand above a node that is still shown running.
      const hasClosed = latest.run.status !== overview.run.status;
      overview = latest;
      if (hasChanged) view.rows.markOutdated();
      if (hasClosed) details.refresh();
      view.update();
    },
  };
}

/** @param {string} key */
function noSuchNode(key) {
  const why = " is not in this tree. It never arrived, or its run was pruned or erased.";
  return h("p", { class: "notice" }, "The node ", code(key), why);
}
