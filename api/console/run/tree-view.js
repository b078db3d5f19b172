// The tree: its selection, its folds and filters, and its rows on screen.

/** @import {Row} from "../shared/types.js" */
/** @import {Located, TreeSource} from "./tree-source.js" */
import { h } from "../shared/dom.js";
import { duration, elapsed } from "../shared/format.js";
import { RowScroller } from "./row-scroller.js";
import { TimeAxis } from "./time-axis.js";
import { rowContent } from "./tree-row.js";
import { keyOf, levelOf, rowsUnder, workOf } from "./tree-source.js";
import { TreeWindow } from "./tree-window.js";

const CURSOR_ID = "tree-cursor";

export class TreeView {
  axis = new TimeAxis();
  /** @type {string | undefined} It stays selected while it is folded away or filtered out. */
  selectedKey;
  /** @type {Map<string, number> | null} While it is highlighted: the time of each row on it. */
  criticalPath = null;
  /** This is called when the filters are cleared to show a row. */
  onUnfilter = () => {};
  /** @type {Row | undefined} */
  #selected;
  /** @type {Set<string>} The keys of the rows that lead to the selected one. */
  #ancestors = new Set();
  /** The selection moves by this many rows, once those around it have arrived. */
  #steps = 0;
  /** These are the rows that fitted and the width in pixels, before the last change of size. */
  #size = { height: 0, width: 0 };
  #scroller = new RowScroller();
  element = this.#scroller.element;
  #onChange;

  /**
   * @param {TreeSource} source
   * @param {() => void} onChange Called when the selection or a filter changes.
   * @param {AbortSignal} signal
   */
  constructor(source, onChange, signal) {
    this.source = source;
    this.#onChange = onChange;
    this.rows = new TreeWindow({
      source,
      signal,
      scroller: this.#scroller,
      cursor: () => this.#cursorIndex,
      render: () => this.render(),
    });
    this.element.addEventListener("scroll", () => this.update());
    // A click would be too late: a live update may move the row between the press and the release.
    this.element.addEventListener("mousedown", (event) => this.#pressed(event));
    new ResizeObserver(() => signal.aborted || this.#resized()).observe(this.element);
  }

  get total() {
    return this.#scroller.total;
  }

  get visibleRows() {
    return Math.ceil(this.#scroller.height);
  }

  /** The selected row, or the folded one that holds it, if that is loaded. */
  get cursor() {
    return this.rows.at(this.#cursorIndex);
  }

  /** @returns {number} */
  get #cursorIndex() {
    const index = this.rows.indexOf(this.selectedKey);
    if (index >= 0) return index;
    return this.rows.indexWhere((row) => this.#ancestors.has(keyOf(row)) && !this.#isOpen(row));
  }

  /** Draws the rows, and fetches any that are outdated or lacking. */
  update() {
    this.render();
    this.rows.catchUp();
  }

  render() {
    if (!this.rows.page) return;
    this.axis.cover(this.rows.page.derived);
    this.axis.render();
    const cursor = this.#cursorIndex;
    this.#scroller.draw((index) => this.#row(index, index === cursor));
    if (this.element.querySelector(`#${CURSOR_ID}`))
      this.element.setAttribute("aria-activedescendant", CURSOR_ID);
    else this.element.removeAttribute("aria-activedescendant");
  }

  /** @param {string | undefined} key */
  select(key) {
    if (key !== this.selectedKey) this.#ancestors.clear();
    this.selectedKey = key;
    this.#selected = this.rows.at(this.rows.indexOf(key));
    this.rows.goal = undefined;
    this.#steps = 0;
    this.#followSelection();
    this.#onChange();
    this.render();
  }

  /**
   * Takes the latest facts about the selected row, which may be far from the view.
   * @param {Located} located
   */
  updateSelection({ row, ancestors }) {
    this.#selected = row;
    this.#ancestors = new Set(ancestors.map(keyOf));
    this.render();
  }

  /**
   * Selects a row and scrolls to it, or to where it would be if it is hidden.
   * @param {string | undefined} key
   * @param {boolean} [isNewQuestion]
   */
  goTo(key, isNewQuestion = false) {
    this.select(key);
    /** @param {number} index */
    const arrive = (index) => this.#scroller.show(index);
    return this.rows.reload({ find: () => ({ key, index: 0 }), arrive }, isNewQuestion);
  }

  /**
   * Selects a row and shows it, clearing the filters and folds that hide it.
   * @param {string} key
   */
  reveal(key) {
    const { source } = this;
    const find = async () => {
      const located = await source.locate(key);
      if (located && this.rows.goal === goal)
        for (const above of located.ancestors) source.setOpen(keyOf(above), true);
      return { key, index: Math.floor(this.#scroller.top) };
    };
    /** @param {number} index */
    const arrive = (index) => {
      if (this.rows.indexOf(key) >= 0) return this.#selectLoaded(index);
      if (!source.isFiltered) return;
      Object.assign(source, { find: "", failures: false });
      this.onUnfilter();
      queueMicrotask(() => this.reveal(key));
    };
    const goal = { find, arrive };
    this.select(key);
    this.rows.reload(goal);
  }

  /** @param {number} wanted */
  selectAt(wanted) {
    const index = Math.min(Math.max(wanted, 0), this.total - 1);
    if (this.rows.at(index)) this.#selectLoaded(index);
    else this.rows.reload({ find: () => ({ index }), arrive: (at) => this.#selectLoaded(at) });
  }

  /** @param {number} steps Rows down from the selection; up if negative. */
  move(steps) {
    if (!this.selectedKey) return this.selectAt(Math.ceil(this.#scroller.top));
    const from = this.#cursorIndex;
    const to = Math.min(Math.max(from + steps, 0), this.total - 1);
    if (from >= 0 && !this.#steps && this.rows.at(to)) return this.#selectLoaded(to);
    const key = this.cursor ? keyOf(this.cursor) : this.selectedKey;
    this.#steps += steps;
    /** @param {number} index */
    const arrive = (index) => {
      // A hidden row's number is already that of the next one.
      const skipped = this.#steps > 0 && this.rows.indexOf(key) < 0 ? 1 : 0;
      this.#selectLoaded(Math.min(Math.max(index + this.#steps - skipped, 0), this.total - 1));
      this.#steps = 0;
    };
    this.rows.reload({ find: () => ({ key, index: 0 }), arrive });
  }

  foldOrClimb() {
    const [row, key] = [this.cursor ?? this.#selected, this.selectedKey];
    if (!row || !key) return;
    if (this.#isOpen(row)) return this.setOpen(row, false);
    if (!levelOf(row)) return;
    for (let index = this.#cursorIndex; this.rows.at(index); index--)
      if (levelOf(this.rows.at(index) ?? row) < levelOf(row)) return this.#selectLoaded(index);
    const find = async () => {
      const above = (await this.source.locate(keyOf(row)))?.ancestors.at(-1);
      return { key: above ? keyOf(above) : key, index: 0 };
    };
    this.rows.reload({ find, arrive: (index) => this.#selectLoaded(index) });
  }

  /**
   * @param {Row} row
   * @param {boolean} open
   */
  setOpen(row, open) {
    if (!rowsUnder(row) || this.#isOpen(row) === open) return;
    this.source.setOpen(keyOf(row), open);
    this.rows.reload();
  }

  /** @param {boolean} folded */
  foldAll(folded) {
    this.source.foldAll(folded);
    const key = this.selectedKey;
    if (!key) return this.rows.reload();
    /** @param {number} index */
    const arrive = (index) => {
      this.#scroller.show(this.rows.indexOf(key) < 0 ? Math.max(index - 1, 0) : index);
      this.render();
      this.#scrollPageToCursor();
    };
    return this.rows.reload({ find: () => ({ key, index: 0 }), arrive });
  }

  /**
   * @param {string} find
   * @param {boolean} failures
   */
  filter(find, failures) {
    if (find === this.source.find && failures === this.source.failures) return;
    Object.assign(this.source, { find, failures });
    this.source.foldAll(false);
    this.goTo(this.selectedKey, true);
  }

  /** @param {number} factor Above 1 zooms in, on the selection; 0 shows everything. */
  zoom(factor) {
    const work = this.#selected && workOf(this.#selected);
    this.axis.zoom(factor, work ? this.axis.position(work.startedAt) : 0.5);
    this.#followSelection();
    this.render();
  }

  /** A notice above the tree, or a smaller window, must not push the selection out of view. */
  #resized() {
    const [index, { top, height }] = [this.#cursorIndex, this.#scroller];
    const [before, width] = [this.#size, this.element.clientWidth];
    const wasInView = index >= 0 && index + 1 > top && index < top + before.height;
    this.#size = { height, width };
    if (wasInView) this.#scroller.show(index);
    this.update();
    if (wasInView && width < before.width) this.#scrollPageToCursor();
  }

  /** In a narrow window the page scrolls too, so a row in the tree's view may be off the screen. */
  #scrollPageToCursor() {
    this.element.querySelector(`#${CURSOR_ID}`)?.scrollIntoView({ block: "nearest" });
  }

  #followSelection() {
    const work = this.#selected && workOf(this.#selected);
    if (work) this.axis.follow(work.startedAt, work.startedAt + Math.max(elapsed(work) ?? 0, 0));
  }

  /** @param {number} index */
  #selectLoaded(index) {
    const row = this.rows.at(index);
    if (!row) return;
    this.#scroller.show(index);
    this.select(keyOf(row));
    this.#scrollPageToCursor();
  }

  /** @param {Row} row */
  #isOpen(row) {
    return rowsUnder(row) ? this.source.isOpen(keyOf(row)) : null;
  }

  /** @param {MouseEvent} event */
  #pressed(event) {
    const target = /** @type {HTMLElement} */ (event.target);
    const index = this.rows.indexOf(target.closest(".row")?.getAttribute("data-key") ?? undefined);
    const row = this.rows.at(index);
    if (!row) return;
    event.preventDefault();
    this.element.focus({ preventScroll: true });
    this.#selectLoaded(index);
    if (target.closest(".twisty") || event.detail === 2) this.setOpen(row, !this.#isOpen(row));
  }

  /**
   * @param {number} index
   * @param {boolean} isCursor
   */
  #row(index, isCursor) {
    const row = this.rows.at(index);
    if (!row) return h("div", { class: "row pending", role: "treeitem", "aria-label": "Loading" });
    const [key, isOpen] = [keyOf(row), this.#isOpen(row)];
    const waited = this.criticalPath?.get(key);
    const onPath = this.criticalPath && (waited ? "on-path" : "off-path");
    const attributes = {
      id: isCursor && CURSOR_ID,
      class: ["row", row.derived.earlierAttempt && "earlier-attempt", onPath]
        .filter(Boolean)
        .join(" "),
      title: waited && `${duration(waited)} on the critical path`,
      role: "treeitem",
      "data-key": key,
      "aria-level": levelOf(row) + 1,
      "aria-expanded": isOpen,
      "aria-selected": isCursor,
    };
    const holdsSelection = isCursor && key !== this.selectedKey;
    const how = { isOpen, isFiltered: this.source.isFiltered, holdsSelection };
    return h("div", attributes, rowContent(row, how, this.axis));
  }
}
