// Bringing rows up to date that the latest answer does not list.

/** @import {Run} from "../shared/types.js" */
import { ApiError, get, runPath } from "../shared/api.js";

/**
 * Gives the same runs as they are now. One that `fresh` lacks is asked for by id, and may be gone.
 * @param {Run[]} runs
 * @param {Run[]} fresh
 */
export async function renewed(runs, fresh) {
  const byId = new Map(fresh.map((run) => [run.id, run]));
  /** @param {Run} run */
  async function renew(run) {
    const listed = byId.get(run.id);
    if (listed) return listed;
    try {
      /** @type {Run} */
      const now = await get(runPath(run.id));
      const { preview, matchedNode } = run.derived;
      return { ...now, derived: { ...now.derived, preview, matchedNode } };
    } catch (error) {
      if (error instanceof ApiError && [404, 410].includes(error.status)) return [];
      throw error;
    }
  }
  return (await Promise.all(runs.map(renew))).flat();
}
