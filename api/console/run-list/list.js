// The runs that match, kept up to date without moving a row that is being pointed at.

/** @import {Run} from "../shared/types.js" */
/** @import {Filters} from "./filters.js" */
import { can, get } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { code, counted } from "../shared/format.js";
import { link, runUrl } from "../shared/links.js";
import { Live } from "../shared/live.js";
import { isUnfinished, NodeSearch } from "./node-search.js";
import { typedTime } from "./period-picker.js";
import { renewed } from "./renewed.js";
import { nodeSearchOffer, noRuns, runTable } from "./rows.js";

/**
 * @typedef {{items: Run[], nextCursor: string | null, totalCount: number | null,
 *   cancelled?: number}} Page
 * @typedef {{page: Page, held?: Run[], completeSince?: number | null}} Answer
 *   `held` is the rows on screen, brought up to date.
 */

const WITH_PARENTS = "Its group counts a failure once. Each parent that it ended is listed too.";
const ONCE = "A run is listed once, however many of its attempts failed.";

export class RunList {
  element = h("div", { class: "run-list" });
  #filters;
  #search;
  /** @type {Live<Answer>} */
  #live;
  /** @type {Page | null} The last answer to the current filters. */
  #page = null;
  /** @type {Run[]} */
  #shown = [];
  #isHeld = false;

  /**
   * @param {Filters} filters
   * @param {AbortSignal} signal
   */
  constructor(filters, signal) {
    this.#filters = filters;
    this.#search = new NodeSearch(filters);
    this.#live = new Live({
      place: this.element,
      signal,
      every: 2000,
      load: async () => explained(await this.#load()),
      draw: (answer) => this.#draw(answer),
    });
    this.element.addEventListener("pointerout", () => this.#catchUp());
    this.element.addEventListener("click", (event) => this.#notePlace(event));
  }

  restart() {
    this.#search = new NodeSearch(this.#filters);
    this.#page = null;
    this.#shown = [];
    return this.#live.restart();
  }

  #inNodes = () => this.#filters.get("in") === "nodes" && this.#filters.get("q") !== "";

  // On a touch screen, what was last tapped stays hovered.
  #isPointedAt = () =>
    !matchMedia("(hover: none)").matches && this.element.querySelector("table:hover") !== null;

  #catchUp() {
    if (!this.#isHeld || this.#isPointedAt()) return;
    this.#isHeld = false;
    this.#live.refresh();
  }

  /** @returns {Promise<Answer>} */
  async #load() {
    const page = await (this.#inNodes() ? this.#search.next() : listed(this.#filters));
    const isGrowing = this.#inNodes() && this.#page && isUnfinished(this.#page);
    if (!this.#shown.length || isGrowing || !this.#isPointedAt()) return { page };
    return { page, held: await renewed(this.#shown, page.items) };
  }

  /** @param {Answer} answer */
  #draw({ page, held, completeSince = null }) {
    const filters = this.#filters;
    this.#page = page;
    this.#isHeld = held !== undefined;
    this.#shown = held ?? page.items;
    const isSearching = this.#inNodes() && isUnfinished(page);
    if (isSearching) queueMicrotask(() => this.#live.refresh());
    else if (!this.#shown.length) return noRuns(filters, completeSince);

    const ids = new Set(this.#shown.map(({ id }) => id));
    const waiting = page.items.filter(({ id }) => !ids.has(id)).length;
    const more = waiting === page.items.length && page.nextCursor ? " or more" : "";
    const id = filters.get("q").trim();
    const summary = h(
      "div",
      { class: "offers" },
      h("strong", {}, this.#countText(page, isSearching)),
      ids.has(id) && h("a", { href: runUrl(id) }, "Open run ", code(id)),
      filters.get("errorGroup") &&
        h("span", { class: "quiet" }, filters.get("failedHere") === "true" ? ONCE : WITH_PARENTS),
      nodeSearchOffer(filters),
      waiting > 0 && `${counted(waiting, "new run")}${more}, shown when you move away`,
    );
    const cursor = !isSearching && page.nextCursor;
    const pages = h(
      "p",
      { class: "offers" },
      filters.get("cursor") && link(filters.url({}), "← Latest runs"),
      cursor && link(filters.url({ cursor }), "Older runs →"),
    );
    return [summary, this.#shown.length > 0 && runTable(this.#shown, filters), pages];
  }

  /**
   * @param {Page} page
   * @param {boolean} isSearching
   */
  #countText({ items, nextCursor, totalCount, cancelled }, isSearching) {
    if (totalCount != null) {
      const isFiltered = this.#filters.applied().length > 0;
      const verb = totalCount === 1 ? " matches" : " match";
      const aside = cancelled ? `, ${cancelled.toLocaleString()} of them cancelled` : "";
      return counted(totalCount, "run") + (isFiltered ? verb : "") + aside;
    }
    const found = `${counted(items.length, "run")} found`;
    if (isSearching) return `Searching in nodes… ${found} so far`;
    return nextCursor || this.#filters.get("cursor") ? `${found} on this page` : found;
  }

  /**
   * Notes where the clicked row is, for Back.
   * @param {MouseEvent} event
   */
  #notePlace({ target }) {
    const row = /** @type {Element} */ (target).closest("a")?.closest("tr");
    const run = this.#shown.find(({ id }) => id === row?.dataset.key);
    if (!row || !run) return;
    const { top } = row.getBoundingClientRect();
    const place = { id: run.id, startedAt: run.startedAt, top, latest: this.#shown[0].startedAt };
    history.replaceState({ place }, "");
  }

  /**
   * If newer runs have pushed the row off the page, the period is ended where the list then began.
   * @param {{id: string, startedAt: number, top: number, latest: number}} place
   * @param {() => Promise<unknown>} loaded Waits for the page to show the current filters.
   */
  async returnTo({ id, startedAt, top, latest }, loaded) {
    await loaded();
    if (this.#page?.nextCursor && (this.#shown.at(-1)?.startedAt ?? 0) > startedAt) {
      this.#filters.set({ until: typedTime(Math.ceil(latest), { end: true }) });
      await loaded();
    }
    const row = [...this.element.querySelectorAll("tr")].find(({ dataset }) => dataset.key === id);
    row?.querySelector("a")?.focus({ preventScroll: true });
    if (row) scrollBy(0, row.getBoundingClientRect().top - top);
  }
}

/**
 * A cancelled run has the status failed, but no figure counts it as a failure, so it is told apart.
 * @param {Filters} filters
 * @returns {Promise<Page>}
 */
async function listed(filters) {
  const query = { ...(await filters.forApi()), in: null, payloads: false, count: true };
  const [page, cancelled] = await Promise.all([
    get("v1/executions", query),
    filters.all("status").join() === "failed" &&
      get("v1/executions", { ...query, status: "cancelled", cursor: null, limit: 1 }),
  ]);
  return { ...page, cancelled: cancelled?.totalCount };
}

/**
 * Where nothing is found, pruning may be why, so this adds since when every run is kept.
 * @param {Answer} answer
 * @returns {Promise<Answer>}
 */
async function explained(answer) {
  if (answer.page.items.length || answer.page.nextCursor || !can("stats")) return answer;
  return { ...answer, completeSince: (await get("v1/stats")).retention.completeSince };
}
