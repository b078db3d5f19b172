// Empty and failed states.

/** @import {Child} from "./dom.js" */
import { ApiError } from "./api.js";
import { h, tell } from "./dom.js";
import { code } from "./format.js";
import { link, runUrl } from "./links.js";

/**
 * @param {string} title
 * @param {...Child} advice
 */
export function emptyState(title, ...advice) {
  return h("div", { class: "card empty" }, h("h2", {}, title), h("p", {}, ...advice));
}

/** @param {unknown} error */
export const isOutage = (error) =>
  error instanceof ApiError && (error.status === 0 || error.status >= 500);

/**
 * Whether what was asked for is gone, or may no longer be seen.
 * @param {unknown} error
 */
export const isWithdrawn = (error) =>
  error instanceof ApiError && [403, 404, 410].includes(error.status);

/**
 * Gives the message of a refusal. Anything else is a bug, and is thrown on.
 * @param {unknown} error
 */
export function messageOf(error) {
  if (!(error instanceof ApiError)) throw error;
  return error.message;
}

/** @param {unknown} error */
export function errorState(error) {
  const message = messageOf(error);
  const { status, problem } = /** @type {ApiError} */ (error);
  if (problem.code === "HISTORY_DAMAGED")
    return emptyState(
      "Damaged history",
      `${message}. What does not rest on that event still works. `,
      code("rp-dag history verify"),
      " tells more.",
    );
  if (isOutage(error))
    return emptyState(message, "Check that it is running. This page keeps trying.");
  if (status === 403) return emptyState("Not allowed", `${message}. Sign in with another token.`);
  const title = { 404: "Not found", 410: "Erased" }[status] ?? "That did not work";
  const state = emptyState(title, `${message}.`);
  for (const id of problem.candidates ?? []) state.append(h("p", {}, link(runUrl(id), code(id))));
  return state;
}

/** @param {unknown} error */
export const showFailure = (error) => tell("That did not work", h("p", {}, messageOf(error)));
