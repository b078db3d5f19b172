// What a token that is limited to some workflows or owners reaches.

/** @import {Trigger} from "./types.js" */
import { can, me } from "./api.js";

/** @param {string} method */
const scopeOf = (method) => me.narrowerScopes?.[method] ?? me.scope;

/** @param {string} method */
export const isScoped = (method) => Boolean(scopeOf(method));

/**
 * Whether to offer an edit. The service has the last word.
 * @param {string} method
 * @param {Pick<Trigger, "owner" | "paramsHidden">} trigger
 */
export const canOn = (method, { owner, paramsHidden }) =>
  can(method) && !paramsHidden && (scopeOf(method)?.owners?.includes(owner ?? "") ?? true);

/** @param {Trigger} trigger */
export const mayHideRunsOf = (trigger) => Boolean(trigger.paramsHidden && me.scope?.workflows);

/** It is empty for a token with no limits. */
export function scopeText() {
  const [seen, edited] = [limits(me.scope), limits(me.narrowerScopes?.updateTrigger)];
  return [seen && `Limited to ${seen}.`, edited && `Edits only ${edited}.`].join(" ").trim();
}

/** @param {typeof me.scope} scope */
const limits = (scope) =>
  Object.entries(scope ?? {})
    .flatMap(([kind, names]) => (names ? `${kind}: ${names.join(", ") || "none"}` : []))
    .join("; ");
