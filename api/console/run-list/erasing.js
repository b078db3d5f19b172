// Erasing the runs that match the filters, and saying what an erasure leaves behind.

import { erase } from "../shared/api.js";
import { button, closeButton, field, fill, h, openDialog } from "../shared/dom.js";
/** @import {Erasure, Query} from "../shared/types.js" */
/** @import {Filters} from "./filters.js" */
import { reasonInput } from "../shared/form-dialog.js";
import { code, counted } from "../shared/format.js";
import { link, runUrl } from "../shared/links.js";
import { messageOf, showFailure } from "../shared/states.js";

const PAGE_SIZE = 100;
const NOT_FILTERS = ["cursor", "limit", "in"];

/**
 * @param {Filters} filters
 * @param {() => unknown} onErased
 */
export function eraseMatchingButton(filters, onErased) {
  const control = button("Erase these runs…", () => open(filters, onErased), { class: "danger" });
  filters.watch(() => {
    control.hidden = filters.names().every((name) => NOT_FILTERS.includes(name));
  });
  return control;
}

/**
 * @param {Filters} filters
 * @param {() => unknown} onErased
 */
async function open(filters, onErased) {
  const status = h("div", { class: "stack", role: "status" }, "Counting…");
  const problem = h("p", { class: "problem", role: "alert" });
  const choices = h("div", { class: "stack" });
  const actions = h("div", { class: "actions" }, closeButton());
  const dialog = openDialog("Erase the runs that match?", status, choices, problem, actions);

  /**
   * Closing the dialog stops it after the page that is under way.
   * @param {Query} query
   * @param {(trees: Erasure[]) => string} progress
   */
  async function goThrough(query, progress) {
    /** @type {Map<string, Erasure>} The key is the root, since a tree can come on several pages. */
    const trees = new Map();
    let cursor = null;
    do {
      /** @type {{items: Erasure[], nextCursor: string | null}} */
      const page = await erase("v1/executions", { ...query, limit: PAGE_SIZE, cursor });
      for (const tree of page.items)
        if (tree.erased || trees.get(tree.rootId)?.needsWholeTree !== false)
          trees.set(tree.rootId, tree);
      fill(status, progress([...trees.values()]));
      cursor = page.nextCursor;
    } while (cursor && dialog.open);
    return [...trees.values()];
  }

  /**
   * @param {Query} query
   * @param {Erasure[]} found
   */
  function offer(query, found) {
    const guarded = found.filter(({ needsWholeTree }) => needsWholeTree);
    const whole = h("input", { type: "checkbox", onchange: () => drawPlan() });
    const reason = reasonInput();
    const chosen = () => ({ ...query, tree: whole.checked, reason: reason.value.trim() });
    const confirm = button("Erase", () => run(chosen()), { class: "danger" });
    function drawPlan() {
      const taken = found.filter(({ needsWholeTree }) => whole.checked || !needsWholeTree);
      const plan = `This removes ${size(taken)}, for everyone. It cannot be undone.`;
      const scope = h("p", { class: "quiet" }, "A run that matches takes its whole tree with it.");
      fill(status, h("p", {}, plan), scope, skipped("It skips", whole.checked ? [] : guarded));
      confirm.disabled = !taken.length;
    }
    drawPlan();
    const label = "Also erase pinned trees, and those of which only a child run matches";
    fill(
      choices,
      guarded.length > 0 && h("label", { class: "check" }, whole, label),
      field("Reason", reason),
    );
    actions.append(confirm);
  }

  /** @param {Query} query */
  async function run(query) {
    const close = closeButton("Stop");
    choices.remove();
    fill(status, "Erasing…");
    fill(actions, close);
    close.focus();
    /** @param {Erasure[]} trees */
    const gone = (trees) => trees.filter(({ erased }) => erased);
    try {
      const trees = await goThrough(
        { ...query, dryRun: false },
        (soFar) => `Erased ${size(gone(soFar))} so far…`,
      );
      const left = trees.filter(({ erased }) => !erased);
      fill(
        status,
        h("p", {}, `Erased ${size(gone(trees))}.`),
        skipped("Skipped", left),
        causedRuns(gone(trees)),
      );
    } catch (error) {
      if (!dialog.open) showFailure(error);
      fill(problem, `${messageOf(error)}. Some runs may remain; erase again to go on.`);
    }
    fill(close, "Close");
    onErased();
  }

  try {
    // The filters are read once, so that a period such as the last hour does not move after the count.
    const query = { ...(await filters.forApi()), in: filters.get("q") && filters.get("in") };
    const found = await goThrough(
      { ...query, dryRun: true },
      (soFar) => `Counting… ${size(soFar)}`,
    );
    if (found.length) offer(query, found);
    else fill(status, "No run matches.");
  } catch (error) {
    fill(status);
    fill(problem, messageOf(error));
  }
}

/** @param {Erasure[]} trees */
function size(trees) {
  const runs = trees.reduce((sum, tree) => sum + tree.runs, 0);
  const pinned = trees.filter((tree) => tree.pinned).length;
  const pins = pinned ? ` (${pinned.toLocaleString()} pinned)` : "";
  return `${counted(runs, "run")} in ${counted(trees.length, "tree")}${pins}`;
}

/**
 * @param {string} verb
 * @param {Erasure[]} trees
 */
function skipped(verb, trees) {
  const byReason = Map.groupBy(trees, ({ pinned }) =>
    pinned ? "" : " of which only a child run matches",
  );
  return [...byReason].map(([why, own]) => h("p", {}, `${verb} ${size(own)}${why}.`));
}

/**
 * Lists the runs that the erased trees caused, which may hold the same text.
 * @param {Erasure[]} trees
 */
export function causedRuns(trees) {
  const gone = new Set(trees.flatMap(({ id, rootId }) => [id, rootId]));
  const ids = [...new Set(trees.flatMap(({ caused }) => caused))].filter((id) => !gone.has(id));
  const unlisted = trees.reduce((sum, tree) => sum + tree.causedRuns - tree.caused.length, 0);
  if (!ids.length && !unlisted) return null;
  return h(
    "div",
    { class: "notice" },
    h("p", {}, "These runs were caused by it and stay. Their params may hold the same text."),
    h(
      "ul",
      { class: "preview" },
      ids.map((id) => h("li", {}, link(runUrl(id), code(id)))),
      unlisted > 0 && h("li", {}, `And up to ${unlisted.toLocaleString()} more.`),
    ),
  );
}
