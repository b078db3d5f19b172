// The box to try a topic. Its answer follows the triggers as they change.

import { get } from "../shared/api.js";
/** @import {Notice, Trigger} from "../shared/types.js" */
import { fullName } from "../shared/changes.js";
import { field, h } from "../shared/dom.js";
import { code } from "../shared/format.js";
import { Live } from "../shared/live.js";
import { chosenOwner } from "../shared/owner.js";
import { healthDoubt, problemNote, problemsOf, readHealth } from "./health.js";

/** @param {AbortSignal} signal */
export function topicBox(signal) {
  const input = h("input", { placeholder: "file.uploaded.inbox", class: "mono", required: true });
  const place = h("div", { role: "status" });
  let topic = "";
  const load = async () => {
    if (!topic) return null;
    const [match, health] = await Promise.all([get("v1/triggers/match", { topic }), readHealth()]);
    return { ...match, health };
  };
  const live = new Live({ place, signal, every: 5000, load, draw: explanation });

  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    topic = input.value.trim();
    live.restart();
  };
  const section = h(
    "section",
    { class: "card padded stack topic-box" },
    h("h2", {}, "What does a topic run?"),
    chosenOwner() && h("p", { class: "quiet" }, "The answer covers every owner’s triggers."),
    h(
      "form",
      { class: "filters", onsubmit },
      field("Published topic", input),
      h("button", {}, "Try it"),
    ),
    place,
  );
  return { section, refresh: () => live.refresh() };
}

/**
 * @param {{topic: string, fires: Trigger[], health: import("./health.js").Health,
 *   misses: {trigger: Trigger, reasons: Notice[]}[]} | null} answer
 */
function explanation(answer) {
  if (!answer) return null;
  /** @type {(mark: string, trigger: Trigger, text: string) => HTMLElement} */
  const item = (mark, { id, topic, ...trigger }, text) =>
    h(
      "li",
      { "data-key": id },
      `${mark} `,
      h("strong", {}, fullName(trigger)),
      " ",
      code(topic),
      ` ${text}`,
    );
  /** @param {Trigger} trigger */
  const firing = (trigger) => {
    const problems = problemsOf(answer.health, trigger.id);
    if (!problems.length) return item("✓", trigger, `runs ${trigger.script}`);
    const line = item("⚠", trigger, `should run ${trigger.script}, but needs attention:`);
    line.append(...problems.map(problemNote));
    return line;
  };
  const list = h(
    "ul",
    { class: "hints" },
    answer.fires.map(firing),
    !answer.fires.length && h("li", {}, "Nothing fires on ", code(answer.topic), "."),
    answer.misses.map(({ trigger, reasons }) =>
      item("✕", trigger, reasons.map(({ message }) => `${message}.`).join(" ")),
    ),
  );
  return [list, answer.fires.length > 0 && healthDoubt(answer.health)];
}
