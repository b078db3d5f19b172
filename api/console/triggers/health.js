// What the service's list of problems says about each trigger.

import { problemBadge } from "../pages/problems.js";
/** @import {Problem} from "../pages/problems.js" */
import { ApiError, can, get } from "../shared/api.js";
import { h } from "../shared/dom.js";

/** @typedef {{problems: Problem[], doubt?: string}} Health */

const LIMIT = 10_000;

/**
 * A failure is only a doubt, since triggers must stay editable while the log is in trouble.
 * @returns {Promise<Health>}
 */
export async function readHealth() {
  if (!can("stats")) return unknown("this token may not read them");
  try {
    const { items, snoozedCount, behind } = await get("v1/problems", { limit: LIMIT });
    const snoozed = snoozedCount ? await get("v1/problems", { limit: LIMIT, snoozed: true }) : null;
    const doubt = behind && "The counts are behind, so a problem may be missing.";
    return { problems: [...items, ...(snoozed?.items ?? [])], doubt };
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return unknown(error.message);
  }
}

/** @param {string} why */
const unknown = (why) => ({ problems: [], doubt: `Problems are not shown: ${why}.` });

/** @type {(health: Health, id: string) => Problem[]} */
export const problemsOf = ({ problems }, id) =>
  problems.filter(({ triggerIds }) => triggerIds?.includes(id));

/** @param {Problem} problem */
export const problemNote = (problem) =>
  h(
    "p",
    { class: "trigger-problem" },
    problemBadge(problem),
    ` ${problem.message}`,
    problem.snoozed && h("span", { class: "quiet" }, " (snoozed)"),
  );

/** @param {Health} health */
export const healthDoubt = ({ doubt }) => doubt && h("p", { class: "quiet" }, doubt);
