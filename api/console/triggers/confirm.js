// Switching a trigger on or off, deleting one, and telling of a conflict.

import { fieldChanges, fullName } from "../shared/changes.js";
import { closeButton, field, h } from "../shared/dom.js";
import { FormDialog, reasonInput } from "../shared/form-dialog.js";
import { code } from "../shared/format.js";
/** @import {Child} from "../shared/dom.js" */
/** @import {Trigger} from "../shared/types.js" */
/** @import {Conflict, Outcome, Saved} from "./saving.js" */
import { changedFields } from "./merge.js";
import { TriggerWriter } from "./saving.js";

/**
 * Switching off asks first, for a reason. Switching on asks only if it did not go through.
 * @param {Trigger} trigger
 * @param {(saved: Saved) => unknown} onSaved
 */
export async function switchTrigger(trigger, onSaved) {
  const writer = new TriggerWriter(trigger);
  const enabled = !trigger.enabled;
  const state = enabled ? "on" : "off";

  /** @type {(reason: string) => Promise<Outcome>} */
  async function write(reason) {
    const outcome = await writer.save({ ...writer.base, enabled }, reason);
    if (outcome.saved) return { saved: { ...outcome.saved, verb: `Switched ${state}` } };
    const current = /** @type {Trigger} */ (writer.base);
    if (current.enabled !== enabled) return outcome;
    const unused = reason ? ", so your reason was not kept" : "";
    return { saved: { trigger: current, verb: `Already ${state}${unused}:` } };
  }

  const effect = [`It will ${enabled ? "start" : "stop"} firing on `, code(trigger.topic), "."];
  const ask = () => confirmEdit(`Switch ${state}`, trigger, h("p", {}, effect), write, onSaved);
  if (!enabled) return ask();
  try {
    const outcome = await write("");
    return outcome.saved ? await onSaved(outcome.saved) : ask().report(outcome);
  } catch (error) {
    ask().dialog.tellFailure(error);
  }
}

/**
 * @param {Trigger} trigger
 * @param {string} reason What has been typed so far.
 * @param {(saved: Saved) => unknown} onSaved
 */
export function deleteTrigger(trigger, reason, onSaved) {
  const writer = new TriggerWriter(trigger);
  const effect = h("p", {}, "It will stop firing. The history keeps it, and can restore it.");
  const asked = confirmEdit("Delete", trigger, effect, (why) => writer.remove(why), onSaved);
  asked.reason.value = reason;
  asked.confirm.classList.add("destructive");
  asked.cancel.focus();
}

/**
 * @param {string} action
 * @param {Trigger} trigger
 * @param {HTMLElement} effect
 * @param {(reason: string) => Promise<Outcome>} write
 * @param {(saved: Saved) => unknown} onSaved
 */
function confirmEdit(action, trigger, effect, write, onSaved) {
  const reason = reasonInput();
  const cancel = closeButton();
  const confirm = h("button", { class: "primary" }, action);
  /** @type {FormDialog} */
  const dialog = new FormDialog(
    `${action} “${fullName(trigger)}”?`,
    [effect, field("Reason", reason)],
    [cancel, confirm],
    () =>
      dialog
        .whileLocked(() => write(reason.value.trim()))
        .then(report, (error) => dialog.tellFailure(error)),
  );

  /** @param {Outcome} outcome */
  function report({ saved, conflict }) {
    if (conflict) {
      confirm.textContent = `${action} anyway`;
      dialog.tell(conflictNotice(conflict));
    } else if (saved) {
      dialog.element.close();
      onSaved(saved);
    }
  }

  return { dialog, reason, cancel, confirm, report };
}

/**
 * @param {Conflict} conflict
 * @param {...Child} advice
 */
export function conflictNotice({ before, current, edits, ownSaved }, ...advice) {
  const editors = edits.map(({ actor, reason }) => (reason ? `${actor} (${reason})` : actor));
  const who = new Intl.ListFormat("en").format(new Set(editors)) || "Someone";
  const own = ownSaved ? "Your earlier attempt was saved, and this one" : "Your edit";
  // Someone who may not read the history is shown the fields that differ, each as a whole.
  const wholeFields = Object.entries(changedFields(before, current)).map(([field, after]) => {
    return { field, before: Reflect.get(before, field), after };
  });
  return h(
    "div",
    { class: "notice stack" },
    h("p", {}, `${who} changed this trigger while you were looking at it. ${own} is not saved.`),
    fieldChanges(edits.length ? edits.flatMap(({ changes }) => changes) : wholeFields),
    advice.map((text) => text && h("p", {}, text)),
  );
}
