// The table of triggers, with the runtimes that hold them and the box to try a topic.

/** @import {NextRun, Trigger, Visit, Workflow} from "../shared/types.js" */
/** @import {Health} from "../triggers/health.js" */
/** @import {Saved} from "../triggers/saving.js" */
import { can, get } from "../shared/api.js";
import { fullName } from "../shared/changes.js";
import { button, h, ignoreDoubleClicks, table } from "../shared/dom.js";
import { badge, code, path, time } from "../shared/format.js";
import { link, runUrl } from "../shared/links.js";
import { Live } from "../shared/live.js";
import { chosenOwner, isOfChosenOwner, refreshOwners } from "../shared/owner.js";
import { canOn, mayHideRunsOf } from "../shared/scope.js";
import { emptyState } from "../shared/states.js";
import { switchTrigger } from "../triggers/confirm.js";
import {
  expectation,
  mayEdit,
  nextDue,
  openTrigger,
  relatedLinks,
  triggerUrl,
  warningsOf,
} from "../triggers/details.js";
import { healthDoubt, problemNote, problemsOf, readHealth } from "../triggers/health.js";
import { runtimesPanel } from "../triggers/runtimes.js";
import { topicBox } from "../triggers/topic-box.js";
import { openTriggerForm } from "./trigger-form.js";

/**
 * @typedef {{triggerId: string, lastFiredAt: number, executionId: string, status: string,
 *   kept: boolean, shownState?: string}} Firing
 * @typedef {Record<"open" | "edit" | "flip", (trigger: Trigger) => unknown>} Actions
 */

const HEADERS = ["Enabled", "Name", "Topic", "Workflow", "Last run", "More"];

/** @param {Visit} visit */
export async function triggersPage({ id, query, signal }) {
  /** @type {Workflow[]} */
  const workflows = can("listWorkflows") ? (await get("v1/workflows")).items : [];
  if (signal.aborted) return [];
  const place = ignoreDoubleClicks(h("div", { class: "triggers" }));
  const runtimes = runtimesPanel(signal);
  const topics = topicBox(signal);
  /** @type {Set<string>} */
  const switching = new Set();

  /** @param {Saved} saved */
  function onSaved(saved) {
    runtimes.follow(saved);
    topics.refresh();
    refreshOwners();
    return list.refresh();
  }

  /** @param {Trigger | null} trigger */
  const edit = (trigger) => openTriggerForm(trigger, workflows, onSaved);

  /** @param {Trigger} trigger */
  async function flip(trigger) {
    if (switching.has(trigger.id)) return;
    switching.add(trigger.id);
    await switchTrigger(trigger, onSaved).finally(() => switching.delete(trigger.id));
  }

  /** @type {Actions} */
  const actions = { edit, flip, open: (trigger) => openTrigger(trigger.id, signal, edit) };
  const list = new Live({
    place,
    signal,
    every: 5000,
    load,
    draw: (all) => {
      runtimes.noteTriggers(all.triggers);
      return draw(all, actions);
    },
  });
  // The runtimes come second: they stand below the triggers, which would push them out of view.
  list
    .restart()
    .then(runtimes.start)
    .then(() => query.get("show") === "runtimes" && runtimes.section.scrollIntoView());
  if (id) openTrigger(id, signal, edit);
  const create =
    can("createTrigger") && button("New trigger", () => edit(null), { class: "primary" });
  const heading = h("div", { class: "spread" }, h("h1", {}, "Triggers"), create);
  return [heading, place, runtimes.editStatus, topics.section, runtimes.section];
}

/**
 * Every owner's triggers are read, since an edit may move one out of the list that is shown.
 * @returns {Promise<{triggers: Trigger[], firings: Firing[] | null, due: NextRun[], health: Health}>}
 */
async function load() {
  const [triggers, firings, health] = await Promise.all([
    get("v1/triggers"),
    can("stats") ? get("v1/stats/triggers") : { items: null, due: [] },
    readHealth(),
  ]);
  return { triggers: triggers.items, firings: firings.items, due: firings.due, health };
}

/**
 * @param {Awaited<ReturnType<typeof load>>} answer
 * @param {Actions} actions
 */
function draw({ triggers: all, firings, due, health }, actions) {
  const triggers = all.filter(isOfChosenOwner);
  if (!triggers.length && chosenOwner())
    return emptyState("No trigger matches", "Choose another owner above.");
  if (!triggers.length) {
    const advice = "A trigger runs a workflow when a topic is published. Create one here, or with ";
    return emptyState("No triggers yet", advice, code("rp-dag triggers apply"));
  }
  const fired = new Map(firings?.map((firing) => [firing.triggerId, firing]));
  const rows = triggers.map((trigger) =>
    row(
      trigger,
      firings ? lastRun(trigger, fired.get(trigger.id)) : "Not allowed",
      due,
      health,
      actions,
    ),
  );
  return [table("Triggers", HEADERS, rows), healthDoubt(health)];
}

/**
 * @param {Trigger} trigger
 * @param {HTMLElement | string} fired
 * @param {NextRun[]} due
 * @param {Health} health
 * @param {Actions} actions
 */
function row(trigger, fired, due, health, { open, edit, flip }) {
  const { id, name, owner, topic, enabled } = trigger;
  const expected = expectation(trigger);
  const next = nextDue(due, id);
  const state = enabled ? "On" : "Off";
  const asSwitch = {
    class: "switch",
    role: "switch",
    "aria-checked": enabled,
    "aria-label": `Enable ${fullName(trigger)}`,
  };
  /** @param {MouseEvent} event */
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault(); // Following the link would start the page again.
    open(trigger);
  };
  const editButton = button("Edit", () => edit(trigger), {
    "aria-label": `Edit ${fullName(trigger)}`,
  });
  const cells = [
    canOn("updateTrigger", trigger) ? button(state, () => flip(trigger), asSwitch) : state,
    [
      h(
        "a",
        { href: triggerUrl(id), onclick, class: "clamped", title: name },
        h("strong", {}, name),
      ),
      owner && h("div", { class: "quiet clamped" }, owner),
    ],
    h("div", { class: "clamped", title: topic }, code(topic)),
    [path(trigger.script), ...warningsOf(trigger), ...problemsOf(health, id).map(problemNote)],
    [
      fired,
      expected && h("div", { class: "quiet" }, `Expected ${expected}`),
      next && h("div", { class: "quiet" }, "Next due ", next),
    ],
    h("div", { class: "title" }, relatedLinks(id), mayEdit(trigger) && editButton),
  ];
  return { key: id, cells };
}

/**
 * @param {Trigger} trigger
 * @param {Firing | undefined} firing
 */
function lastRun(trigger, firing) {
  if (!firing && mayHideRunsOf(trigger)) return h("span", { class: "quiet" }, "Not shown");
  if (!firing) return h("span", { class: "quiet" }, "None recorded");
  const state = firing.shownState ?? firing.status;
  const when = firing.kept
    ? link(runUrl(firing.executionId), time(firing.lastFiredAt))
    : h("span", {}, time(firing.lastFiredAt), h("span", { class: "quiet" }, ", no longer kept"));
  return h("div", { class: "title last-run" }, badge(state), when);
}
