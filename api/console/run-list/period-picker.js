// Choosing a period: a preset, or from and to.

/** @import {Filters} from "./filters.js" */
import { field, h } from "../shared/dom.js";
import { counted, exactTime, time } from "../shared/format.js";

const PRESETS = [
  { title: "Any time", since: "", until: "" },
  { title: "Last hour", since: "1h", until: "" },
  { title: "Last 24 hours", since: "24h", until: "" },
  { title: "Last 7 days", since: "7d", until: "" },
  { title: "Last 30 days", since: "30d", until: "" },
  { title: "Today", since: "today", until: "" },
  { title: "Yesterday", since: "yesterday", until: "yesterday" },
];
const CUSTOM = "From and to…";

/** @param {Filters} filters */
export function periodPicker(filters) {
  let isTyping = false;
  const from = filters.input("since", { placeholder: "2026-12-25 8:20" });
  const ends = h(
    "div",
    { class: "period-ends" },
    field("From", from),
    field("To", filters.input("until", { placeholder: "now" })),
  );
  // The boxes stay while someone types, even if what they hold so far is a preset.
  ends.addEventListener("focusin", () => {
    isTyping = true;
  });
  const onchange = () => {
    const preset = PRESETS[list.selectedIndex];
    isTyping = !preset;
    if (preset) filters.set({ since: preset.since, until: preset.until });
    else ends.hidden = false;
  };
  const titles = [...PRESETS.map(({ title }) => title), CUSTOM];
  const list = h(
    "select",
    { onchange },
    titles.map((title) => h("option", {}, title)),
  );
  filters.watch(() => {
    const preset = PRESETS.find(
      ({ since, until }) => since === filters.get("since") && until === filters.get("until"),
    );
    list.value = preset && !isTyping ? preset.title : CUSTOM;
    ends.hidden = list.value !== CUSTOM;
  });
  return [field("Period", list), ends];
}

/**
 * The shortest way to type a moment, which the service reads back exactly.
 * @param {number} ms
 * @param {{end?: boolean}} options As the end of a period, a day means its last millisecond.
 */
export function typedTime(ms, { end = false } = {}) {
  const text = exactTime(ms).replace(/:00\.000$/, "");
  const isWholeDay = (end ? exactTime(ms + 1) : exactTime(ms)).endsWith(" 00:00:00.000");
  return isWholeDay ? text.slice(0, 10) : text;
}

/**
 * The ends of a period, as the fields From and To read them back.
 * @param {number} from
 * @param {number} to Its last millisecond.
 */
export const typedPeriod = (from, to) => ({
  since: typedTime(from),
  until: typedTime(to, { end: true }),
});

/** @param {import("../shared/types.js").Completeness} counts */
export function partialNote({ partial, completeSince, setAside, ownerUnknown }) {
  const since = completeSince === null ? [] : [" before ", time(completeSince)];
  const aside = setAside
    ? ` ${counted(setAside, "run")} could not be summarised, and no group counts that.`
    : "";
  const ownerless =
    !!ownerUnknown && ` They leave out ${ownerUnknown.toLocaleString()} whose owner is not known.`;
  return (
    partial &&
    h("p", { class: "warning" }, "Partial: counts are lacking", since, ".", aside, ownerless)
  );
}
