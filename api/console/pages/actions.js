// The History page's view of who erased, pinned, resolved, muted or snoozed what.

import { filterForm } from "../run-list/filters.js";
/** @import {Filters} from "../run-list/filters.js" */
import { periodPicker } from "../run-list/period-picker.js";
import { download, get } from "../shared/api.js";
import { button, field, h, table } from "../shared/dom.js";
import { code, counted, path, time } from "../shared/format.js";
import { link, pageUrl, runUrl } from "../shared/links.js";
import { Live } from "../shared/live.js";
import { emptyState, showFailure } from "../shared/states.js";

/**
 * @typedef {{id: string, at: string, actor: string, kind: keyof typeof KINDS,
 *   reason: string | null, runs: number | null, plannedRuns: number | null, names: number | null,
 *   until: string | null, workflows: string[], executionId: string | null,
 *   errorGroup: string | null, problemKind: string | null, partial: boolean}} Action
 */

const KINDS = {
  erase: "Erased",
  pin: "Pinned",
  unpin: "Unpinned",
  resolve: "Resolved",
  unresolve: "Unresolved",
  mute: "Muted",
  unmute: "Unmuted",
  snooze: "Snoozed",
  unsnooze: "Unsnoozed",
};
const HEADERS = ["When", "Who", "Action", "Runs", "Workflows", "Why"];
const ERASED = "<erased>";
const WORKFLOWS_SHOWN = 3;
const REFRESH_MS = 5000;

/**
 * @param {Filters} filters
 * @param {AbortSignal} signal
 * @param {HTMLElement} tabs
 */
export function actionsView(filters, signal, tabs) {
  const place = h("div", { class: "stack" });
  const results = new Live({
    place,
    signal,
    every: REFRESH_MS,
    load: async () =>
      get("v1/actions", { ...(await queryOf(filters)), cursor: filters.get("cursor"), limit: 50 }),
    draw: ({ items, nextCursor }) => [
      items.length
        ? table("Actions", HEADERS, items.map(row))
        : emptyState("No actions", "Erasures, pins, marks and snoozes appear here."),
      nextCursor && h("p", {}, link(filters.url({ cursor: nextCursor }), "Older actions →")),
    ],
  });
  const form = filterForm(
    filters.choice("Action", "kind", Object.entries(KINDS)),
    field("Actor", filters.input("actor", {})),
    field("Workflow", filters.input("workflow", { placeholder: "The script's path" })),
    ...periodPicker(filters),
  );
  filters.watch(() => results.restart());

  const exportCsv = async () =>
    download("v1/actions", { ...(await queryOf(filters)), format: "csv" }, "actions.csv");
  const exports = button("Export CSV", () => exportCsv().catch(showFailure), {
    title: "Every action that matches the filters",
  });
  return [h("div", { class: "spread" }, h("h1", {}, "History"), exports), tabs, form, place];
}

/** @param {Filters} filters */
async function queryOf(filters) {
  const { kind, actor, workflow, since, until } = await filters.forApi();
  return { kind, actor, workflow, since, until };
}

/** @param {import("../shared/dom.js").Child[]} text */
const quiet = (...text) => h("div", { class: "quiet" }, text);

/** @param {Action} action */
function row(action) {
  const { id, at, actor, kind, reason, until, names, workflows, partial } = action;
  const unlisted = workflows.length - WORKFLOWS_SHOWN;
  const cells = [
    time(at),
    h("div", { class: "clamped", title: actor }, actor),
    [h("strong", {}, KINDS[kind]), " ", subject(action), until && quiet("until ", time(until))],
    [runCount(action), !!names && quiet(`and ${counted(names, "name")}`)],
    [
      ...workflows.slice(0, WORKFLOWS_SHOWN).map((workflow) => h("div", {}, path(workflow))),
      unlisted > 0 && quiet(`and ${unlisted.toLocaleString()} more`),
      partial && quiet("and others outside your scope"),
    ],
    h("div", { class: "clamped", title: reason }, reason ?? "–"),
  ];
  return { key: id, cells };
}

/** @param {Action} action */
function subject({ executionId, errorGroup, problemKind }) {
  if (executionId === ERASED) return "a run that is now erased";
  if (executionId) return link(runUrl(executionId), code(executionId));
  if (errorGroup) return link(pageUrl("runs", { errorGroup }), code(errorGroup));
  return problemKind && code(problemKind);
}

/** @param {Action} action */
function runCount({ runs, plannedRuns }) {
  if (runs === null) return "–";
  const shortOf = plannedRuns && runs < plannedRuns ? ` of ${plannedRuns.toLocaleString()}` : "";
  return runs.toLocaleString() + shortOf;
}
