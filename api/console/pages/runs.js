// The Runs page: the search and filters, the chart, and the list.

/** @import {Visit} from "../shared/types.js" */
import { eraseMatchingButton } from "../run-list/erasing.js";
import { Filters, filterForm, triggerOptions, workflowOptions } from "../run-list/filters.js";
import { RunList } from "../run-list/list.js";
import { periodPicker } from "../run-list/period-picker.js";
import { can } from "../shared/api.js";
import { field, h } from "../shared/dom.js";
import { CHARTED, overview, unchartedNote } from "./overview.js";

const STATUSES = ["running", "silent", "failed", "cancelled", "done"];
const WITHOUT_CONTROLS = [
  ...["label", "errorGroup", "causedBy", "pinned", "maxDuration"],
  ...["unhandled", "failedHere", "limit"],
];

/** @param {Visit} visit */
export async function runsPage({ query, signal }) {
  const filters = new Filters("runs", query, signal);
  const form = controls(filters);
  const list = new RunList(filters, signal);
  const figures = h("div", { class: "run-overview" });
  const chart = can("stats") ? overview(figures, filters, signal) : null;

  let charted = "";
  /** @type {Promise<unknown>} */
  let loading;
  filters.watch(() => {
    const wanted = JSON.stringify(CHARTED.map(filters.get));
    loading = Promise.all([list.restart(), wanted !== charted && chart?.restart()]);
    charted = wanted;
  });
  if (history.state?.place) list.returnTo(history.state.place, () => loading);
  const onErased = () => Promise.all([list.restart(), chart?.refresh()]);
  const erase = can("eraseExecution") && eraseMatchingButton(filters, onErased);
  const heading = h("div", { class: "spread runs-heading" }, h("h1", {}, "Runs"), erase);
  return [heading, form, chart && figures, chart && unchartedNote(filters), list.element];
}

/** @param {Filters} filters */
function controls(filters) {
  const search = filters.input("q", {
    type: "search",
    "aria-label": "Search runs",
    placeholder: "Search by order, file, error, event or run id",
  });
  const inNodes = can("executionTree") && filters.checkbox("In nodes too", "in", "nodes");
  return filterForm(
    h("div", { class: "search-line" }, search, inNodes),
    ...periodPicker(filters),
    filters.choice(
      "Status",
      "status",
      STATUSES.map((status) => [status, status]),
    ),
    filters.choice("Workflow", "workflow", workflowOptions),
    filters.choice("Trigger", "trigger", triggerOptions),
    field("Label", labelInput(filters)),
    field("Topic", filters.input("topic", { placeholder: "order.*" })),
    field("At least", filters.input("minDuration", { placeholder: "30s" })),
    field("Error contains", filters.input("error", { placeholder: "timeout" })),
    filters.checkbox("Hide child runs", "roots", "true"),
    filters.chips(WITHOUT_CONTROLS),
  );
}

/**
 * A run must have every label given, so each one that is entered joins the others as a chip.
 * @param {Filters} filters
 */
function labelInput(filters) {
  function onchange() {
    const label = input.value.trim().replace(/\s*=\s*/, "=");
    input.value = "";
    if (label) filters.set({ label: [...filters.all("label"), label] });
  }
  const input = h("input", { name: "label", placeholder: "order=48213", onchange });
  return input;
}
