// Erasing the runs that match the filters, and saying what an erasure leaves behind.

import { erase } from "../shared/api.js";
import { button, closeButton, field, fill, h, openDialog, tell } from "../shared/dom.js";
/** @import {Erasure, Query} from "../shared/types.js" */
/** @import {Child} from "../shared/dom.js" */
/** @import {Filters} from "./filters.js" */
import { reasonInput } from "../shared/form-dialog.js";
import { code, counted } from "../shared/format.js";
import { link, runUrl } from "../shared/links.js";
import { messageOf } from "../shared/states.js";

/**
 * @typedef {{id: string, runs: number | null, pinned: boolean}} ShownTree
 * @typedef {{kind: string, workflow: string, name: string, keptRuns: number, erased: boolean}} Name
 * @typedef {{items: Erasure[], names: Name[], filter: Record<string, string[]>,
 *   sample: {id: string, workflow: string, status: string}[]}} Plan
 */

const PAGE_SIZE = 100;
const SAMPLE_SIZE = 5;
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
   */
  async function dryRun(query) {
    /** @type {Map<string, Erasure>} The key is the root, since a tree can come on several pages. */
    const trees = new Map();
    /** @type {Plan} */
    const plan = { items: [], names: [], sample: [], filter: {} };
    let cursor = null;
    do {
      /** @type {Plan & {nextCursor: string | null}} */
      const page = await erase("v1/executions", {
        ...query,
        dryRun: true,
        limit: PAGE_SIZE,
        cursor,
      });
      for (const tree of page.items)
        if (trees.get(tree.rootId)?.needsWholeTree !== false) trees.set(tree.rootId, tree);
      plan.items = [...trees.values()];
      plan.sample = [...plan.sample, ...page.sample].slice(0, SAMPLE_SIZE);
      [plan.names, plan.filter, cursor] = [page.names, page.filter, page.nextCursor];
      fill(status, `Counting… ${size(plan.items)}`);
    } while (cursor && dialog.open);
    return plan;
  }

  /** @param {Plan} plan */
  function offer(plan) {
    const guarded = plan.items.filter(({ needsWholeTree }) => needsWholeTree);
    const whole = h("input", { type: "checkbox", onchange: () => drawPlan() });
    const reason = reasonInput();
    const start = () => run(plan, { tree: whole.checked, reason: reason.value.trim() });
    const confirm = button("Erase", start, { class: "danger" });
    function drawPlan() {
      const taken = plan.items.filter(({ needsWholeTree }) => whole.checked || !needsWholeTree);
      progress.plannedRuns = runsIn(taken);
      const given = Object.entries(plan.filter).flatMap(([name, texts]) =>
        texts.map((text) => `${name}=${text}`),
      );
      fill(
        status,
        h("p", {}, `This removes ${size(taken)}, for everyone. It cannot be undone.`),
        h("p", { class: "quiet" }, "A run that matches takes its whole tree with it."),
        skipped("It skips", whole.checked ? [] : guarded),
        h("p", {}, "The filter is ", code(given.join(", ")), "."),
        listed(
          "The latest runs that match:",
          plan.sample.map((run) => [code(run.id), ` ${run.workflow}, ${run.status}`]),
        ),
        names("These names go from the counts, unless a run that stays has them:", plan.names),
        causedRuns(taken),
      );
      confirm.disabled = !taken.length && !plan.names.length;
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

  /** @type {Erasure[]} */
  const gone = [];
  /** @type {Name[]} */
  const goneNames = [];
  /** @type {{continues?: string | null, plannedRuns?: number}} It makes the requests one action. */
  const progress = {};

  /**
   * Erases what the dry run showed. The names go last, since their runs must have gone.
   * @param {Pick<Plan, "names" | "filter"> & {items: ShownTree[]}} plan
   * @param {{tree: boolean, reason: string}} options
   * @param {Erasure[]} left The trees that an earlier round skipped.
   */
  async function run(plan, options, left = []) {
    const close = closeButton("Stop");
    choices.remove();
    fill(status, "Erasing…");
    fill(actions, close);
    close.focus();
    const requests = [
      ...pagesOf(plan.items).map((items) => ({ items })),
      ...pagesOf(plan.names).map((names) => ({ items: [], names })),
    ];
    /** @type {Name[]} */
    const keptNames = [];
    try {
      for (const request of requests) {
        if (!dialog.open) break;
        const shown = { ...request, filter: plan.filter };
        const done = await confirmErasure(shown, { ...options, ...progress });
        progress.continues = done.actionId;
        for (const tree of done.items) (tree.erased ? gone : left).push(tree);
        for (const name of done.names) (name.erased ? goneNames : keptNames).push(name);
        fill(status, `Erased ${size(gone)} so far…`);
      }
      if (!dialog.open)
        tell("The erasure was stopped", h("p", {}, `${size(gone)} had gone by then.`));
      fill(
        status,
        h("p", {}, `Erased ${size(gone)}.`),
        skipped("Skipped", left),
        names("These names were erased from the counts:", goneNames),
        names("These names stay, since kept runs have them:", keptNames),
        causedRuns(gone),
      );
      offerChanged({ ...plan, names: keptNames }, options, left);
    } catch (error) {
      const stopped = `${messageOf(error)}. At least ${size(gone)} had gone; erase again to go on.`;
      if (dialog.open) fill(problem, stopped);
      else tell("The erasure was stopped", h("p", { class: "problem" }, stopped));
    }
    fill(close, "Close");
    onErased();
  }

  /**
   * A tree that is still growing would outgrow every count, so the second offer is for any size.
   * @param {Pick<Plan, "names" | "filter">} plan
   * @param {{tree: boolean, reason: string}} options
   * @param {Erasure[]} left
   */
  function offerChanged(plan, options, left) {
    const changed = left.filter((tree) => tree.changed && (options.tree || !tree.needsWholeTree));
    if (!changed.length) return;
    const items = changed.map((tree) => ({ ...tree, runs: null }));
    const others = left.filter((tree) => !changed.includes(tree));
    const label = `Erase those ${size(changed)}, and any that join them`;
    actions.append(
      button(label, () => run({ ...plan, items }, options, others), { class: "danger" }),
    );
  }

  try {
    // The filters are read once, so that a period such as the last hour does not move after the count.
    const query = { ...(await filters.forApi()), in: filters.get("q") && filters.get("in") };
    const plan = await dryRun(query);
    if (plan.items.length || plan.names.length) offer(plan);
    else fill(status, "No run matches.");
  } catch (error) {
    fill(status);
    fill(problem, messageOf(error));
  }
}

/** @param {Erasure[]} trees */
const runsIn = (trees) => trees.reduce((sum, tree) => sum + tree.runs, 0);

/** @param {Erasure[]} trees */
function size(trees) {
  const pinned = trees.filter((tree) => tree.pinned).length;
  const pins = pinned ? ` (${pinned.toLocaleString()} pinned)` : "";
  return `${counted(runsIn(trees), "run")} in ${counted(trees.length, "tree")}${pins}`;
}

/**
 * @param {string} verb
 * @param {Erasure[]} trees
 */
function skipped(verb, trees) {
  const byReason = Map.groupBy(trees, ({ changed, pinned }) => {
    if (changed) return " that changed after the count";
    return pinned ? "" : " of which only a child run matches";
  });
  return [...byReason].map(([why, own]) => h("p", {}, `${verb} ${size(own)}${why}.`));
}

/**
 * @template T
 * @param {T[]} items
 */
function pagesOf(items) {
  return [...Map.groupBy(items, (_, index) => Math.floor(index / PAGE_SIZE)).values()];
}

/**
 * @param {string} heading
 * @param {Child[][]} rows
 */
function listed(heading, rows) {
  const items = rows.map((row) => h("li", {}, row));
  return rows.length > 0 && [h("p", {}, heading), h("ul", { class: "preview" }, items)];
}

/**
 * @param {string} heading
 * @param {Name[]} found
 */
function names(heading, found) {
  const rows = found.map(({ kind, name, workflow, keptRuns }) => [
    `The ${kind} `,
    code(name),
    workflow && ` of ${workflow}`,
    keptRuns > 0 && ` (in ${counted(keptRuns, "kept run")})`,
  ]);
  return listed(heading, rows);
}

/**
 * Erases no more than a dry run showed.
 * @param {{items: ShownTree[], names?: Name[], filter?: Plan["filter"]}} shown
 * @param {{tree: boolean, reason: string}} options
 * @returns {Promise<Pick<Plan, "items" | "names"> & {actionId: string | null}>}
 */
export function confirmErasure(shown, options) {
  const items = shown.items.map(({ id, runs, pinned }) => ({ id, runs, pinned }));
  return erase("v1/erasures", options, { ...shown, items });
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
