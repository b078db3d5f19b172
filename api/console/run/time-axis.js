// The one time axis that all bars of the waterfall share.

/** @import {TreeFacts} from "../shared/types.js" */
import { h } from "../shared/dom.js";
import { redraw } from "../shared/redraw.js";

const [SECOND, MINUTE, HOUR] = [1000, 60_000, 3_600_000];
const CHARACTER_PIXELS = 7;

/** @type {(first: number, count: number) => number[]} 1, 2 and 5 times each power of ten. */
const decades = (first, count) =>
  Array.from({ length: count }, (_, n) => [1, 2, 5].map((m) => m * first * 10 ** n)).flat();

const STEPS = [
  ...decades(0.001, 6),
  ...[SECOND, MINUTE].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((m) => m * unit)),
  ...decades(HOUR, 8),
];

export class TimeAxis {
  element = h("div", { class: "axis", "aria-hidden": true });
  origin = 0;
  #length = 1;
  /** @type {{from: number, span: number} | null} Milliseconds from the origin; null shows all. */
  #zoom = null;

  get #window() {
    return this.#zoom ?? { from: 0, span: this.#length };
  }

  /** @param {TreeFacts} facts */
  cover(facts) {
    const heard = facts.holeCounts.silent ? facts.lastHeardAt : 0;
    const end = Math.max(facts.lastAt, facts.verdict === "in_flight" ? Date.now() : heard);
    this.origin = facts.firstAt;
    this.#length = Math.max(end - facts.firstAt, 1);
  }

  /**
   * Gives a moment's place as a fraction of the visible axis.
   * @param {number} moment
   */
  position(moment) {
    return (moment - this.origin - this.#window.from) / this.#window.span;
  }

  /**
   * @param {number} factor Above 1 zooms in; 0 shows everything.
   * @param {number} pivot The position that stays still.
   */
  zoom(factor, pivot) {
    const { from, span } = this.#window;
    const next = Math.max(span / factor, 0.01);
    const at = Math.min(Math.max(pivot, 0), 1);
    this.#zoom = next >= this.#length ? null : { from: from + (span - next) * at, span: next };
    this.pan(0);
  }

  /** @param {number} fraction */
  pan(fraction) {
    if (!this.#zoom) return;
    const { from, span } = this.#zoom;
    this.#zoom.from = Math.min(Math.max(from + span * fraction, 0), this.#length - span);
  }

  /**
   * Moves along the axis, if that is needed to see a bar.
   * @param {number} start
   * @param {number} end
   */
  follow(start, end) {
    if (this.position(start) > 0.75 || this.position(end) < 0.05)
      this.pan(this.position(start) - 0.3);
  }

  render() {
    const { from, span } = this.#window;
    const width = this.element.clientWidth;
    /** @param {number} step */
    const room = (step) =>
      Math.max(tickLabel(from + span, step).length * CHARACTER_PIXELS + 12, 56) / width;
    const step = STEPS.find((size) => size / span >= Math.min(room(size), 0.5)) ?? span;
    const offsets = [];
    for (let n = Math.ceil(from / step); (n * step - from) / span + room(step) <= 1; n++)
      offsets.push(n * step);
    // Where no whole label fits, the left edge is labelled.
    const ticks = (offsets.length ? offsets : [from]).map((offset) => {
      const tick = h("span", {}, tickLabel(offset, step));
      tick.style.left = `${((offset - from) / span) * 100}%`;
      return tick;
    });
    redraw(this.element, ticks);
  }
}

/**
 * A label is exact to `step`, so that no two ticks read the same.
 * @param {number} offset Milliseconds since the run began.
 * @param {number} step
 */
function tickLabel(offset, step) {
  /** @param {number} unit */
  const decimals = (unit) => Math.max(Math.ceil(-Math.log10(step / unit) - 1e-9), 0);
  if (offset < SECOND && step < SECOND) return `${offset.toFixed(decimals(1))} ms`;
  const exact = Math.round(offset * 1000) / 1000;
  const [hours, minutes] = [Math.floor(exact / HOUR), Math.floor(exact / MINUTE) % 60];
  const seconds = ((exact % MINUTE) / SECOND).toFixed(decimals(SECOND));
  const parts = [
    hours > 0 && `${hours} h`,
    exact >= MINUTE && step < HOUR && `${minutes} m`,
    step < MINUTE && `${seconds} s`,
  ];
  return parts.filter(Boolean).join(" ") || "0";
}
