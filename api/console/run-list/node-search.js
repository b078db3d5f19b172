// A search in nodes. The service answers it in steps, and it is repeated so that results follow.

/** @import {Page} from "./list.js" */
/** @import {Filters} from "./filters.js" */
import { get } from "../shared/api.js";
import { renewed } from "./renewed.js";

const PAGE_SIZE = 50;
// A search reads everything that is stored, so it rests this many times as long as it took.
const REST_FACTOR = 5;
const RENEW_MS = 10_000;

/** @param {Page} page */
export const isUnfinished = (page) => page.nextCursor !== null && page.items.length < PAGE_SIZE;

export class NodeSearch {
  #filters;
  /** @type {Page | null} What the search that is under way has found so far. */
  #partial = null;
  /** @type {Page | null} */
  #finished = null;
  #spentMs = 0;
  #repeatAt = 0;
  #renewAt = 0;

  /** @param {Filters} filters */
  constructor(filters) {
    this.#filters = filters;
  }

  /**
   * Takes a step, if one is due. It gives the last finished search, or else the partial one.
   * @returns {Promise<Page>}
   */
  async next() {
    if (!this.#finished || Date.now() >= this.#repeatAt) {
      const page = await this.#step();
      if (!this.#finished) return page;
    }
    // Between slow searches, the runs that were found may end or be erased.
    if (Date.now() >= this.#renewAt) {
      this.#renewAt = Date.now() + RENEW_MS;
      this.#finished = { ...this.#finished, items: await renewed(this.#finished.items, []) };
    }
    return this.#finished;
  }

  async #step() {
    const [before, began] = [this.#partial, Date.now()];
    const cursor = before?.nextCursor ?? this.#filters.get("cursor");
    const query = await this.#filters.forApi();
    /** @type {Page} */
    const part = await get("v1/executions", { ...query, payloads: false, cursor });
    const page = { ...part, items: [...(before?.items ?? []), ...part.items] };
    this.#spentMs = (before ? this.#spentMs : 0) + Date.now() - began;
    this.#partial = isUnfinished(page) ? page : null;
    if (!this.#partial) {
      this.#finished = page;
      this.#repeatAt = Date.now() + this.#spentMs * REST_FACTOR;
      this.#renewAt = Date.now() + RENEW_MS;
    }
    return page;
  }
}
