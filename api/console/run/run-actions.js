// What can be done with a run's whole tree: export it, pin it or erase it.

import { causedRuns, confirmErasure } from "../run-list/erasing.js";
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
function askToErase(plan) {
  const { id, rootId, runs, pinned, needsWholeTree, changed } = plan;
  const warning = [
    changed && "Nothing was erased, since the tree has changed. ",
    `This removes ${counted(runs, "run")}${changed ? " and any that join them" : ""}, for everyone. `,
    rootId !== id && `That is the whole tree of ${rootId}, which holds this run. `,
    pinned && "The tree is pinned. ",
    "It cannot be undone.",
  ];
  /** @param {string} reason */
  async function act(reason) {
    // A tree that is still growing would outgrow every count, so the second offer is for any size.
    const items = [{ id, pinned, runs: changed ? null : runs }];
    const [tree] = (await confirmErasure({ items }, { reason, tree: needsWholeTree })).items;
    if (tree && !tree.erased) return askToErase({ ...tree, changed: true });
    dispatchEvent(new HashChangeEvent("hashchange")); // Starts the page again, without its text.
    if (tree?.causedRuns) tell(`Erased ${counted(tree.runs, "run")}`, causedRuns([tree]));
  }
  const content = [h("p", {}, warning), causedRuns([plan])];
  askToAct("Erase this whole tree?", content, { verb: "Erase", act, isFinal: true });
}
