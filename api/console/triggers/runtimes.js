// Which runtimes hold the current triggers, and whether the last edit made here is live.

/** @import {Notice, Trigger} from "../shared/types.js" */
/** @import {Saved} from "./saving.js" */
import { get, send } from "../shared/api.js";
import { fullName } from "../shared/changes.js";
import { h, table } from "../shared/dom.js";
import { counted, time } from "../shared/format.js";
import { Live } from "../shared/live.js";
import { chosenOwner } from "../shared/owner.js";
import { redraw } from "../shared/redraw.js";
import { warningsOf } from "./details.js";

/**
 * @typedef {{message: string, lastAt?: number}} Loss
 * @typedef {{name: string, state: "current" | "behind" | "unheard", revision: number | null,
 *   lastHeardAt: number, reasons: Notice[], losses?: Loss[], scripts?: string[],
 *   delivery?: string}} Runtime
 * @typedef {{items: Runtime[], revision: number, turnedAwayAt?: number}} RuntimeList
 * @typedef {{revision: number, state: string, message: string, troubled: Runtime[],
 *   partial: boolean}} Rollout
 */

export const NOT_KNOWN_YET = "It is not known yet whether it is live.";
const TONES = { current: "done", behind: "silent", unheard: "failed" };

/** @param {AbortSignal} signal */
export function runtimesPanel(signal) {
  const place = h("div", { class: "stack" });
  const editStatus = h("div", { role: "status", class: "edit-status" });
  /** @type {Saved | null} */
  let edit = null;
  /** @type {number | undefined} A delete answers with no revision, so the latest one stands in. */
  let revision;

  async function load() {
    const asked = edit;
    /** @type {[RuntimeList, Rollout | null]} */
    const [list, rollout] = await Promise.all([
      get("v1/runtimes"),
      asked && rolloutOf(asked, revision),
    ]);
    return { list, asked, rollout };
  }

  /** @param {Awaited<ReturnType<typeof load>>} loaded */
  function draw({ list, asked, rollout }) {
    if (edit && edit === asked && rollout) {
      const { isSure, text } = verdictOf(rollout);
      revision = rollout.revision;
      redraw(editStatus, editNotice(edit, isSure, text));
    }
    return [summary(list), list.items.length > 0 && runtimeTable(list.items)];
  }

  const live = new Live({ place, signal, every: 2000, load, draw });

  /** @param {Saved} saved */
  function follow(saved) {
    edit = saved;
    revision = saved.isGone ? undefined : saved.trigger.revision;
    redraw(editStatus, editNotice(edit, false, NOT_KNOWN_YET));
    live.refresh();
  }

  /** @param {Trigger[]} triggers The notice goes once the trigger is not as the edit left it. */
  function noteTriggers(triggers) {
    const current = triggers.find(({ id }) => id === edit?.trigger.id);
    if (!edit || current?.revision === (edit.isGone ? undefined : revision)) return;
    edit = null;
    redraw(editStatus);
  }

  const title = chosenOwner() ? "Runtimes of all owners" : "Runtimes";
  const section = h("section", { class: "stack runtimes" }, h("h2", {}, title), place);
  return { section, editStatus, follow, noteTriggers, start: () => live.restart() };
}

/** @param {Rollout} rollout */
export function verdictOf({ state, message, troubled, partial }) {
  const advice = state === "live" && troubled.length ? " See Runtimes." : "";
  return { isSure: state === "live" && !troubled.length && !partial, text: message + advice };
}

/** @type {(edit: Saved, isLive: boolean, text: string) => HTMLElement} */
function editNotice({ verb, trigger, isGone }, isLive, text) {
  const warnings = isGone ? [] : warningsOf(trigger);
  const look = { class: isLive && !warnings.length ? "notice is-live" : "notice" };
  const name = h("strong", { class: "clipped" }, fullName(trigger));
  return h("div", look, h("p", {}, `${verb} `, name, `. ${text}`), warnings);
}

/**
 * @param {Saved} edit
 * @param {number | undefined} revision
 */
function rolloutOf({ trigger: { script, enabled }, formerScript = script, isGone }, revision) {
  const enabledScripts = enabled && !isGone ? [script] : [];
  const body = { revision, scripts: [formerScript, script], enabledScripts };
  return send("POST", "v1/triggers/rollout", {}, { body });
}

/** @param {RuntimeList} list */
function summary({ items, revision, turnedAwayAt }) {
  const current = items.filter(({ state }) => state === "current").length;
  const text = items.length
    ? `Current at revision ${revision}: ${current} of ${counted(items.length, "runtime")}.`
    : `No runtime has reported, so none is known to hold revision ${revision}.`;
  const limit = turnedAwayAt
    ? "The list is full, and has turned some away."
    : "One that never reports is not listed.";
  return h("p", {}, `${text} ${limit}`);
}

/** @param {Runtime[]} runtimes */
function runtimeTable(runtimes) {
  const isCurrent = (/** @type {Runtime} */ { state }) => Number(state === "current");
  const rows = runtimes
    .toSorted((one, other) => isCurrent(one) - isCurrent(other))
    .map((runtime) => {
      const { name, state, revision, lastHeardAt, reasons, losses = [] } = runtime;
      const cells = [
        h("span", { class: `badge ${TONES[state]}` }, state),
        name,
        scriptsOf(runtime),
        runtime.delivery ?? "None",
        revision ?? "None",
        time(lastHeardAt),
        reasons.map(({ message }) => message).join("; "),
        losses.map(lossLine),
      ];
      return { key: name, cells };
    });
  const headers = [
    "State",
    "Runtime",
    "Runs",
    "Stream",
    "Revision",
    "Last heard",
    "Why",
    "Not fired or logged",
  ];
  return table("Runtime reports", headers, rows);
}

/** @param {Runtime} runtime */
function scriptsOf({ scripts }) {
  if (!scripts) return "Any script";
  const summary = h("summary", {}, counted(scripts.length, "script"));
  return h(
    "details",
    {},
    summary,
    scripts.map((script) => h("div", {}, script)),
  );
}

/** @param {Loss} loss */
function lossLine({ message, lastAt }) {
  const sentence = message[0].toUpperCase() + message.slice(1);
  return h("div", {}, sentence, lastAt !== undefined && [", last ", time(lastAt)]);
}
