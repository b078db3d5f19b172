// The history of triggers: its edits, the set at a past time, and two points compared.

/** @import {Edit, Trigger, Visit} from "../shared/types.js" */
import { ApiError, download, get } from "../shared/api.js";
import { changeCounts, changeList, editType, fieldChanges, fullName } from "../shared/changes.js";
import { button, field, h, select, table, tableRow } from "../shared/dom.js";
import { asText, code, counted, path, time } from "../shared/format.js";
import { link, pageUrl, remember, valuesOf } from "../shared/links.js";
import { Live } from "../shared/live.js";
import { readTime } from "../shared/period.js";
import { emptyState, isOutage, showFailure } from "../shared/states.js";
import { expectation } from "../triggers/details.js";
import { chainCheck } from "./chain.js";
import { restoreButton } from "./restore.js";

/** @typedef {Record<string, string>} Values */
/** @typedef {{content: import("../shared/dom.js").Child[], latest?: number}} Shown */

const VIEWS = { edits: "Edits", past: "As it stood", compare: "Compare" };
const REFRESH_MS = 5000;

/** @param {Visit} visit */
export async function historyPage({ query, signal }) {
  let values = trimmed(Object.fromEntries(query));
  const view = values.view === "past" || values.view === "compare" ? values.view : "edits";
  const chain = chainCheck(signal);
  const place = h("div", { class: "stack" });
  const results = new Live({
    place,
    signal,
    every: view === "edits" ? REFRESH_MS : undefined,
    load: () =>
      ({ edits, past, compare })[view](values).catch((error) => {
        if (error.problem?.code === "HISTORY_DAMAGED") chain.follow("damaged");
        throw error;
      }),
    draw: ({ content, latest }) => {
      chain.follow(latest);
      return content;
    },
  });

  const form = h(
    "form",
    { class: "filters" },
    await controls(view, values),
    h("button", {}, "Show"),
  );
  const apply = () => {
    values = trimmed(valuesOf(form));
    remember(pageUrl("history", { view, ...values }), signal);
    results.restart();
  };
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    apply();
  });
  form.querySelector("select")?.addEventListener("change", apply);
  results.restart();

  const exportCsv = async () => {
    // What is typed but not yet shown is applied, so that the list and the file agree.
    if (Object.entries(valuesOf(form)).some(([name, typed]) => typed !== (values[name] ?? "")))
      apply();
    await download("v1/history", { ...filtersOf(values), format: "csv" }, "history.csv");
  };
  const exportChain = () => download("v1/history/export", {}, "history.jsonl");
  const exports = h(
    "div",
    { class: "actions" },
    button("Export JSON Lines", () => exportChain().catch(showFailure), {
      title: "The whole chain, whatever the filters, so that it can be verified",
    }),
    view === "edits" &&
      button("Export CSV", () => exportCsv().catch(showFailure), {
        title: "Every edit that matches the filters",
      }),
  );
  const tabs = Object.entries(VIEWS).map(([name, title]) =>
    h(
      "a",
      { href: pageUrl("history", { view: name }), "aria-current": name === view ? "page" : null },
      title,
    ),
  );
  return [
    h("div", { class: "spread" }, h("h1", {}, "History"), exports),
    chain.element,
    h("nav", { class: "tabs", "aria-label": "Views" }, tabs),
    form,
    place,
  ];
}

/**
 * @param {Values} values
 * @returns {Values}
 */
const trimmed = (values) =>
  Object.fromEntries(Object.entries(values).map(([name, value]) => [name, value.trim()]));

/**
 * @param {string} view
 * @param {Values} values
 */
async function controls(view, values) {
  /** @type {(label: string, name: string, placeholder: string) => HTMLElement} */
  const text = (label, name, placeholder) =>
    field(label, h("input", { name, placeholder, value: values[name] }));
  if (view === "past") return [text("Revision or time", "point", "12, 2h or 2026-09-01 10:00")];
  if (view === "compare")
    return [text("From", "from", "A revision or a time"), text("To", "to", "Now")];
  const [present, deleted] = await Promise.all([
    triggerOptions({ at: "now" }, ""),
    triggerOptions({ deleted: true }, " (deleted)"),
  ]);
  return [
    field("Trigger", select("trigger", [["", "Any"], ...present, ...deleted], values.trigger)),
    text("Actor", "actor", ""),
    text("Since", "since", "7d or yesterday"),
    text("Until", "until", "Now"),
  ];
}

/**
 * A refusal leaves the filter short and the page open: the list itself says what is wrong.
 * @param {import("../shared/types.js").Query} query
 * @param {string} suffix
 * @returns {Promise<[string, string][]>}
 */
async function triggerOptions(query, suffix) {
  const { items } = await get("v1/triggers", query).catch((error) => {
    if (isOutage(error)) throw error;
    return { items: [] };
  });
  return items.map((/** @type {Trigger} */ trigger) => [trigger.id, fullName(trigger) + suffix]);
}

/**
 * A typed time, read in the browser's zone. The API would read it in UTC.
 * @param {string | undefined} typed
 * @param {{end?: boolean}} [options]
 */
function instant(typed, options) {
  try {
    return typed && new Date(readTime(typed, options)).toISOString();
  } catch (error) {
    throw new ApiError(400, { detail: /** @type {Error} */ (error).message });
  }
}

/** @param {string} typed */
const isRevision = (typed) => /^\d{1,11}$/.test(typed);

/** @param {string} typed */
const revisionOrInstant = (typed = "") => (isRevision(typed) ? typed : instant(typed));

/** @param {Values} values */
const filtersOf = ({ trigger, actor, since, until }) => ({
  trigger,
  actor,
  since: instant(since),
  until: instant(until, { end: true }),
});

/**
 * @param {Values} values
 * @returns {Promise<Shown>}
 */
async function edits(values) {
  const { trigger, actor, since, until, cursor, revision } = values;
  const page = await get("v1/history", {
    ...filtersOf(values),
    cursor,
    order: "newest",
    limit: 50,
  });
  /** @type {Edit[]} */
  const linked =
    +revision > 0 ? (await get("v1/history", { after: +revision - 1, limit: 1 })).items : [];
  const older = pageUrl("history", { trigger, actor, since, until, cursor: page.nextCursor });
  const content = [
    ...linked.map((edit) =>
      h("ul", { class: "card edits linked", "aria-label": "The linked edit" }, editItem(edit)),
    ),
    page.items.length
      ? h("ul", { class: "card edits" }, page.items.map(editItem))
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
      restore,
    ),
    h(
      "ul",
      { class: "summary" },
      [asItStood, actor, time(at), reason && `“${reason}”`]
        .filter(Boolean)
        .map((item) => h("li", {}, item)),
    ),
    fieldChanges(changes),
  );
}

/** @param {{revision: number, at?: string}} point */
const pointText = ({ revision, at }) =>
  h("span", {}, `revision ${revision}`, at && [" (", time(at), ")"]);

/**
 * @param {Values} values
 * @returns {Promise<Shown>}
 */
async function past({ point }) {
  const advice = "Type a revision, an age such as 2h, or a date and time.";
  if (!point) return { content: [emptyState("Choose a moment", advice)] };
  const query = isRevision(point) ? { revision: point } : { at: instant(point) };
  /** @type {{items: Trigger[], revision: number, at?: string}} */
  const answer = await get("v1/triggers", query);
  const rows = answer.items.map(({ id, name, owner, enabled, topic, script, params, expect }) =>
    tableRow([
      enabled ? "On" : "Off",
      h("strong", { class: "clamped" }, fullName({ name, owner })),
      h("div", { class: "clamped", title: topic }, code(topic)),
      [path(script), expect && h("div", { class: "quiet" }, `Expected ${expectation({ expect })}`)],
      params && code(asText(params)),
      restoreButton("Restore", answer.revision, id, `Restore ${fullName({ name, owner })}`) || "–",
    ]),
  );
  const headers = ["Enabled", "Name", "Topic", "Workflow", "Parameters", "This one"];
  const content = [
    h(
      "div",
      { class: "spread" },
      h("h2", {}, `${counted(rows.length, "trigger")} at `, pointText(answer)),
      restoreButton("Restore all to this", answer.revision),
    ),
    rows.length > 0 && table("Past triggers", headers, h("tbody", {}, rows)),
  ];
  return { content };
}

/**
 * @param {Values} values
 * @returns {Promise<Shown>}
 */
async function compare({ from, to }) {
  const advice = "Each is a revision, an age such as 2h, or a date and time.";
  if (!from) return { content: [emptyState("Choose two moments", advice)] };
  const query = { from: revisionOrInstant(from), to: revisionOrInstant(to) };
  const answer = await get("v1/history/diff", query);
  const content = [
    h("h2", {}, "From ", pointText(answer.from), " to ", pointText(answer.to)),
    changeCounts(answer.items),
    h("div", { class: answer.items.length ? "card" : null }, changeList(answer.items)),
  ];
  return { content };
}
