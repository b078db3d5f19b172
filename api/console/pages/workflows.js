// The catalogue, with each workflow's triggers and figures.

import { partialNote } from "../run-list/period-picker.js";
import { can, get } from "../shared/api.js";
/** @import {Completeness, Figures, Trigger, Visit, Workflow} from "../shared/types.js" */
import { fullName } from "../shared/changes.js";
import { h } from "../shared/dom.js";
import { failuresOf } from "../shared/failures.js";
import { code, counted, duration, listedNote, path, percent } from "../shared/format.js";
import { link, pageUrl, workflowUrl } from "../shared/links.js";
import { Live } from "../shared/live.js";
import { chosenOwner } from "../shared/owner.js";
import { emptyState } from "../shared/states.js";
import { triggerUrl } from "../triggers/details.js";
import { parameterHints } from "./trigger-form.js";

const REFRESH_MS = 15_000;

/** @param {Visit} visit */
export function workflowsPage({ signal }) {
  const place = h("div", { class: "stack" });
  new Live({ place, signal, every: REFRESH_MS, load, draw }).restart();
  return [h("h1", {}, "Workflows"), place];
}

/** @returns {Promise<[{items: Workflow[]}, {items: Trigger[]}, Completeness & {items: Figures[]}]>} */
const load = () =>
  Promise.all([
    get("v1/workflows"),
    can("listTriggers") ? get("v1/triggers", { owner: chosenOwner() }) : { items: [] },
    can("stats")
      ? get("v1/stats/workflows", { owner: chosenOwner() })
      : { items: [], partial: false, completeSince: null },
  ]);

/** @param {Awaited<ReturnType<typeof load>>} answers */
function draw([catalogue, triggers, stats]) {
  const figures = new Map(stats.items.map((item) => [item.workflow, item]));
  const byScript = Map.groupBy(triggers.items, ({ script }) => script);
  const unlisted = new Set([...figures.keys(), ...byScript.keys()]);
  // The catalogue names no owners: a workflow is an owner's through a trigger or a run.
  const listed = catalogue.items.filter(({ script }) => !chosenOwner() || unlisted.has(script));
  for (const { script } of catalogue.items) unlisted.delete(script);

  /** @type {(script: string, workflow?: Workflow) => HTMLElement} */
  const card = (script, workflow) =>
    h(
      "section",
      { class: "card padded stack", "data-key": script },
      h(
        "div",
        {},
        h("h2", {}, workflow?.name || script || "(unnamed)"),
        workflow && code(path(script)),
      ),
      workflow
        ? h("p", {}, workflow.description ?? workflow.brief)
        : catalogue.items.length > 0 && h("p", { class: "warning" }, "⚠ Not in the catalogue"),
      parameterHints(workflow),
      figureList(figures.get(script)),
      can("listTriggers") && triggerList(byScript.get(script) ?? []),
    );
  const cards = [
    ...listed.map((workflow) => card(workflow.script, workflow)),
    ...[...unlisted].map((script) => card(script)),
  ];
  const none = emptyState(
    "The catalogue is empty",
    "Start rp-dag with ",
    code("WORKFLOWS"),
    " set to fill it.",
  );
  if (!cards.length && chosenOwner())
    return emptyState("No workflow matches", "No trigger or counted run has this owner.");
  if (!cards.length) return none;
  return [partialNote(stats), h("div", { class: "cards" }, cards)];
}

/** @param {Figures | undefined} figures */
function figureList(figures) {
  if (!figures) return can("stats") && h("p", { class: "quiet" }, "No run was counted.");
  const { workflow, total, cancelled, handled, failureRate, medianMs, p95Ms, failingNodes } =
    figures;
  const failures = failuresOf(figures);
  const values = {
    Runs: link(pageUrl("runs", { workflow }), total.toLocaleString()),
    Failed: link(failures.url, percent(failureRate)),
    Median: duration(medianMs),
    "95th": duration(p95Ms),
  };
  const { done, failed, kept, timed } = figures;
  const keptOf = [
    listedNote(kept, total),
    failures.kept && `Of ${failures.count.toLocaleString()} failed: ${failures.kept}.`,
    timed > 0 && timed < done + failed - cancelled && `Times are of ${counted(timed, "run")}.`,
  ].filter(Boolean);
  const leftOut = Object.entries({ cancelled, "handled or retried": handled })
    .flatMap(([name, count]) => (count ? `${count.toLocaleString()} ${name}` : []))
    .join(", ");
  const worst = failingNodes.map(({ node, failures }) => `${node} (${failures})`).join(", ");
  return [
    h(
      "dl",
      { class: "figures" },
      Object.entries(values).map(([name, value]) =>
        h("div", {}, h("dt", {}, name), h("dd", {}, value)),
      ),
    ),
    keptOf.length > 0 && h("p", { class: "quiet" }, keptOf.join(" ")),
    leftOut && h("p", { class: "quiet" }, `Not counted as failed: ${leftOut}`),
    worst &&
      h(
        "p",
        { class: "quiet" },
        `Fails most at ${worst}`,
        !!figures.otherRuns && ", for all owners together",
      ),
    workflow && h("p", {}, link(workflowUrl(workflow), "Steps over time")),
  ];
}

/** @param {Trigger[]} triggers */
function triggerList(triggers) {
  const items = triggers.map(({ id, topic, enabled, ...trigger }) =>
    h("li", {}, link(triggerUrl(id), fullName(trigger)), " on ", code(topic), !enabled && " (off)"),
  );
  return items.length
    ? h("ul", { class: "hints" }, items)
    : h("p", { class: "quiet" }, `No trigger ${chosenOwner() && "of this owner "}runs it.`);
}
