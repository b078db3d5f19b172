// Whether the history's hash chain verifies, and whether it holds a head that was kept earlier.

import { get } from "../shared/api.js";
import { field, h } from "../shared/dom.js";
import { code, counted } from "../shared/format.js";
import { Live } from "../shared/live.js";

/**
 * @typedef {{verified: boolean, revision: number, head: string, keptHeadRevision: number | null,
 *   setAside?: number, fault: {revision: number | null, message: string}}} Verification
 */

/** @param {AbortSignal} signal */
export function chainCheck(signal) {
  let head = "";
  /** @type {number | "damaged" | undefined} */
  let followed;
  const place = h("div", { role: "status" });
  const load = () => get("v1/history/verification", { head });
  const live = new Live({ place, signal, load, draw: verdict });
  live.restart();
  // A verdict from before the reader left says nothing of what is stored now.
  const checkAgain = () => document.hidden || live.restart();
  document.addEventListener("visibilitychange", checkAgain, { signal });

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
   * Verifying reads every event, so it is repeated only when there is a new one, or damage.
   * @param {typeof followed} latest The history's latest revision.
   */
  const follow = (latest) => {
    if (latest !== followed && (followed !== undefined || latest === "damaged")) live.restart();
    followed = latest;
  };
  return { element: h("div", { class: "chain" }, place, form), follow };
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
