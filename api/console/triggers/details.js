// One trigger in full, for anyone who may list triggers.

/** @import {Edit, NextRun, Trigger} from "../shared/types.js" */
import { ApiError, can, get } from "../shared/api.js";
import { fullName } from "../shared/changes.js";
import { button, closeButton, factList, h, openDialog } from "../shared/dom.js";
import { code, time } from "../shared/format.js";
import { jsonText } from "../shared/json.js";
import { link, pageUrl, remember } from "../shared/links.js";
import { Live } from "../shared/live.js";
import { chosenOwner } from "../shared/owner.js";
import { redraw } from "../shared/redraw.js";
import { canOn } from "../shared/scope.js";
import { healthDoubt, problemNote, problemsOf, readHealth } from "./health.js";
import { deletionOf, triggerPath } from "./saving.js";

/** @param {string} id */
export const triggerUrl = (id) =>
  pageUrl(`triggers/${encodeURIComponent(id)}`, { owner: chosenOwner() });

/** @param {Trigger} trigger */
export const mayEdit = (trigger) =>
  canOn("updateTrigger", trigger) || canOn("deleteTrigger", trigger);

/** @param {string} id */
export const relatedLinks = (id) => [
  can("listExecutions") && link(pageUrl("runs", { trigger: id }), "Runs"),
  can("listTriggerHistory") && link(pageUrl("history", { trigger: id }), "History"),
];

/** @param {Trigger} trigger */
export const warningsOf = (trigger) =>
  (trigger.warnings ?? []).map(({ message }) => h("p", { class: "warning" }, `⚠ ${message}`));

/** @param {Partial<Trigger>} trigger */
export function expectation({ expect }) {
  const { every, schedule, timezone, grace, within } = expect ?? {};
  const parts = [
    every && `every ${every}`,
    schedule && `at ${schedule} (${timezone ?? "UTC"})`,
    grace && `up to ${grace} late`,
    within && `within ${within}`,
  ];
  return parts.filter(Boolean).join(", ");
}

/**
 * @param {NextRun[]} due
 * @param {string} id
 */
export function nextDue(due, id) {
  const next = due.find(({ triggerId }) => triggerId === id);
  return next && time(next.nextDueAt);
}

/**
 * @param {string} id
 * @param {AbortSignal} pageSignal
 * @param {(trigger: Trigger) => void} edit
 */
export function openTrigger(id, pageSignal, edit) {
  const place = h("div", { class: "stack trigger-facts" });
  const editPlace = h("span");
  const links = h("div", { class: "title related" }, relatedLinks(id));
  const close = closeButton("Close");
  const actions = h("div", { class: "actions" }, links, close, editPlace);
  const dialog = openDialog("Trigger", place, actions);
  const closed = new AbortController();
  close.focus();
  remember(triggerUrl(id), pageSignal);
  dialog.addEventListener("close", () => {
    closed.abort();
    remember(pageUrl("triggers", { owner: chosenOwner() }), pageSignal);
  });

  /** @param {Awaited<ReturnType<typeof load>>} answers */
  function draw([{ trigger, deletion, due = [] }, health]) {
    if (!trigger) {
      redraw(editPlace);
      return deletionNotice(deletion);
    }
    const startEdit = () => {
      dialog.close();
      edit(trigger);
    };
    redraw(editPlace, mayEdit(trigger) && button("Edit", startEdit, { class: "primary" }));
    const problems = problemsOf(health, trigger.id).map(problemNote);
    return [...problems, facts(trigger, due), ...warningsOf(trigger), healthDoubt(health)];
  }

  const load = () => Promise.all([triggerOrDeletion(id), readHealth()]);
  new Live({ place, signal: closed.signal, every: 5000, load, draw }).restart();
}

/**
 * @param {string} id
 * @returns {Promise<{trigger?: Trigger, deletion?: Edit, due?: NextRun[]}>}
 */
async function triggerOrDeletion(id) {
  try {
    const trigger = await get(triggerPath(id));
    const { due } = trigger.expect && can("stats") ? await get("v1/stats/triggers") : { due: [] };
    return { trigger, due };
  } catch (error) {
    if (!(error instanceof ApiError && error.status === 404)) throw error;
    return { deletion: await deletionOf(id) };
  }
}

/** @param {Edit | undefined} deletion */
function deletionNotice(deletion) {
  if (!deletion) {
    const unknown = " If it was deleted, a token that may read the history can see by whom.";
    return h("p", {}, "No trigger has this id.", !can("listTriggerHistory") && unknown);
  }
  const { actor, at, reason } = deletion;
  const name = h("strong", {}, fullName(deletion));
  return [
    h("p", {}, name, ` was deleted by ${actor}, `, time(at), reason ? `: “${reason}”` : "."),
    h("p", { class: "quiet" }, "Its history has every version, and can bring it back."),
  ];
}

/**
 * @param {Trigger} trigger
 * @param {NextRun[]} due
 */
function facts(trigger, due) {
  const next = nextDue(due, trigger.id);
  const { id, name, owner, topic, script, enabled, revision, params } = trigger;
  const withoutParams = trigger.paramsHidden ? "Hidden from this token" : "None";
  return factList(
    Object.entries({
      Name: h("strong", {}, name),
      Owner: owner ?? "Nobody",
      Enabled: enabled ? "On" : "Off",
      Topic: code(topic),
      Workflow: script,
      Parameters: params ? h("pre", {}, jsonText(params, 2)) : withoutParams,
      "Runs expected": expectation(trigger) || "Not set",
      ...(next && { "Next run due": next }),
      Revision: revision,
      Id: code(id),
    }),
  );
}
