// Addresses within the console.

import { queryString } from "./api.js";
/** @import {Edit, Query} from "./types.js" */
import { fullName } from "./changes.js";
import { h } from "./dom.js";
import { time } from "./format.js";

/**
 * @param {string} section
 * @param {Query} query
 */
export const pageUrl = (section, query = {}) => `#/${section}${queryString(query)}`;

/**
 * @param {string} id
 * @param {Query} query
 */
export const runUrl = (id, query = {}) => pageUrl(`runs/${encodeURIComponent(id)}`, query);

/** @param {string} script */
export const workflowUrl = (script) => pageUrl(`workflows/${encodeURIComponent(script)}`);

/**
 * @param {string} href
 * @param {import("./dom.js").Child} text
 */
export const link = (href, text) => h("a", { href }, text);

/**
 * An edit of a trigger, which leads to its place in the history.
 * @param {Edit} edit
 */
export const editLink = ({ triggerId, revision, type, actor, at, reason, ...edit }) => [
  link(
    pageUrl("history", { trigger: triggerId, revision }),
    `${fullName(edit)}, revision ${revision}`,
  ),
  `, ${type} by ${actor} on `,
  time(at),
  reason && `: “${reason}”`,
];

let openPageHash = "";

/** Notes that the address, as it stands, is that of the page now open. */
export function notePageAddress() {
  openPageHash = location.hash;
}

/**
 * Records the state of a page in its address, without starting the page again.
 * @param {string} url
 * @param {AbortSignal} signal The page's. One that has been left must not take the address back.
 * @param {{undoable?: boolean}} options Whether Back undoes it.
 */
export function remember(url, signal, { undoable = false } = {}) {
  // Back or a link changes the address a moment before "hashchange" aborts the signal.
  if (signal.aborted || location.hash !== openPageHash) return;
  if (undoable) history.pushState(null, "", url);
  else history.replaceState(null, "", url);
  notePageAddress();
}
