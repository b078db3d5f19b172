// The notice that searches and counts lack the latest commits.

import { counted, duration } from "./format.js";

// Longer than any pause between polls, for a question that is not asked again.
const SHOWN_MS = 20_000;

let laggingPath = "";
/** @type {ReturnType<typeof setTimeout> | undefined} */
let timer;

/**
 * @param {string} path
 * @param {any} answer
 */
export function noteLag(path, answer) {
  const behind = answer?.behind ?? answer?.derived?.behind;
  if (!behind && path !== laggingPath) return;
  const notice = /** @type {HTMLElement} */ (document.getElementById("behind"));
  laggingPath = path;
  clearTimeout(timer);
  timer = setTimeout(() => notice.replaceChildren(), SHOWN_MS);
  notice.textContent = behind
    ? `Searches and counts are ${counted(behind.commits, "commit")} (${duration(behind.ms)}) behind.`
    : "";
}
