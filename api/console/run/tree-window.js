// The rows around the view. They and their numbers always come from one answer, and a row is
// asked for by its key, since numbers change as rows arrive above it.

/** @import {Page, TreeSource} from "./tree-source.js" */
/** @import {RowScroller} from "./row-scroller.js" */
import { h } from "../shared/dom.js";
import { Live } from "../shared/live.js";
import { keyOf } from "./tree-source.js";

const ROWS_BEYOND_VIEW = 100;

/**
 * A destination's `find` says where to go, and `arrive` is given that row's number in the new rows,
 * or the next row's if it is hidden.
 * @typedef {{key?: string, index: number}} Position
 * @typedef {{find: () => Position | Promise<Position>, arrive: (index: number) => void}} Goal
 */

export class TreeWindow {
  status = h("div", { class: "tree-status", role: "status" }, h("p"));
  /** @type {Page | undefined} */
  page;
  /** @type {Goal | undefined} Kept until it is reached, so that a retry goes there too. */
  goal;
  #loading = 0;
  #changes = 0;
  #changesShown = 0;
  #live;
  #parts;

  /**
   * @param {{source: TreeSource, scroller: RowScroller, signal: AbortSignal,
   *   cursor: () => number, render: () => void}} parts
   * `cursor` gives the number of the row to hold still, or -1.
   */
  constructor(parts) {
    this.#parts = parts;
    this.#live = new Live({
      place: this.status,
      signal: parts.signal,
      load: () => this.#load(),
      draw: (answer) => this.#draw(answer),
    });
  }

  /** @param {number} index */
  at(index) {
    return this.page?.rows[index - this.page.offset];
  }

  /** @param {(row: Page["rows"][0]) => boolean} test */
  indexWhere(test) {
    const found = this.page?.rows.findIndex(test) ?? -1;
    return this.page && found >= 0 ? this.page.offset + found : -1;
  }

  /** @param {string | undefined} key */
  indexOf(key) {
    return this.indexWhere((row) => keyOf(row) === key);
  }

  /**
   * Fetches the rows again, now.
   * @param {Goal} [goal] Without one, the view holds still.
   * @param {boolean} [isNewQuestion] Whether the rows on screen no longer count as an answer.
   */
  reload(goal = this.goal, isNewQuestion = false) {
    this.goal = goal;
    this.#changes++;
    return isNewQuestion ? this.#live.restart() : this.#live.refresh();
  }

  markOutdated() {
    this.#changes++;
  }

  /** Fetches rows if any are outdated or about to be needed. It never overtakes a request. */
  catchUp() {
    if (this.#loading || !this.page) return;
    const [first, end] = this.#parts.scroller.range;
    const isCovered = first >= end || (this.at(first) && this.at(end - 1));
    if (!isCovered || this.#changes !== this.#changesShown) this.#live.refresh();
  }

  /** @returns {Position} The row to hold still. */
  #anchor() {
    const { scroller, cursor } = this.#parts;
    const isCursorInView = cursor() >= 0 && scroller.isInView(cursor());
    const index = isCursorInView ? cursor() : Math.floor(scroller.top);
    // At the very top, the view stays at the top.
    const row = isCursorInView || index > 0 ? this.at(index) : undefined;
    return { key: row && keyOf(row), index };
  }

  async #load() {
    const { source, scroller } = this.#parts;
    const [goal, changes, top] = [this.goal, this.#changes, scroller.top];
    this.#loading++;
    try {
      const middle = goal ? await goal.find() : this.#anchor();
      const page = await source.around(middle, Math.ceil(scroller.height) + ROWS_BEYOND_VIEW);
      return { goal, changes, top, middle, page };
    } finally {
      this.#loading--;
    }
  }

  /** @param {{goal?: Goal, changes: number, top: number, middle: Position, page: Page}} answer */
  #draw({ goal, changes, top, middle, page }) {
    const { scroller, render } = this.#parts;
    // The reader may have scrolled or selected since the request, so this is asked afresh.
    const [held, topNow] = [this.#anchor(), scroller.top];
    const index = page.anchor?.offset ?? middle.index;
    this.page = page;
    this.#changesShown = changes;
    scroller.total = page.totalRows;
    const heldAt = this.indexOf(held.key);
    // A row that has gone moves as the one asked for did. With none to hold, the view stays.
    const guess = held.key && !goal ? index - middle.index : 0;
    scroller.top = topNow + (heldAt >= 0 ? heldAt - held.index : guess);
    if (goal && goal === this.goal) {
      this.goal = undefined;
      goal.arrive(index);
    }
    render();
    if (topNow !== top || changes !== this.#changes) queueMicrotask(() => this.catchUp());
    const why = page.derived.rows
      ? "No node matches. Clear the search or the filter."
      : "This run has logged no nodes.";
    return h("p", { class: "quiet no-rows" }, !page.totalRows && why);
  }
}
