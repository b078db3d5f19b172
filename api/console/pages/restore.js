// Restoring triggers, after a preview.

/** @import {Change, Notice} from "../shared/types.js" */
import { ApiError, can, send } from "../shared/api.js";
import { changeCounts, changeList } from "../shared/changes.js";
import { button, h, tell } from "../shared/dom.js";
import { afterDryRun, askToAct } from "../shared/form-dialog.js";

const RESTORE = "v1/triggers/restore";
const OUTDATED = "The triggers have changed since this preview. Close it and look again.";

/**
 * @param {string} label
 * @param {number} revision
 * @param {string} [trigger] If it is given, only this trigger is restored.
 * @param {string} [spokenLabel]
 */
export function restoreButton(label, revision, trigger, spokenLabel) {
  const target = { to: revision, trigger };
  const open = () =>
    afterDryRun(send("POST", RESTORE, { ...target, dryRun: true }), (plan) => ask(target, plan));
  const mayEdit = ["createTrigger", "updateTrigger", "deleteTrigger"].some(can);
  return mayEdit && button(label, open, { "aria-label": spokenLabel });
}

/**
 * @param {{to: number, trigger?: string}} target
 * @param {{items: Change[], etag: string, warnings?: (Notice & {name: string})[]}} plan
 */
function ask(target, { items, etag, warnings = [] }) {
  const title = `Restore to revision ${target.to}`;
  if (!items.length) return tell(title, changeList(items));

  /** @param {string} reason */
  async function act(reason) {
    // The request carries the preview's etag, so that what happens is what was shown.
    await send("POST", RESTORE, { ...target, reason }, { etag }).catch((error) => {
      throw error.status === 412 ? new ApiError(412, { detail: OUTDATED }) : error;
    });
    if (location.hash === "#/history") dispatchEvent(new Event("hashchange"));
    else location.assign("#/history");
  }

  const deletionsFirst = items.toSorted(
    (a, b) => +(b.type === "deleted") - +(a.type === "deleted"),
  );
  const doubts = warnings.map(({ name, message }) =>
    h("p", { class: "warning" }, `⚠ ${name}: ${message}`),
  );
  // The frame takes the focus and scrolls by itself, so the counts and the buttons stay in view.
  const frame = { class: "preview", tabindex: 0, role: "region", "aria-label": "Changes" };
  const content = [
    h("p", { class: "quiet" }, "These changes would be added as new events. No history is erased."),
    changeCounts(items),
    h("div", frame, changeList(deletionsFirst), doubts),
  ];
  askToAct(title, content, { verb: "Restore", act });
}
