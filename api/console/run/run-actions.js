// What can be done with a run's whole tree: export it, pin it or erase it.

import { causedRuns } from "../run-list/erasing.js";
import { can, download, erase, runPath, send } from "../shared/api.js";
import { button, h, tell } from "../shared/dom.js";
/** @import {Erasure, Run} from "../shared/types.js" */
import { afterDryRun, askToAct } from "../shared/form-dialog.js";
import { counted } from "../shared/format.js";
import { runUrl } from "../shared/links.js";
import { showFailure } from "../shared/states.js";

/**
 * @param {Run} run
 * @param {() => unknown} refresh
 */
export function runActions(run, refresh) {
  const path = runPath(run.id);
  /** @type {(label: string, format: string, ending: string) => HTMLElement} */
  const exporter = (label, format, ending) =>
    button(label, () => download(`${path}/export`, { format }, run.id + ending).catch(showFailure));
  const pin = () =>
    askToAct("Pin this tree", [h("p", {}, "A pinned tree is not pruned.")], {
      verb: "Pin",
      act: (reason) => send("PUT", `${path}/pin`, { reason }).then(refresh),
    });
  const unpin = () => send("DELETE", `${path}/pin`, {}).then(refresh, showFailure);
  return [
    button("Compare", () => location.assign(`${runUrl(run.id)}/diff`)),
    exporter("Export JSON", "json", ".json"),
    exporter("Export OTLP", "otlp", ".otlp.json"),
    can("pinExecution") && (run.derived.pin ? button("Unpin", unpin) : button("Pin…", pin)),
    can("eraseExecution") &&
      button("Erase…", () => afterDryRun(erase(path, { dryRun: true }), askToErase), {
        class: "danger",
      }),
  ];
}

/** @param {Erasure} plan */
function askToErase({ id, rootId, runs, pinned, needsWholeTree }) {
  const warning = [
    `This removes ${counted(runs, "run")}, for everyone. `,
    rootId !== id && `That is the whole tree of ${rootId}, which holds this run. `,
    pinned && "The tree is pinned. ",
    "It cannot be undone.",
  ];
  /** @param {string} reason */
  async function act(reason) {
    /** @type {Erasure | null} */
    const erased = await erase(runPath(id), { reason, tree: needsWholeTree });
    dispatchEvent(new HashChangeEvent("hashchange")); // Starts the page again, without its text.
    if (erased) tell(`Erased ${counted(erased.runs, "run")}`, causedRuns([erased]));
  }
  askToAct("Erase this whole tree?", [h("p", {}, warning)], { verb: "Erase", act, isFinal: true });
}
