// Which runtimes hold the current triggers, and whether the last edit made here is live.

/** @import {Notice, Trigger} from "../shared/types.js" */
/** @import {Saved} from "./saving.js" */
import { get } from "../shared/api.js";
import { fullName } from "../shared/changes.js";
import { h, table } from "../shared/dom.js";
import { counted, time } from "../shared/format.js";
import { Live } from "../shared/live.js";
import { redraw } from "../shared/redraw.js";
import { warningsOf } from "./details.js";

/**
 * @typedef {{count: number, error: string, lastAt: number}} FailedFirings
 * @typedef {{name: string, state: "current" | "behind" | "unheard", revision: number | null,
 *   lastHeardAt: number, reasons: Notice[], failedFirings?: Record<string, FailedFirings>,
 *   heldBack?: Record<string, number>, droppedEvents?: number, droppedEntries?: number,
 *   lastHeldBackAt?: number, lastDroppedEventAt?: number, lastDroppedEntryAt?: number,
 *   disconnections?: number, lastDisconnectedAt?: number,
 *   truncated?: boolean, scripts?: string[]}} Runtime
 * @typedef {{items: Runtime[], revision: number, turnedAwayAt?: number}} RuntimeList
 */

const TONES = { current: "done", behind: "silent", unheard: "failed" };
const MOST_NAMES = 5;

/** @param {AbortSignal} signal */
export function runtimesPanel(signal) {
  const place = h("div", { class: "stack" });
  const editStatus = h("div", { role: "status", class: "edit-status" });
  /** @type {Saved | null} */
  let edit = null;
  /** @type {number | undefined} The answer to a delete has none, so the next list's stands in. */
  let revision;
  /** @type {Map<string, Trigger>} */
  let byId = new Map();
  /** @param {string} id */
  const nameOf = (id) => fullName(byId.get(id) ?? { name: id });

  /** @param {RuntimeList} list */
  function draw(list) {
    if (edit) {
      revision ??= list.revision;
      redraw(editStatus, editNotice(edit, ...progress(edit, revision, list)));
    }
    return [summary(list), list.items.length > 0 && runtimeTable(list.items, nameOf)];
  }

  const live = new Live({ place, signal, every: 2000, load: () => get("v1/runtimes"), draw });

  /** @param {Saved} saved */
  function follow(saved) {
    edit = saved;
    revision = saved.isGone ? undefined : saved.trigger.revision;
    redraw(editStatus, editNotice(edit, false, "It is not known yet whether it is live."));
    live.refresh();
  }

  /** @param {Trigger[]} triggers The notice goes once the trigger is not as the edit left it. */
  function noteTriggers(triggers) {
    byId = new Map(triggers.map((trigger) => [trigger.id, trigger]));
    if (!edit || byId.get(edit.trigger.id)?.revision === (edit.isGone ? undefined : revision))
      return;
    edit = null;
    redraw(editStatus);
  }

  const section = h("section", { class: "stack runtimes" }, h("h2", {}, "Runtimes"), place);
  return { section, editStatus, follow, noteTriggers, start: () => live.restart() };
}

/** @type {(edit: Saved, isLive: boolean, text: string) => HTMLElement} */
function editNotice({ verb, trigger, isGone }, isLive, text) {
  const warnings = isGone ? [] : warningsOf(trigger);
  const look = { class: isLive && !warnings.length ? "notice is-live" : "notice" };
  const name = h("strong", { class: "clipped" }, fullName(trigger));
  return h("div", look, h("p", {}, `${verb} `, name, `. ${text}`), warnings);
}

/**
 * Judged as `--wait` does on the command line.
 * @param {Saved} edit
 * @param {number} revision
 * @param {RuntimeList} list
 * @returns {[boolean, string]} Whether it is live with nothing in doubt, and that in words.
 */
function progress({ trigger, formerScript, isGone }, revision, { items: listed, turnedAwayAt }) {
  if (!listed.length) return [false, "No runtime is listed, so none is known to have it."];
  const { script, enabled } = trigger;
  if (enabled && !isGone && !listed.some((runtime) => canRun(runtime, script)))
    return [false, `No listed runtime can run ${script}.`];
  const items = listed.filter(
    (each) => canRun(each, script) || canRun(each, formerScript ?? script),
  );
  if (!items.length) return [true, "No listed runtime can run it, so there is none to wait for."];
  const lacking = items.filter((runtime) => !holds(runtime, revision));
  if (lacking.length) {
    const share = `${lacking.length} of ${counted(items.length, "runtime")}`;
    return [false, `Waiting for ${share} to take revision ${revision}: ${names(lacking)}.`];
  }
  const troubled = items.filter(({ reasons }) => reasons.some((r) => r.code !== "old_revision"));
  const doubts = [
    troubled.length ? ` But ${names(troubled)} may not be firing: see Runtimes.` : "",
    turnedAwayAt ? " The list is full, so some runtimes may be missing." : "",
  ].join("");
  const count = items.length.toLocaleString();
  const which = items.length < listed.length ? " that can run it" : "";
  return [
    !doubts,
    `Revision ${revision} is live on every listed runtime${which} (${count}).${doubts}`,
  ];
}

/** @type {(runtime: Runtime, script: string) => boolean} */
const canRun = ({ scripts }, script) => scripts?.includes(script) ?? true;

/** @type {(runtime: Runtime, revision: number) => boolean} */
const holds = ({ revision: held, reasons }, revision) =>
  held != null && held >= revision && !reasons.some(({ code }) => code === "diverged");

/** @param {Runtime[]} runtimes */
function names(runtimes) {
  const first = runtimes.slice(0, MOST_NAMES).map(({ name }) => name);
  const more = runtimes.length - first.length;
  return first.join(", ") + (more ? ` and ${more.toLocaleString()} more` : "");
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

/** @type {(runtimes: Runtime[], nameOf: (triggerId: string) => string) => HTMLElement} */
function runtimeTable(runtimes, nameOf) {
  const isCurrent = (/** @type {Runtime} */ { state }) => Number(state === "current");
  const rows = runtimes
    .toSorted((one, other) => isCurrent(one) - isCurrent(other))
    .map((runtime) => {
      const { name, state, revision, lastHeardAt, reasons } = runtime;
      const cells = [
        h("span", { class: `badge ${TONES[state]}` }, state),
        name,
        scriptsOf(runtime),
        revision ?? "None",
        time(lastHeardAt),
        reasons.map(({ message }) => message).join("; "),
        losses(runtime, nameOf),
      ];
      return { key: name, cells };
    });
  const headers = [
    "State",
    "Runtime",
    "Runs",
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

/**
 * @param {Runtime} runtime
 * @param {(triggerId: string) => string} nameOf
 */
function losses(runtime, nameOf) {
  const { failedFirings = {}, heldBack = {}, droppedEvents, droppedEntries } = runtime;
  const held = Object.entries(heldBack).map(
    ([id, count]) => `${counted(count, "event")} of ${nameOf(id)}`,
  );
  const entries = `${droppedEntries?.toLocaleString()} log ${droppedEntries === 1 ? "entry" : "entries"}`;
  return [
    ...Object.entries(failedFirings).map(([id, { count, error, lastAt }]) =>
      loss(`${counted(count, "firing")} of ${nameOf(id)} failed with ${error}`, lastAt),
    ),
    held.length > 0 && loss(`Held back ${held.join(", ")}`, runtime.lastHeldBackAt),
    !!droppedEvents &&
      loss(`Dropped ${counted(droppedEvents, "event")}`, runtime.lastDroppedEventAt),
    !!runtime.disconnections &&
      loss(`Lost the bus ${counted(runtime.disconnections, "time")}`, runtime.lastDisconnectedAt),
    !!droppedEntries && loss(`Dropped ${entries}`, runtime.lastDroppedEntryAt),
    !!runtime.truncated && loss("Its report was cut"),
  ];
}

/** @type {(text: string, lastAt?: number) => HTMLElement} */
const loss = (text, lastAt) => h("div", {}, text, lastAt != null && [", last ", time(lastAt)]);
