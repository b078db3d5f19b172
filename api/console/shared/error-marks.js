// Resolving and muting an error group, and showing who did.

import { EditDialog } from "../triggers/edit-dialog.js";
import { can, send } from "./api.js";
import { button, closeButton, field, h, select } from "./dom.js";
import { time } from "./format.js";
import { valuesOf } from "./links.js";
import { showFailure } from "./states.js";

/**
 * @typedef {{by: string, at: number, reason: string | null}} Mark
 * @typedef {{id: string, resolved?: Mark & {returnedAt: number | null},
 *   muted?: Mark & {until: number}}} Marked
 */

/** @type {[string, string][]} */
const MUTES = [
  ["2h", "2 hours"],
  ["1d", "1 day"],
  ["7d", "7 days"],
  ["30d", "30 days"],
];

/**
 * @param {Marked} group
 * @param {string} title What the dialogs call the group.
 * @param {() => unknown} refresh
 */
export function markButtons({ id, resolved, muted }, title, refresh) {
  if (!can("resolveError")) return null;

  /** @type {(verb: string, mark: string, effect: string, extra?: HTMLElement) => void} */
  function ask(verb, mark, effect, extra) {
    const reason = h("input", { name: "reason", maxlength: 1000, autocomplete: "off" });
    const about = [h("p", {}, h("strong", {}, title)), h("p", {}, effect)];
    /** @type {EditDialog} */
    const dialog = new EditDialog(
      `${verb} this error?`,
      [...about, field("Reason (optional)", reason), extra],
      [closeButton(), h("button", { class: "primary" }, verb)],
      async () => {
        const query = valuesOf(/** @type {HTMLFormElement} */ (reason.form));
        try {
          await dialog.whileLocked(() => send("PUT", `v1/errors/${id}/${mark}`, query));
        } catch (error) {
          return dialog.tellFailure(error);
        }
        dialog.element.close();
        refresh();
      },
    );
  }

  const resolve = () =>
    ask("Resolve", "resolution", "It is a problem again only if it happens again.");
  const mute = () => {
    const period = field("For", select("for", MUTES, null));
    ask("Mute", "mute", "It stays off the list of problems. Its failures still count.", period);
  };
  /** @type {(label: string, mark: string) => HTMLElement} */
  const undoButton = (label, mark) =>
    button(label, () => send("DELETE", `v1/errors/${id}/${mark}`, {}).then(refresh, showFailure));
  return h(
    "div",
    { class: "actions" },
    resolved && !resolved.returnedAt
      ? undoButton("Unresolve", "resolution")
      : button("Resolve…", resolve),
    muted ? undoButton("Unmute", "mute") : button("Mute…", mute),
  );
}

/** @param {Marked} group */
export function markLines({ resolved, muted }) {
  /** @type {(state: string, tone: string, when: import("./dom.js").Child[], mark: Mark) => Node} */
  const line = (state, tone, when, { by, reason }) =>
    h(
      "p",
      { class: "quiet" },
      h("span", { class: `badge ${tone}` }, state),
      when,
      ` by ${by}`,
      reason && `: “${reason}”`,
    );
  const lines = [];
  if (resolved?.returnedAt) {
    const when = [" on ", time(resolved.returnedAt), ", after it was resolved"];
    lines.push(line("returned", "failed", when, resolved));
  } else if (resolved) lines.push(line("resolved", "done", [" on ", time(resolved.at)], resolved));
  if (muted) lines.push(line("muted", "cancelled", [" until ", time(muted.until)], muted));
  return lines;
}
