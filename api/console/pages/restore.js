// Restoring triggers, after a preview.

/** @import {Change, Notice} from "../shared/types.js" */
import { ApiError, can, send } from "../shared/api.js";
import { changeCounts, changeList } from "../shared/changes.js";
import { button, closeButton, field, fill, h, openDialog } from "../shared/dom.js";
import { isOutage, messageOf, showFailure } from "../shared/states.js";

const RESTORE = "v1/triggers/restore";

/** So that a double click opens one preview. */
let isOpening = false;

/**
 * @param {string} label
 * @param {number} revision
 * @param {string} [trigger] Only this one.
 * @param {string} [spokenLabel]
 */
export function restoreButton(label, revision, trigger, spokenLabel) {
  const open = async () => {
    if (isOpening) return;
    isOpening = true;
    await preview({ to: revision, trigger }).catch(showFailure);
    isOpening = false;
  };
  const mayEdit = ["createTrigger", "updateTrigger", "deleteTrigger"].some(can);
  return mayEdit && button(label, open, { "aria-label": spokenLabel });
}

/** @param {{to: number, trigger?: string}} target */
async function preview(target) {
  /** @type {{items: Change[], etag: string, warnings?: (Notice & {name: string})[]}} */
  const plan = await send("POST", RESTORE, { ...target, dryRun: true });
  const reason = h("input", { placeholder: `Restored to revision ${target.to}` });
  const problem = h("p", { class: "problem", role: "alert" });

  /** @param {MouseEvent} event */
  const confirm = async (event) => {
    // The second half of the double click that opened this is no answer.
    if (event.detail > 1) return;
    restore.disabled = true;
    try {
      // With the preview's etag, so that what happens is what was shown.
      await send("POST", RESTORE, { ...target, reason: reason.value.trim() }, { etag: plan.etag });
      if (location.hash === "#/history") dispatchEvent(new Event("hashchange"));
      else location.assign("#/history");
    } catch (error) {
      // Escape can close the dialog while its request is under way.
      if (!problem.isConnected) return showFailure(error);
      fill(problem, whyNot(error));
      restore.disabled = false;
    }
  };
  const restore = button("Restore", confirm, { class: "primary" });

  const deletionsFirst = plan.items.toSorted(
    (a, b) => +(b.type === "deleted") - +(a.type === "deleted"),
  );
  const warnings = (plan.warnings ?? []).map(({ name, message }) =>
    h("p", { class: "warning" }, `⚠ ${name}: ${message}`),
  );
  // It takes the focus, and scrolls by itself: the counts and the buttons stay in view.
  const frame = { class: "preview", tabindex: 0, role: "region", "aria-label": "Changes" };
  const hasChanges = plan.items.length > 0;
  openDialog(
    `Restore to revision ${target.to}`,
    h("p", { class: "quiet" }, "These changes would be added as new events. No history is erased."),
    changeCounts(plan.items),
    h("div", frame, changeList(deletionsFirst), warnings),
    hasChanges && field("Reason", reason),
    problem,
    h("div", { class: "actions" }, closeButton(), hasChanges && restore),
  );
}

/** @param {unknown} error */
function whyNot(error) {
  if (isOutage(error))
    return `${messageOf(error)}. It may have been restored. Trying again cannot do it twice.`;
  if (error instanceof ApiError && error.status === 412)
    return "The triggers have changed since this preview. Close it and look again.";
  return `${messageOf(error)}.`;
}
