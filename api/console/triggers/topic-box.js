// The box to try a topic. Its answer follows the triggers as they change.

import { get } from "../shared/api.js";
/** @import {Notice, Trigger} from "../shared/types.js" */
import { fullName } from "../shared/changes.js";
import { field, h } from "../shared/dom.js";
import { code } from "../shared/format.js";
import { Live } from "../shared/live.js";

/** @param {AbortSignal} signal */
export function topicBox(signal) {
  const input = h("input", { placeholder: "file.uploaded.inbox", class: "mono", required: true });
  const place = h("div", { role: "status" });
  let topic = "";
  const load = async () => (topic ? get("v1/triggers/match", { topic }) : null);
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
 * @param {{topic: string, fires: Trigger[],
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
  return h(
    "ul",
    { class: "hints" },
    answer.fires.map((trigger) => item("✓", trigger, `runs ${trigger.script}`)),
    !answer.fires.length && h("li", {}, "Nothing fires on ", code(answer.topic), "."),
    answer.misses.map(({ trigger, reasons }) =>
      item("✕", trigger, reasons.map(({ message }) => `${message}.`).join(" ")),
    ),
  );
}
