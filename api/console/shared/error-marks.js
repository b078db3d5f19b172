// Resolving and muting an error group, and showing who did.

import { can, send } from "./api.js";
import { button, field, h, select } from "./dom.js";
import { askToAct } from "./form-dialog.js";
import { time } from "./format.js";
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

  /** @type {(verb: string, mark: string, effect: string, period?: HTMLSelectElement) => void} */
  function ask(verb, mark, effect, period) {
    const about = [h("p", {}, h("strong", {}, title)), h("p", {}, effect)];
    askToAct(`${verb} this error?`, [...about, period && field("For", period)], {
      verb,
      act: (reason) =>
        send("PUT", `v1/errors/${id}/${mark}`, { reason, for: period?.value }).then(refresh),
    });
  }

  const resolve = () =>
    ask("Resolve", "resolution", "It is a problem again only if it happens again.");
  const muting = "It stays off the list of problems. Its failures still count.";
  const mute = () => ask("Mute", "mute", muting, select("for", MUTES));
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
