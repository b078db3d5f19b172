// A page's filters. The address holds them, and each is shown by a control or a removable chip.

import { can, get } from "../shared/api.js";
import { fullName } from "../shared/changes.js";
import { button, field, h } from "../shared/dom.js";
/** @import {Figures, Query, Trigger, Workflow} from "../shared/types.js" */
import { counted } from "../shared/format.js";
import { link, remember } from "../shared/links.js";
import { Live } from "../shared/live.js";
import { isOfChosenOwner } from "../shared/owner.js";
import { redraw } from "../shared/redraw.js";

/** @typedef {Record<string, string | string[]>} Changes An empty value removes the filter. */
/** @typedef {[value: string, text: string][]} Options */

/** @type {Record<string, string>} */
const TITLES = {
  q: "Search",
  trigger: "Trigger",
  topic: "Topic",
  minDuration: "At least",
  error: "Error contains",
  roots: "Hide child runs",
  label: "Label",
  status: "Status",
  errorGroup: "Error group",
  causedBy: "Caused by",
  pinned: "Pinned",
  maxDuration: "At most",
  unhandled: "Unhandled failures",
  failedHere: "Where and when it failed",
  limit: "Rows",
};
const REPEATABLE = ["label", "status"];
const NOT_FILTERS = ["cursor", "limit", "in"];

/** @param {string} name */
export const titleOf = (name) => (Object.hasOwn(TITLES, name) ? TITLES[name] : name);

export class Filters {
  #section;
  #query;
  #signal;
  #defaults;
  /** @type {(() => void)[]} */
  #listeners = [];
  /** @type {Map<string, string | null>} The filters with a control, and a checkbox's one value. */
  #controlled = new Map([
    ["cursor", null],
    ["owner", null],
  ]);
  /** @type {string[]} The filters that the page takes without a control. */
  #others = [];

  /**
   * @param {string} section
   * @param {URLSearchParams} query
   * @param {AbortSignal} signal
   * @param {Record<string, string>} defaults
   */
  constructor(section, query, signal, defaults = {}) {
    this.#section = section;
    this.#signal = signal;
    this.#defaults = defaults;
    const absent = Object.entries(defaults).filter(([name]) => !query.has(name));
    this.#query = new URLSearchParams([...query, ...absent].filter(([, value]) => value.trim()));
    // The service takes the last of a repeated filter, so that is the one to show.
    for (const name of this.names())
      if (!REPEATABLE.includes(name)) this.#query.set(name, this.all(name).at(-1) ?? "");
  }

  /** @param {string} name */
  get = (name) => this.#query.get(name) ?? "";

  /** @param {string} name */
  all = (name) => this.#query.getAll(name);

  names = () => [...new Set(this.#query.keys())];

  /** @param {string} name */
  #isKnown = (name) => this.#controlled.has(name) || this.#others.includes(name);

  /** The names of the filters that narrow the page's list. */
  applied = () => this.names().filter((name) => this.#isKnown(name) && !NOT_FILTERS.includes(name));

  /** @param {Changes} changes */
  #with(changes) {
    const query = new URLSearchParams(this.#query);
    for (const [name, values] of Object.entries({ cursor: "", ...changes })) {
      query.delete(name);
      for (const value of new Set([values].flat())) if (value) query.append(name, value);
    }
    return query;
  }

  /** @param {Changes} changes */
  url(changes) {
    const query = this.#with(changes);
    for (const name in this.#defaults) if (!query.has(name)) query.set(name, "");
    return `#/${this.#section}?${query}`;
  }

  /**
   * @param {Changes} changes
   * @param {{undoable?: boolean}} options Whether Back undoes it.
   */
  set(changes, options = {}) {
    remember(this.url(changes), this.#signal, options);
    this.#query = this.#with(changes);
    for (const listener of this.#listeners) listener();
  }

  /**
   * Calls `listener` now and after each change.
   * @param {() => void} listener
   */
  watch(listener) {
    this.#listeners.push(listener);
    listener();
  }

  /** Gives the typed period in epoch milliseconds. */
  async period() {
    const [since, until] = [this.get("since"), this.get("until")];
    return since || until ? readTimes({ since, until }) : { since: null, until: null };
  }

  /** @returns {Promise<Query>} */
  async forApi() {
    const values = Object.fromEntries(this.names().map((name) => [name, this.all(name)]));
    const typed = { q: this.get("q").trim(), error: this.get("error").trim() };
    const { since, until } = await this.period();
    return { ...values, ...typed, since: instant(since), until: instant(until) };
  }

  /**
   * @param {string} name
   * @param {Record<string, unknown>} attributes
   */
  input(name, attributes) {
    const input = h("input", { name, ...attributes });
    input.addEventListener("change", () => this.set({ [name]: input.value.trim() }));
    // Emptying a search box by its cross is no "change" until the box is left.
    if (input.type === "search")
      input.addEventListener("input", () => input.value || this.set({ [name]: "" }));
    this.#controlled.set(name, null);
    this.watch(() => {
      input.value = this.get(name);
    });
    return input;
  }

  /**
   * @param {string} label
   * @param {string} name
   * @param {string} value
   */
  checkbox(label, name, value) {
    const onchange = () => this.set({ [name]: box.checked ? value : "" });
    const box = h("input", { type: "checkbox", onchange });
    this.#controlled.set(name, value);
    this.watch(() => {
      box.checked = this.get(name) === value;
    });
    return h("label", { class: "check" }, box, label);
  }

  /**
   * @param {string} label
   * @param {string} name
   * @param {Options | (() => Promise<Options>)} source
   */
  choice(label, name, source) {
    let options = Array.isArray(source) ? source : [];
    const list = h("select", { name, onchange: () => this.set({ [name]: list.value }) });
    const drawOptions = () => {
      const texts = new Map([["", "Any"], ...options]);
      if (!texts.has(this.get(name))) texts.set(this.get(name), this.get(name));
      redraw(
        list,
        [...texts].map(([value, text]) => h("option", { value, "data-key": value }, text)),
      );
      list.value = this.get(name);
    };
    this.#controlled.set(name, null);
    this.watch(drawOptions);
    if (!Array.isArray(source)) {
      const draw = (/** @type {Options} */ loaded) => {
        options = loaded;
        return void drawOptions();
      };
      new Live({
        load: source,
        signal: this.#signal,
        place: h("div"),
        every: 30_000,
        draw,
      }).restart();
    }
    return field(label, list);
  }

  /**
   * The filters that no control shows. Call it after making the controls.
   * @param {string[]} others Those that the page takes. Any other is shown as ignored.
   */
  chips(others) {
    this.#others = others;
    const place = h("div", { class: "chips" });
    this.watch(() =>
      redraw(
        place,
        this.names().flatMap((name) => {
          const values = this.all(name);
          const isShown = [null, values[0]].some((value) => value === this.#controlled.get(name));
          return values.slice(isShown ? 1 : 0).map((value) => this.#chip(name, value));
        }),
      ),
    );
    return place;
  }

  /**
   * @param {string} name
   * @param {string} value
   */
  #chip(name, value) {
    const isKnown = this.#isKnown(name);
    const text = isKnown
      ? chipText(name, value)
      : `Ignored, since this page has no such filter: ${name}=${value}`;
    const remove = () => this.set({ [name]: this.all(name).filter((other) => other !== value) });
    const attributes = {
      class: isKnown ? "chip" : "chip ignored",
      "aria-label": `Remove ${text}`,
      "data-key": text,
    };
    return button(h("span", {}, text), remove, attributes);
  }
}

/** @type {(name: string, value: string) => string} */
function chipText(name, value) {
  if (name === "status") return `Or status: ${value}`; // The control shows the first.
  const isFlag = value === "true" && ["pinned", "unhandled", "failedHere"].includes(name);
  return isFlag ? titleOf(name) : `${titleOf(name)}: ${value}`;
}

export const timezone = () => Intl.DateTimeFormat().resolvedOptions().timeZone;

/**
 * Asks the service what typed times mean in the browser's zone.
 * @param {{since?: string, until?: string, at?: string}} typed
 * @returns {Promise<Record<"since" | "until" | "at", number | null>>}
 */
export const readTimes = (typed) => get("v1/times", { ...typed, timezone: timezone() });

/** @param {number | null} ms */
export const instant = (ms) => (ms === null ? null : new Date(ms).toISOString());

/** @param {...import("../shared/dom.js").Child} controls */
export function filterForm(...controls) {
  const onsubmit = (/** @type {Event} */ event) => event.preventDefault();
  return h("form", { class: "filters", role: "search", onsubmit }, controls);
}

/**
 * Says how many items there are and, where only the first are listed, links to the rest.
 * @param {{items: unknown[], totalCount: number}} list
 * @param {string} noun
 * @param {Filters} filters
 */
export function listHeading({ items, totalCount }, noun, filters) {
  const rest = items.length < totalCount && [
    h("span", {}, `The first ${items.length.toLocaleString()} are shown.`),
    link(filters.url({ limit: "10000" }), "Show all"),
  ];
  return h("div", { class: "offers" }, h("strong", {}, counted(totalCount, noun)), rest);
}

/**
 * @param {string} grant
 * @param {string} path
 */
const itemsIfAllowed = async (grant, path) => (can(grant) ? (await get(path)).items : []);

/**
 * The catalogue's workflows, and every other that has runs.
 * @returns {Promise<Options>}
 */
export async function workflowOptions() {
  /** @type {[Workflow[], Figures[]]} */
  const [listed, logged] = await Promise.all([
    itemsIfAllowed("listWorkflows", "v1/workflows"),
    itemsIfAllowed("stats", "v1/stats/workflows"),
  ]);
  const names = new Map(logged.map(({ workflow }) => [workflow, workflow]));
  for (const { script, name } of listed) names.set(script, name);
  names.delete("");
  return [...names].sort((a, b) => a[1].localeCompare(b[1]));
}

/** @returns {Promise<Options>} */
export async function triggerOptions() {
  /** @type {Trigger[]} */
  const triggers = await itemsIfAllowed("listTriggers", "v1/triggers");
  return triggers.filter(isOfChosenOwner).map((trigger) => [trigger.id, fullName(trigger)]);
}
