// The form that creates or edits a trigger.

/** @import {Trigger, Workflow} from "../shared/types.js" */
/** @import {Fields} from "../triggers/merge.js" */
/** @import {Conflict, Saved} from "../triggers/saving.js" */
import { ApiError, can } from "../shared/api.js";
import { button, closeButton, field, h, select } from "../shared/dom.js";
import { FormDialog, reasonInput } from "../shared/form-dialog.js";
import { asText, code } from "../shared/format.js";
import { isObject, jsonText, parseJson } from "../shared/json.js";
import { chosenOwner, knownOwners } from "../shared/owner.js";
import { redraw } from "../shared/redraw.js";
import { conflictNotice, deleteTrigger } from "../triggers/confirm.js";
import { changedFields, merge, sameFields } from "../triggers/merge.js";
import { TriggerWriter } from "../triggers/saving.js";

const LABELS = {
  name: "Name",
  topic: "Topic",
  script: "Workflow",
  params: "Parameters (JSON)",
  owner: "Owner",
  "expect.every": "Starts at least every",
  "expect.schedule": "Or on the cron schedule",
  "expect.timezone": "In the time zone",
  "expect.grace": "May start late by",
  "expect.within": "Ends within",
  reason: "Reason",
};
const EXPECTED = /** @type {const} */ (["every", "schedule", "timezone", "grace", "within"]);
const NOTHING_DIFFERS =
  "Nothing was saved, because the trigger already has these values. " +
  "A reason is kept only with a change.";

/**
 * @param {Trigger | null} trigger
 * @param {Workflow[]} workflows
 * @param {(saved: Saved) => unknown} onSaved
 */
export function openTriggerForm(trigger, workflows, onSaved) {
  const writer = new TriggerWriter(trigger);
  const fields = new TriggerFields(workflows);
  const owner = knownOwners().find((known) => known === chosenOwner());
  fields.show(
    trigger ?? { name: "", topic: "", script: workflows[0]?.script, enabled: true, owner },
  );

  /** @param {Saved} saved */
  function finish(saved) {
    dialog.element.close();
    onSaved(saved);
  }

  async function submit() {
    fields.clearProblems();
    try {
      const wanted = fields.read();
      const { saved, conflict } = await dialog.whileLocked(() =>
        writer.save(wanted, fields.reason),
      );
      if (saved) finish(saved);
      else if (conflict) showMerged(conflict, wanted);
      else dialog.tell(h("p", { class: "notice" }, NOTHING_DIFFERS));
    } catch (error) {
      if (!(dialog.element.open && fields.complain(error))) dialog.tellFailure(error);
    }
  }

  /**
   * @param {Conflict} conflict
   * @param {Fields} wanted
   */
  function showMerged(conflict, wanted) {
    const { merged, clashes } = merge(conflict.before, wanted, conflict.current);
    fields.show(merged);
    save.textContent = "Save my changes on top";
    const state = sameFields(merged, conflict.current)
      ? "The trigger already has everything in the form, so there is nothing left to save."
      : "The form now has their changes and yours, and is exactly what will be saved.";
    const clash = `You also changed ${clashes.join(", ")}. There, saving replaces theirs.`;
    dialog.tell(conflictNotice(conflict, state, clashes.length > 0 && h("strong", {}, clash)));
  }

  const save = h("button", { class: "primary" }, trigger ? "Save" : "Create");
  const askToDelete = () => writer.base && deleteTrigger(writer.base, fields.reason, finish);
  const actions = [
    trigger && can("deleteTrigger") && button("Delete", askToDelete, { class: "danger" }),
    closeButton(),
    can(trigger ? "updateTrigger" : "createTrigger") && save,
  ];
  const title = trigger ? "Edit trigger" : "New trigger";
  const dialog = new FormDialog(title, fields.elements, actions, submit);
}

/** The form's controls, and the values in them. */
class TriggerFields {
  #workflows;
  #controls;
  #enabled = h("input", { type: "checkbox" });
  #hints = h("div", { class: "quiet" });
  #newOwner = h("div", { class: "warning", role: "status" });
  /** @type {Map<string, {control: HTMLElement, problem: HTMLElement}>} */
  #byName = new Map();
  /** @type {Fields} */
  #given = {};
  /** @type {Fields} What the controls made of it: an input drops line breaks, for one. */
  #untouched = {};

  /** @param {Workflow[]} workflows */
  constructor(workflows) {
    /** @type {[string, string][]} */
    const scripts = workflows.map(({ script, name }) => [script, `${name} (${script})`]);
    this.#workflows = workflows;
    this.#controls = {
      name: h("input", { name: "name" }),
      topic: h("input", { name: "topic", placeholder: "file.uploaded.>", class: "mono" }),
      script: scripts.length ? select("script", scripts) : h("input", { name: "script" }),
      params: h("textarea", { name: "params", rows: 5, class: "mono", spellcheck: "false" }),
      "expect.every": h("input", { name: "every", placeholder: "Optional, as in 1d" }),
      "expect.schedule": h("input", { name: "schedule", placeholder: "As in 0 2 * * 1-5" }),
      "expect.timezone": h("input", { name: "timezone", placeholder: "UTC, or Europe/Berlin" }),
      "expect.grace": h("input", { name: "grace", placeholder: "Optional, as in 10m" }),
      "expect.within": h("input", { name: "within", placeholder: "Optional, as in 15m" }),
      owner: h("input", {
        name: "owner",
        placeholder: "Nobody",
        list: "owners",
        autocomplete: "off",
      }),
      reason: reasonInput(),
    };
    this.#controls.script.addEventListener("change", () => this.#describeWorkflow());
    this.#controls.owner.addEventListener("input", () => this.#describeOwner());
    const rows = Object.entries(this.#controls).map(([name, control]) => {
      const problem = h("div", { id: `problem-${name}`, class: "problem" });
      control.setAttribute("aria-describedby", problem.id);
      this.#byName.set(name, { control, problem });
      const label = LABELS[/** @type {keyof LABELS} */ (name)];
      return h("div", {}, field(label, control), problem, name === "script" && this.#hints);
    });
    const [name, topic, script, params, every, schedule, zone, grace, within, owner, reason] = rows;
    const owners = knownOwners().map((value) => h("option", { value }));
    owner.append(h("datalist", { id: "owners" }, owners), this.#newOwner);
    this.elements = [
      name,
      topic,
      script,
      params,
      h("div", { class: "side-by-side" }, every, schedule, zone),
      h("div", { class: "side-by-side" }, grace, within, owner),
      reason,
      h("label", { class: "check" }, this.#enabled, "Enabled"),
    ];
  }

  get reason() {
    return this.#controls.reason.value.trim();
  }

  /** @param {Fields} values */
  show(values) {
    const { name, topic, script, params } = this.#controls;
    const isListed = (/** @type {HTMLOptionElement} */ option) => option.value === values.script;
    if (script instanceof HTMLSelectElement && ![...script.options].some(isListed))
      script.append(h("option", { value: values.script }, values.script));
    name.value = values.name ?? "";
    topic.value = values.topic ?? "";
    script.value = values.script ?? "";
    params.value = values.params ? jsonText(values.params, 2) : "";
    this.#controls.owner.value = values.owner ?? "";
    for (const key of EXPECTED) this.#controls[`expect.${key}`].value = values.expect?.[key] ?? "";
    this.#enabled.checked = Boolean(values.enabled);
    this.#untouched = this.#typed();
    this.#given = { ...this.#untouched, name: values.name, script: values.script ?? "" };
    this.#describeWorkflow();
  }

  /** @returns {Fields} */
  read() {
    return { ...this.#given, ...changedFields(this.#untouched, this.#typed()) };
  }

  /**
   * Shows a refusal beside the field that it names, and says whether there is one.
   * @param {unknown} error
   */
  complain(error) {
    const named = error instanceof ApiError && this.#byName.get(error.problem.field ?? "");
    if (!named) return false;
    named.problem.textContent = error.message;
    named.control.setAttribute("aria-invalid", "true");
    named.control.focus();
    return true;
  }

  clearProblems() {
    for (const { control, problem } of this.#byName.values()) {
      control.removeAttribute("aria-invalid");
      problem.textContent = "";
    }
  }

  /** @returns {Fields} */
  #typed() {
    const { name, topic, script, params } = this.#controls;
    const typed = EXPECTED.map((key) => [key, this.#controls[`expect.${key}`].value.trim()]);
    const expected = typed.filter(([, value]) => value);
    return {
      name: name.value,
      topic: topic.value.trim(),
      script: script.value,
      params: readParams(params.value.trim() || "null"),
      enabled: this.#enabled.checked,
      owner: this.#controls.owner.value.trim() || null,
      expect: expected.length ? Object.fromEntries(expected) : null,
    };
  }

  #describeOwner() {
    const [typed, owners] = [this.#controls.owner.value.trim(), knownOwners()];
    const isNew = typed && owners.length > 0 && !owners.includes(typed);
    redraw(this.#newOwner, isNew && "No trigger has this owner yet.");
  }

  #describeWorkflow() {
    const chosen = this.#workflows.find(({ script }) => script === this.#controls.script.value);
    redraw(this.#hints, parameterHints(chosen));
  }
}

/** @param {string} text */
function readParams(text) {
  try {
    const params = parseJson(text);
    if (params !== null && !isObject(params)) throw new Error("Parameters must be a JSON object");
    // Parsing keeps only the last value of a repeated key.
    if (keyCount(text) > keyCount(jsonText(params))) throw new Error("A key is repeated");
    return params;
  } catch (error) {
    throw new ApiError(400, { field: "params", detail: /** @type {Error} */ (error).message });
  }
}

/** @param {string} json */
const keyCount = (json) => json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"/g, "").split(":").length - 1;

/** @param {Workflow | undefined} workflow */
export function parameterHints(workflow) {
  const { properties, required } = workflow?.parameters ?? {};
  const items = Object.entries(properties ?? {}).map(([name, schema]) => {
    const traits = [
      asText(schema?.type),
      Array.isArray(required) && required.includes(name) && "required",
    ];
    const kind = traits.filter(Boolean).join(", ");
    return h("li", {}, code(name), kind && ` (${kind})`, ` ${asText(schema?.description)}`);
  });
  return items.length > 0 && h("ul", { class: "hints" }, items);
}
