// The one way to load what a page shows, and to keep it up to date.

/** @import {Child} from "./dom.js" */
import { h } from "./dom.js";
import { redraw } from "./redraw.js";
import { errorState, isOutage, isWithdrawn, messageOf } from "./states.js";

const RETRY_MS = 2000;

/** @type {Map<Live<any>, string>} Why each stale part of the page is stale. */
const problems = new Map();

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
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;

  /**
   * @param {{place: HTMLElement, signal: AbortSignal, every?: number,
   *   load: () => Promise<T>, draw: (answer: T) => Child | Child[]}} options
   * `every` is the pause between loads, in milliseconds; without it one success is enough.
   * Remember a version in `draw`, never in `load`: only `draw` follows a load that counts.
   * If `draw` gives undefined, `place` is left as it is.
   */
  constructor(options) {
    this.#options = options;
    const { signal } = options;
    signal.addEventListener("abort", () => this.#report(null));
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

  /** Asks the same question again, now. Never rejects on a failed request. */
  async refresh() {
    const { place, signal, every, load, draw } = this.#options;
    const own = ++this.#loads;
    const counts = () => own === this.#loads && !signal.aborted;
    clearTimeout(this.#timer);
    let pause = every;
    try {
      const answer = await load();
      if (!counts()) return;
      const content = draw(answer);
      if (content !== undefined) redraw(place, content);
      this.#hasAnswer = true;
      place.dataset.state = "fresh";
      this.#report(null);
    } catch (error) {
      if (!counts()) return;
      if (isWithdrawn(error)) {
        this.#hasAnswer = false;
        this.#report(null);
      }
      if (isOutage(error) || this.#hasAnswer) pause = RETRY_MS;
      place.dataset.state = this.#hasAnswer ? "stale" : "failed";
      if (this.#hasAnswer) this.#report(messageOf(error));
      else redraw(place, errorState(error));
    } finally {
      if (counts() && pause) this.#timer = setTimeout(() => this.#tick(), pause);
    }
  }

  #tick() {
    const { signal, every } = this.#options;
    if (!signal.aborted && !(document.hidden && every)) this.refresh();
  }

  /** @param {string | null} problem */
  #report(problem) {
    if (problem) problems.set(this, problem);
    else problems.delete(this);
    const [first] = problems.values();
    const notice = /** @type {HTMLElement} */ (document.getElementById("offline"));
    redraw(notice, first && `${first}. Showing what was last seen, and retrying.`);
  }
}
