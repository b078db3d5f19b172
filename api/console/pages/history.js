// The history of triggers: its edits, the set at a past time, and two points compared.

import { Filters, filterForm, instant, readTimes } from "../run-list/filters.js";
/** @import {Edit, Query, Trigger, Visit} from "../shared/types.js" */
import { periodPicker } from "../run-list/period-picker.js";
import { download, get } from "../shared/api.js";
import { changeCounts, changeList, editType, fieldChanges, fullName } from "../shared/changes.js";
import { button, factLine, field, h, table, tell } from "../shared/dom.js";
import { asText, code, counted, path, time } from "../shared/format.js";
import { link, pageUrl } from "../shared/links.js";
import { Live } from "../shared/live.js";
import { chosenOwner } from "../shared/owner.js";
import { isScoped } from "../shared/scope.js";
import { emptyState, showFailure } from "../shared/states.js";
import { expectation } from "../triggers/details.js";
import { actionsView } from "./actions.js";
import { chainCheck } from "./chain.js";
import { restoreButton, restoreStatus } from "./restore.js";

/** @typedef {{content: import("../shared/dom.js").Child[], latest?: number}} Shown */

const VIEWS = { edits: "Edits", past: "As it stood", compare: "Compare", actions: "Who did what" };
const REFRESH_MS = 5000;

/** @param {Visit} visit */
export function historyPage({ query, signal }) {
  const filters = new Filters("history", query, signal);
  const asked = filters.get("view");
  if (asked === "actions") return actionsView(filters, signal, viewTabs(asked));
  const view = asked === "past" || asked === "compare" ? asked : "edits";
  const chain = chainCheck(signal);
  const place = h("div", { class: "stack" });
  const results = new Live({
    place,
    signal,
    every: view === "edits" ? REFRESH_MS : undefined,
    load: () =>
      ({ edits, past, compare })[view](filters).catch((error) => {
        if (error.problem?.code === "HISTORY_DAMAGED") chain.follow("damaged");
        throw error;
      }),
    draw: ({ content, latest }) => {
      chain.follow(latest);
      return content;
    },
  });
  const form = filterForm(...controls(view, filters));
  filters.watch(() => results.restart());

  const exportCsv = async () =>
    download("v1/history", { ...(await editQuery(filters)), format: "csv" }, "history.csv");
  const exports = h(
    "div",
    { class: "actions" },
    button("Export JSON Lines", () => exportChain().catch(showFailure), {
      disabled: isScoped("listTriggerHistory"),
      title: isScoped("listTriggerHistory")
        ? "The whole chain needs a token that is not limited to some workflows or owners"
        : "The whole chain, whatever the filters, so that it can be verified",
    }),
    view === "edits" &&
      button("Export CSV", () => exportCsv().catch(showFailure), {
        title: "Every edit that matches the filters",
      }),
  );
  return [
    h("div", { class: "spread" }, h("h1", {}, "History"), exports),
    restoreStatus(signal),
    chain.element,
    viewTabs(view),
    form,
    place,
  ];
}

/** A damaged history is saved too, since the file is the evidence. */
async function exportChain() {
  const saved = await download("v1/history/export", {}, "history.jsonl");
  const lines = new TextDecoder().decode(saved).split("\n");
  const faults = lines.filter((line) => line.startsWith('{"damaged":'));
  if (!faults.length) return;
  const { revision, message } = JSON.parse(faults[0]).damaged;
  tell(
    "The exported history is damaged",
    h("p", {}, `It is damaged at revision ${revision}: ${message}.`),
    h("p", {}, `The file holds what can be read, and marks ${counted(faults.length, "fault")}.`),
  );
}

/** @param {string} view */
function viewTabs(view) {
  const tabs = Object.entries(VIEWS).map(([name, title]) =>
    h(
      "a",
      { href: pageUrl("history", { view: name }), "aria-current": name === view ? "page" : null },
      title,
    ),
  );
  return h("nav", { class: "tabs", "aria-label": "Views" }, tabs);
}

/**
 * @param {string} view
 * @param {Filters} filters
 */
function controls(view, filters) {
  /** @type {(label: string, name: string, placeholder: string) => HTMLElement} */
  const text = (label, name, placeholder) => field(label, filters.input(name, { placeholder }));
  if (view === "past") return [text("Revision or time", "point", "12, 2h or 2026-09-01 10:00")];
  if (view === "compare")
    return [text("From", "from", "A revision or a time"), text("To", "to", "Now")];
  return [
    filters.choice("Trigger", "trigger", everyTrigger),
    text("Actor", "actor", ""),
    ...periodPicker(filters),
  ];
}

/** @returns {Promise<[string, string][]>} */
async function everyTrigger() {
  /** @type {(query: Query, suffix: string) => Promise<[string, string][]>} */
  const options = async (query, suffix) =>
    (await get("v1/triggers", { ...query, owner: chosenOwner() })).items.map(
      (/** @type {Trigger} */ trigger) => [trigger.id, fullName(trigger) + suffix],
    );
  return [
    ...(await options({ at: "now" }, "")),
    ...(await options({ deleted: true }, " (deleted)")),
  ];
}

/** @param {string} typed */
const isRevision = (typed) => /^\d{1,12}$/.test(typed);

/** @type {(filters: Filters, name: string) => Promise<string | null>} */
async function revisionOrInstant(filters, name) {
  const at = filters.get(name);
  return !at || isRevision(at) ? at : instant((await readTimes({ at })).at);
}

/** @param {Filters} filters */
async function editQuery(filters) {
  const { trigger, owner, actor, since, until } = await filters.forApi();
  return { trigger, owner, actor, since, until };
}

/**
 * @param {Filters} filters
 * @returns {Promise<Shown>}
 */
async function edits(filters) {
  const [cursor, revision] = ["cursor", "revision"].map(filters.get);
  const query = await editQuery(filters);
  const page = await get("v1/history", { ...query, cursor, order: "newest", limit: 50 });
  /** @type {Edit[]} */
  const linked =
    +revision > 0
      ? (await get("v1/history", { ...query, owner: null, after: +revision - 1, limit: 1 })).items
      : [];
  const older = filters.url({ cursor: page.nextCursor, revision: "" });
  const content = [
    ...linked
      .filter((edit) => edit.revision === +revision)
      .map((edit) =>
        h(
          "ul",
          { class: "card divided edits linked", "aria-label": "The linked edit" },
          editItem(edit),
        ),
      ),
    page.items.length
      ? h("ul", { class: "card divided edits" }, page.items.map(editItem))
      : emptyState("No edits", "Every change to a trigger appears here. Try fewer filters."),
    page.nextCursor && h("p", {}, link(older, "Older edits →")),
  ];
  return { content, latest: page.revision };
}

/** @param {Edit} edit */
function editItem(edit) {
  const { revision, type, actor, at, reason, changes, triggerId } = edit;
  const restore =
    type === "deleted"
      ? restoreButton("Bring back", revision - 1, triggerId)
      : restoreButton("Restore this version", revision, triggerId);
  const asItStood = link(
    pageUrl("history", { view: "past", point: revision }),
    `Revision ${revision}`,
  );
  return h(
    "li",
    { "data-key": revision },
    h(
      "div",
      { class: "spread" },
      h(
        "div",
        { class: "title" },
        editType(type),
        h("strong", { class: "clamped" }, fullName(edit)),
      ),
      !(edit.after ?? edit.before)?.paramsHidden && restore,
    ),
    factLine([
      asItStood,
      actor,
      time(at),
      reason ? `“${reason}”` : edit.reasonHidden && "Reason hidden",
    ]),
    fieldChanges(changes),
  );
}

/** @param {{revision: number, at?: string}} point */
const pointText = ({ revision, at }) =>
  h("span", {}, `revision ${revision}`, at && [" (", time(at), ")"]);

/**
 * @param {Filters} filters
 * @returns {Promise<Shown>}
 */
async function past(filters) {
  const point = filters.get("point");
  const advice = "Type a revision, an age such as 2h, or a date and time.";
  if (!point) return { content: [emptyState("Choose a moment", advice)] };
  const query = {
    [isRevision(point) ? "revision" : "at"]: await revisionOrInstant(filters, "point"),
    owner: chosenOwner(),
  };
  /** @type {{items: Trigger[], revision: number, at?: string}} */
  const answer = await get("v1/triggers", query);
  const rows = answer.items.map(
    ({ id, name, owner, enabled, topic, script, params, paramsHidden, expect }) => ({
      key: id,
      cells: [
        enabled ? "On" : "Off",
        h("strong", { class: "clamped" }, fullName({ name, owner })),
        h("div", { class: "clamped", title: topic }, code(topic)),
        [
          path(script),
          expect && h("div", { class: "quiet" }, `Expected ${expectation({ expect })}`),
        ],
        paramsHidden ? "Hidden from this token" : params && code(asText(params)),
        (!paramsHidden &&
          restoreButton("Restore", answer.revision, id, `Restore ${fullName({ name, owner })}`)) ||
          "–",
      ],
    }),
  );
  const headers = ["Enabled", "Name", "Topic", "Workflow", "Parameters", "This one"];
  const content = [
    h(
      "div",
      { class: "spread" },
      h("h2", {}, `${counted(rows.length, "trigger")} at `, pointText(answer)),
      restoreButton(`Restore all ${chosenOwner() && "of this owner’s "}to this`, answer.revision),
    ),
    rows.length > 0 && table("Past triggers", headers, rows),
  ];
  return { content };
}

/**
 * @param {Filters} filters
 * @returns {Promise<Shown>}
 */
async function compare(filters) {
  const advice = "Each is a revision, an age such as 2h, or a date and time.";
  if (!filters.get("from")) return { content: [emptyState("Choose two moments", advice)] };
  const query = {
    from: await revisionOrInstant(filters, "from"),
    to: await revisionOrInstant(filters, "to"),
    owner: chosenOwner(),
  };
  const answer = await get("v1/history/diff", query);
  const content = [
    h("h2", {}, "From ", pointText(answer.from), " to ", pointText(answer.to)),
    changeCounts(answer.items),
    h("div", { class: answer.items.length ? "card" : null }, changeList(answer.items)),
  ];
  return { content };
}
