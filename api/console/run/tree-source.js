// Which rows of a tree are wanted, and the requests for them.

/** @import {Query, Row, Run, TreePage} from "../shared/types.js" */
import { ApiError, get, runPath, send } from "../shared/api.js";

/**
 * @typedef {{executionId: string, seq: number}} NodeId
 * @typedef {TreePage & {executions: Run[], anchor?: {offset: number, ancestors: NodeId[]}}} Page
 * @typedef {{row: Row, ancestors: NodeId[], runs: Run[]}} Located
 */

/** @param {{executionId: string, seq: number | null}} row */
export const keyOf = (row) => `${row.executionId}:${row.seq}`;

/** @param {Row} row */
export const childOf = (row) => row.childExecutionId || row.derived.childExecutionId;

/** @param {Row} row How many rows are above it: enclosing nodes, and those that lead to its run. */
export const levelOf = (row) => row.derived.level ?? row.depth;

/** @param {Row} row The count is of its child run's rows and those inside it. */
export const rowsUnder = ({ derived }) => (derived.rowsBelow ?? 0) + (derived.rowsInside ?? 0);

/**
 * The row or, if its node only handed work on, the child run that does the work.
 * @param {Row} row
 * @returns {Row | Run}
 */
export function workOf(row) {
  const child = row.derived.handedOff;
  return child ? { ...child, startedAt: child.startedAt ?? row.startedAt } : row;
}

export class TreeSource {
  failures = false;
  find = "";
  /** Whether rows are folded unless their keys are in `#flipped`. */
  #folded = false;
  /** @type {Set<string>} */
  #flipped = new Set();

  /** @param {string} runId */
  constructor(runId) {
    this.path = `${runPath(runId)}/tree`;
  }

  get isFiltered() {
    return this.failures || this.find !== "";
  }

  /** @param {string} key */
  isOpen(key) {
    return this.#folded === this.#flipped.has(key);
  }

  /**
   * @param {string} key
   * @param {boolean} open
   */
  setOpen(key, open) {
    if (open === this.#folded) this.#flipped.add(key);
    else this.#flipped.delete(key);
  }

  /** @param {boolean} folded */
  foldAll(folded) {
    this.#folded = folded;
    this.#flipped.clear();
  }

  /**
   * Finds a row and those that lead to it, whatever is folded or filtered, or else gives null.
   * @param {string} key
   * @returns {Promise<Located | null>}
   */
  async locate(key) {
    const query = { payloads: false, row: key, before: 0, limit: 1 };
    const page = await get(this.path, query).catch(nullIfNoSuchRow);
    return page && { row: page.rows[0], ancestors: page.anchor.ancestors, runs: page.executions };
  }

  /**
   * Fetches rows on both sides of one. That is the row with `key` if the tree has it, and then the
   * answer's `anchor` says where it is now; otherwise it is the row numbered `index`.
   * @param {{key?: string, index: number}} middle
   * @param {number} reach How many rows on each side.
   */
  async around({ key, index }, reach) {
    const limit = reach * 2;
    const page =
      key && (await this.#page({ row: key, before: reach, limit }).catch(nullIfNoSuchRow));
    return page || this.#page({ offset: Math.max(index - reach, 0), limit });
  }

  /**
   * @param {Query} where
   * @returns {Promise<Page>}
   */
  #page(where) {
    const filters = { failures: this.failures || null, find: this.find };
    const shape = { order: "nested", level: this.#folded ? 0 : null };
    const query = { payloads: false, ...shape, ...filters, ...where };
    // The folds go in the body, since a URL has room for only a few hundred ids.
    const body = { [this.#folded ? "unfold" : "fold"]: [...this.#flipped] };
    return send("POST", this.path, query, { body });
  }
}

/** @param {unknown} error */
function nullIfNoSuchRow(error) {
  if (error instanceof ApiError && error.status === 400) return null;
  throw error;
}
