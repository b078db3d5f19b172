// A scrolling list of rows of one height. Only the rows in view exist as elements.

import { h } from "../shared/dom.js";
import { redraw } from "../shared/redraw.js";

const ROW_HEIGHT = 28;
const SPARE_ROWS = 10;
// Browsers cap an element's height. Beyond this, a pixel of scrolling covers more than one.
const TALLEST = 15_000_000;

export class RowScroller {
  #total = 0;
  #canvas = h("div", { class: "canvas", role: "none" });
  element = h(
    "div",
    { class: "rows", role: "tree", tabindex: 0, "aria-label": "Nodes", hidden: true },
    this.#canvas,
  );

  get total() {
    return this.#total;
  }

  set total(rows) {
    this.#total = rows;
    this.element.hidden = !rows;
    this.#canvas.style.height = `${Math.min(rows * ROW_HEIGHT, TALLEST)}px`;
  }

  /** How many rows fit, with the fraction. */
  get height() {
    return this.element.clientHeight / ROW_HEIGHT;
  }

  get #stretch() {
    const [full, view] = [this.total * ROW_HEIGHT, this.element.clientHeight];
    return full > TALLEST ? (full - view) / (TALLEST - view) : 1;
  }

  /** The index, with its fraction, of the row at the top edge. */
  get top() {
    return (this.element.scrollTop * this.#stretch) / ROW_HEIGHT;
  }

  set top(index) {
    // Setting the position stops a smooth scroll, even if nothing changes.
    if (index !== this.top)
      this.element.scrollTop = Math.round((index * ROW_HEIGHT) / this.#stretch);
  }

  /** The first row that has an element, and the one after the last. */
  get range() {
    const first = Math.max(Math.floor(this.top) - SPARE_ROWS, 0);
    return [first, Math.min(Math.ceil(this.top + this.height) + SPARE_ROWS, this.total)];
  }

  /** @param {number} index */
  isInView(index) {
    return index + 1 > this.top && index < this.top + this.height;
  }

  /**
   * Scrolls as little as will show a row, or centres it if it is more than a step away.
   * @param {number} index
   */
  show(index) {
    const nearest = Math.min(Math.max(this.top, index + 1 - this.height), index);
    const isFar = Math.abs(nearest - this.top) > 1.5;
    this.top = isFar ? index - Math.floor(this.height / 2) : nearest;
  }

  /** @param {(index: number) => HTMLElement} rowAt */
  draw(rowAt) {
    const [[first, end], top, pixels] = [this.range, this.top, this.element.scrollTop];
    const rows = Array.from({ length: Math.max(end - first, 0) }, (_, n) => {
      const row = rowAt(first + n);
      row.style.top = `${Math.round(pixels + (first + n - top) * ROW_HEIGHT)}px`;
      return row;
    });
    redraw(this.#canvas, rows);
  }
}
