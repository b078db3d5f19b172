// Whether the history's hash chain verifies, and whether it holds a head that was kept earlier.

import { get, getSlowly } from "../shared/api.js";
import { button, field, h } from "../shared/dom.js";
import { code, counted, time } from "../shared/format.js";
import { Live } from "../shared/live.js";
import { messageOf } from "../shared/states.js";

/**
 * @typedef {{verified: boolean, revision: number, head: string, keptHeadRevision: number | null,
 *   setAside?: number, fault: {revision: number | null, message: string}}} Verification
 * @typedef {{revision: number, head: string, at: number}} Head
 * @typedef {{at: number, verification: Verification, lost: Head | null}} Check
 *   `lost` is the head that this tab saw, if the chain no longer holds it.
 */

const SEEN_HEAD = "rp-dag head";
const REFRESH_MS = 10_000;
// Verifying reads every event, so a tab spends about a tenth of its time on it at most.
const REST = 10;

/** @param {AbortSignal} signal */
export function chainCheck(signal) {
  let head = "";
  /** @type {number | "damaged" | undefined} */
  let followed;
  const place = h("div");
  /** @type {Live<Check | string>} */
  const live = new Live({
    place,
    signal,
    every: REFRESH_MS,
    rest: REST,
    // Unlike other answers, a verdict does not stand while it cannot be checked.
    load: () => check(head).catch(messageOf),
    draw,
  });
  live.restart();

  /** @param {Check | string} answer */
  function draw(answer) {
    if (typeof answer === "string")
      return status(h("p", { class: "notice" }, `The chain could not be checked: ${answer}.`));
    const { at, verification, lost } = answer;
    const rememberHead = () => {
      const { revision, head } = verification;
      sessionStorage.setItem(SEEN_HEAD, JSON.stringify({ revision, head, at }));
    };
    if (verification.verified && !lost) rememberHead();
    const accept = () => {
      rememberHead();
      live.restart();
    };
    return [
      status(lost ? lostHead(lost, verification, accept) : verdict(verification)),
      // The time stands apart, so that a screen reader does not announce every check.
      h("p", { class: "quiet checked" }, "Checked ", time(at)),
    ];
  }

  // Half a hash is in no chain, and would be reported as a rewrite.
  const input = h("input", {
    class: "mono",
    autocomplete: "off",
    pattern: "\\s*[0-9a-fA-F]{64}\\s*",
    title: "64 hexadecimal digits",
  });
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    head = input.value.trim().toLowerCase();
    live.restart();
  };
  const form = h(
    "details",
    {},
    h("summary", {}, "Check a kept head"),
    h("form", { class: "filters", onsubmit }, field("Head hash", input), h("button", {}, "Check")),
  );

  /**
   * A new event, or damage, is a reason to check sooner.
   * @param {typeof followed} latest The history's latest revision.
   */
  const follow = (latest) => {
    if (latest === followed) return;
    if (latest === "damaged") live.restart();
    else if (followed !== undefined) live.hurry();
    followed = latest;
  };
  return { element: h("div", { class: "chain" }, place, form), follow };
}

/**
 * @param {string} keptHead The one that the reader typed, if any.
 * @returns {Promise<Check>}
 */
async function check(keptHead) {
  const at = Date.now();
  /** @type {Head | null} */
  const seen = JSON.parse(sessionStorage.getItem(SEEN_HEAD) ?? "null");
  /** @type {Verification} */
  const verification = await getSlowly("v1/history/verification", { head: keptHead });
  if (!verification.verified || !seen?.revision || seen.head === verification.head)
    return { at, verification, lost: null };
  // In a chain that verifies, an event's hash covers every event before it.
  const { items } = await get("v1/history", { after: seen.revision - 1, limit: 1 });
  return { at, verification, lost: items[0]?.hash === seen.head ? null : seen };
}

/** @param {HTMLElement} content */
const status = (content) => h("div", { role: "status" }, content);

/**
 * @param {Head} lost
 * @param {Verification} now
 * @param {() => void} accept
 */
function lostHead(lost, now, accept) {
  return h(
    "p",
    { class: "notice" },
    "✕ The head that this tab saw is no longer in the chain. On ",
    time(lost.at),
    `, revision ${lost.revision} had the hash `,
    code(lost.head),
    `. The history now has ${counted(now.revision, "event")}. `,
    "It was cut short, rewritten, repaired or restored from a backup. ",
    button("Accept the history as it is now", accept),
  );
}

/** @param {Verification} verification */
function verdict({ verified, revision, head, keptHeadRevision, setAside, fault }) {
  if (!verified) {
    const where = fault.revision ? ` at revision ${fault.revision}` : "";
    return h("p", { class: "notice" }, `✕ The check fails${where}: ${fault.message}.`);
  }
  const kept = keptHeadRevision === null ? "" : ` Your head is revision ${keptHeadRevision}.`;
  const good = `✓ The chain verifies: ${counted(revision, "event")}.${kept}`;
  return h(
    "p",
    { class: "quiet" },
    h("span", { class: "verdict complete" }, good),
    setAside ? ` A repair set ${counted(setAside, "row")} aside.` : "",
    " Keep its head elsewhere to detect a later rewrite: ",
    code(head),
  );
}
