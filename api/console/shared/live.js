// The one way to load what a page shows, and to keep it up to date.

import { lastLag } from "./api.js";
import { h } from "./dom.js";
/** @import {Child} from "./dom.js" */
import { counted, duration } from "./format.js";
import { redraw } from "./redraw.js";
import { errorState, isOutage, isWithdrawn, messageOf } from "./states.js";

const RETRY_MS = 2000;
const LONGEST_PAUSE_IF_BEHIND_MS = 5000;

/** @type {Map<Live<any>, string>} What is in doubt about each part of the page. */
const doubts = new Map();

/**
 * Keeps `place` showing `draw(await load())`, until `signal` aborts.
 *
 * Its data-state is loading, fresh, stale (the last answer stands, and a later one failed) or
 * failed. Only the latest load counts, and a failed one is tried again. An answer does not stand
 * once its subject is gone or forbidden.
 * @template T
 */
export class Live {
  #options;
  #loads = 0;
  #hasAnswer = false;
  #restedAt = 0;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;

  /**
   * @param {{place: HTMLElement, signal: AbortSignal, every?: number, rest?: number,
   *   load: () => Promise<T>, draw: (answer: T) => Child | Child[],
   *   onWithdrawn?: () => void}} options
   * `every` is the pause between loads, in milliseconds; without it one success is enough.
   * `rest` is for a costly load: the pause is at least that many times as long as the load took.
   * Remember a version in `draw`, never in `load`: only `draw` follows a load that counts.
   * If `draw` gives undefined, `place` is left as it is.
   */
  constructor(options) {
    this.#options = options;
    const { signal } = options;
    signal.addEventListener("abort", () => this.#report());
    const catchUp = () => document.hidden || !options.every || this.refresh();
    document.addEventListener("visibilitychange", catchUp, { signal });
  }

  /** Asks a new question, so what is shown no longer counts as an answer. */
  restart() {
    const { place } = this.#options;
    this.#hasAnswer = false;
    place.dataset.state = "loading";
    if (!place.hasChildNodes()) redraw(place, h("p", { class: "loading" }, "Loading…"));
    return this.refresh();
  }

  /** Asks again now, unless a load is under way or its rest is not over. */
  hurry() {
    if (performance.now() >= this.#restedAt) this.refresh();
  }

  /** Asks the same question again, now. It never rejects on a failed request. */
  async refresh() {
    const { place, signal, every, rest = 0, load, draw } = this.#options;
    const began = performance.now();
    this.#restedAt = Infinity;
    const own = ++this.#loads;
    const counts = () => own === this.#loads && !signal.aborted;
    clearTimeout(this.#timer);
    const lagBefore = lastLag;
    let pause = every;
    try {
      const answer = await load();
      if (!counts()) return;
      const content = draw(answer);
      if (content !== undefined) redraw(place, content);
      this.#hasAnswer = true;
      place.dataset.state = "fresh";
      // Only a part that is loaded again can take the notice back.
      const lag = every && lastLag !== lagBefore ? lastLag : undefined;
      if (every && lag) pause = Math.min(every, LONGEST_PAUSE_IF_BEHIND_MS);
      this.#report(
        lag &&
          `Searches and counts are ${counted(lag.commits, "commit")} (${duration(lag.ms)}) behind.`,
      );
    } catch (error) {
      if (!counts()) return;
      if (isWithdrawn(error)) {
        this.#hasAnswer = false;
        this.#report();
        this.#options.onWithdrawn?.();
      }
      if (isOutage(error) || this.#hasAnswer) pause = RETRY_MS;
      place.dataset.state = this.#hasAnswer ? "stale" : "failed";
      if (this.#hasAnswer)
        this.#report(`${messageOf(error)}. Showing what was last seen, and retrying.`);
      else redraw(place, errorState(error));
    } finally {
      const least = rest * (performance.now() - began);
      if (counts()) this.#restedAt = performance.now() + least;
      if (counts() && pause) this.#timer = setTimeout(() => this.#tick(), Math.max(pause, least));
    }
  }

  #tick() {
    const { signal, every } = this.#options;
    if (!signal.aborted && !(document.hidden && every)) this.refresh();
  }

  /** @param {string} [doubt] */
  #report(doubt) {
    if (doubt) doubts.set(this, doubt);
    else doubts.delete(this);
    const [first] = doubts.values();
    redraw(/** @type {HTMLElement} */ (document.getElementById("doubt")), first);
  }
}
