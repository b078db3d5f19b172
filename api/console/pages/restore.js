// Restoring triggers, after a preview, and saying whether the restore is live.

/** @import {Change, Notice} from "../shared/types.js" */
import { ApiError, can, send } from "../shared/api.js";
import { changeCounts, changeList } from "../shared/changes.js";
import { button, h, tell } from "../shared/dom.js";
import { afterDryRun, askToAct } from "../shared/form-dialog.js";
import { Live } from "../shared/live.js";
import { chosenOwner } from "../shared/owner.js";
import { NOT_KNOWN_YET, verdictOf } from "../triggers/runtimes.js";

const RESTORE = "v1/triggers/restore";
const OUTDATED = "The triggers have changed since this preview. Close it and look again.";

/**
 * A restore starts the History page again, which takes it from here.
 * @type {{to: number, revision: number, scripts: string[], enabledScripts: string[]} | null}
 */
let justRestored = null;

/** @param {AbortSignal} signal */
export function restoreStatus(signal) {
  if (!justRestored) return null;
  const { to, ...body } = justRestored;
  justRestored = null;
  /** @param {{isSure: boolean, text: string}} verdict */
  const draw = ({ isSure, text }) =>
    h("p", { class: isSure ? "notice is-live" : "notice" }, `Restored to revision ${to}. ${text}`);
  const unknown = draw({ isSure: false, text: NOT_KNOWN_YET });
  const place = h("div", { role: "status", class: "edit-status" }, unknown);
  const load = () => send("POST", "v1/triggers/rollout", {}, { body }).then(verdictOf);
  new Live({ place, signal, every: 2000, load, draw }).restart();
  return place;
}

/**
 * @param {string} label
 * @param {number} revision
 * @param {string} [trigger] Only this trigger is restored, or else only the chosen owner's.
 * @param {string} [spokenLabel]
 */
export function restoreButton(label, revision, trigger, spokenLabel) {
  const target = { to: revision, trigger, owner: trigger ? "" : chosenOwner() };
  const open = () =>
    afterDryRun(send("POST", RESTORE, { ...target, dryRun: true }), (plan) => ask(target, plan));
  const mayEdit = ["createTrigger", "updateTrigger", "deleteTrigger"].some(can);
  return mayEdit && button(label, open, { "aria-label": spokenLabel });
}

/**
 * @param {{to: number, trigger?: string, owner: string}} target
 * @param {{items: Change[], etag: string, warnings?: (Notice & {name: string})[]}} plan
 */
function ask(target, { items, etag, warnings = [] }) {
  const title = `Restore to revision ${target.to}`;
  if (!items.length) return tell(title, changeList(items));

  /** @param {string} reason */
  async function act(reason) {
    // The request carries the preview's etag, so that what happens is what was shown.
    const done = await send("POST", RESTORE, { ...target, reason }, { etag }).catch((error) => {
      throw error.status === 412 ? new ApiError(412, { detail: OUTDATED }) : error;
    });
    const { revision, scripts, enabledScripts } = done;
    justRestored = { to: target.to, revision, scripts, enabledScripts };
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
    h("div", frame, doubts, changeList(deletionsFirst)),
  ];
  askToAct(title, content, { verb: "Restore", act });
}
