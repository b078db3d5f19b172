// What can be done with a run's whole tree: export it, pin it or erase it.

/** @import {Erasure, Run} from "../shared/types.js" */
import { can, download, erase, runPath, send } from "../shared/api.js";
import { causedRuns } from "../shared/caused-runs.js";
import { button, closeButton, field, h, openDialog } from "../shared/dom.js";
import { counted } from "../shared/format.js";
import { runUrl } from "../shared/links.js";
import { messageOf, showFailure } from "../shared/states.js";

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
    ask("Pin this tree", "A pinned tree is not pruned.", "Pin", async (reason) => {
      await send("PUT", `${path}/pin`, { reason });
      refresh();
    });
  const unpin = () => send("DELETE", `${path}/pin`, {}).then(refresh, showFailure);
  return [
    button("Compare", () => location.assign(`${runUrl(run.id)}/diff`)),
    exporter("Export JSON", "json", ".json"),
    exporter("Export OTLP", "otlp", ".otlp.json"),
    can("pinExecution") && (run.derived.pin ? button("Unpin", unpin) : button("Pin…", pin)),
    can("eraseExecution") &&
      button("Erase…", (event) => event.detail > 1 || askToErase(path).catch(showFailure), {
        class: "danger",
      }),
  ];
}

/** @param {string} path */
async function askToErase(path) {
  const address = location.hash;
  /** @type {Erasure} */
  const plan = await erase(path, { dryRun: true });
  const warning = [
    `This removes ${counted(plan.runs, "run")}, for everyone.`,
    plan.rootId === plan.id
      ? ""
      : `That is the whole tree of ${plan.rootId}, which holds this run.`,
    plan.pinned ? "The tree is pinned." : "",
    "It cannot be undone.",
  ];
  // The page may have been left, or the button pressed again, while the plan was on its way.
  if (document.querySelector("dialog") || location.hash !== address) return;
  ask("Erase this whole tree?", warning.filter(Boolean).join(" "), "Erase", async (reason) => {
    /** @type {Erasure | null} */
    const erased = await erase(path, { reason, tree: plan.needsWholeTree });
    dispatchEvent(new HashChangeEvent("hashchange")); // Starts the page again, without its text.
    const actions = h("div", { class: "actions" }, closeButton("Close"));
    if (erased) openDialog(`Erased ${counted(erased.runs, "run")}`, causedRuns([erased]), actions);
  });
}

/**
 * Asks for a reason before acting. Enter in the field does not erase: that takes the button.
 * @param {string} title
 * @param {string} text
 * @param {"Pin" | "Erase"} verb
 * @param {(reason: string) => Promise<void>} act
 */
function ask(title, text, verb, act) {
  const reason = h("input", { maxlength: 1000 });
  const problem = h("p", { class: "problem", role: "alert" });
  /** @param {Event} event */
  const submit = async (event) => {
    event.preventDefault();
    confirm.disabled = true;
    try {
      await act(reason.value.trim());
      dialog.close();
    } catch (error) {
      problem.textContent = messageOf(error);
      confirm.disabled = false;
    }
  };
  // The second click of a double-click may land on this button as the dialog opens.
  const confirm = button(verb, (event) => event.detail > 1 || submit(event), {
    class: verb === "Erase" ? "danger" : "primary",
  });
  const onsubmit = (/** @type {Event} */ event) =>
    verb === "Pin" && !confirm.disabled ? submit(event) : event.preventDefault();
  const actions = h("div", { class: "actions" }, closeButton(), confirm);
  const form = h("form", { class: "stack", onsubmit }, field("Reason", reason), problem, actions);
  const dialog = openDialog(title, h("p", {}, text), form);
}
