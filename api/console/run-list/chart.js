// Ended runs by the local hour or day, as bars that can be read and chosen.

/** @import {Filters} from "./filters.js" */
import { h } from "../shared/dom.js";
import { listedNote, SYMBOLS } from "../shared/format.js";
import { partialNote, typedPeriod } from "./period-picker.js";

/**
 * @typedef {{done: number, failed: number, cancelled: number, kept: number}} Counts
 * @typedef {{items: (Counts & {at: number})[], step: "hour" | "day", timezone: string,
 *   partial: boolean, completeSince: number | null}} Activity
 * @typedef {Counts & {from: number, to: number, at: number, length: number}} Bar
 *   `to` is its last millisecond. `at` and `length` are of the whole hour or days.
 */

const HOUR_MS = 3_600_000;
const MOST_BARS = 62;
const MOST_TICKS = 5;
const OUTCOMES = /** @type {const} */ (["done", "failed", "cancelled"]);
const COUNTS = /** @type {const} */ ([...OUTCOMES, "kept"]);
const TICKS = {
  day: new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" }),
  hour: new Intl.DateTimeFormat(undefined, { timeStyle: "short", hourCycle: "h23" }),
};

/** @type {(from: number, to: number) => string} */
const periodText = (from, to) => [...new Set(Object.values(typedPeriod(from, to)))].join(" to ");

/** @param {Counts} counts */
const total = (counts) => counts.done + counts.failed + counts.cancelled;

/** @param {Counts[]} items */
function sum(items) {
  const counts = { done: 0, failed: 0, cancelled: 0, kept: 0 };
  for (const item of items) for (const name of COUNTS) counts[name] += item[name];
  return counts;
}

/**
 * Every hour or day of the period, also those without runs. In a long one, a bar holds several days.
 * The first and last bars end where the period does, as their counts do.
 * @param {Activity} activity
 * @param {{since: number | null, until: number | null}} period
 * @returns {Bar[]}
 */
export function barsOf({ items, step }, { since, until }) {
  const latest = Math.max(Date.now(), items.at(-1)?.at ?? 0);
  const end = Math.max(since ?? 0, Math.min(until ?? latest, latest));
  const start = since ?? Math.min(items[0]?.at ?? end, end);
  const first = new Date(start);
  const firstHour = start - ((start - first.getTimezoneOffset() * 60_000) % HOUR_MS);
  const days = Math.ceil((end - start + 1) / (24 * HOUR_MS) / MOST_BARS);
  const startOf = (/** @type {number} */ index) =>
    step === "hour"
      ? firstHour + index * HOUR_MS
      : new Date(first.getFullYear(), first.getMonth(), first.getDate() + index * days).getTime();
  const bars = [];
  for (let index = 0; startOf(index) <= end; index++) {
    const [from, to] = [startOf(index), startOf(index + 1) - 1];
    const counts = sum(items.filter(({ at }) => at >= from && at <= to));
    const ends = { from: Math.max(from, since ?? from), to: Math.min(to, until ?? to) };
    bars.push({ ...counts, ...ends, at: from, length: to - from + 1 });
  }
  return bars;
}

/**
 * @param {Activity} activity
 * @param {Bar[]} bars
 * @param {Filters} filters
 */
export function chart(activity, bars, filters) {
  const { step, timezone } = activity;
  const tallest = Math.max(...bars.map(total));
  const last = bars[bars.length - 1];
  const days = Math.round(last.length / (24 * HOUR_MS));
  const unit = days > 1 ? `${days} days` : step;
  const focused = document.activeElement?.getAttribute("data-key");
  const tabStop = bars.find(({ at }) => `${at}` === focused) ?? last;

  /** @param {Bar} bar */
  function column(bar) {
    const { from, to } = bar;
    const when = periodText(from, to);
    const counts = OUTCOMES.map((outcome) => `${bar[outcome].toLocaleString()} ${outcome}`);
    const kept = bar.kept < total(bar) ? `${bar.kept.toLocaleString()} in the list` : "";
    const reading = `${when}: ${counts.join(", ")}${kept && `; ${kept}`}`;
    const pieces = OUTCOMES.filter((outcome) => bar[outcome]).map((outcome) => {
      const piece = h("span", { class: `fill ${outcome}` });
      piece.style.height = `max(2px, ${(bar[outcome] / tallest) * 100}%)`;
      return piece;
    });
    const onclick = () => filters.set(typedPeriod(from, to), { undoable: true });
    return h(
      "button",
      {
        type: "button",
        "data-key": bar.at,
        tabindex: bar === tabStop ? 0 : -1,
        onclick,
        onpointermove: takeFocus,
      },
      pieces,
      h("span", { class: "reading" }, reading),
    );
  }

  const all = sum(bars);
  const fewer = listedNote(all.kept, total(all));
  const title = `Runs per ${unit}`;
  const group = { class: "bars", role: "toolbar", "aria-label": title, onkeydown: moveFocus };
  return h(
    "section",
    { class: "card padded chart" },
    h("div", { class: "spread" }, h("h2", {}, title), legend(all)),
    h("div", group, bars.map(column)),
    axis(bars, step),
    h(
      "div",
      { class: "spread chart-caption" },
      h("span", {}, periodText(bars[0].from, last.to)),
      h("span", {}, `Ended runs, children too · up to ${tallest.toLocaleString()} · ${timezone}`),
    ),
    fewer && h("p", { class: "quiet" }, fewer),
    partialNote(activity),
  );
}

/**
 * Names a few of the bars. Among hours, the first of each day is named after the day.
 * @param {Bar[]} bars
 * @param {Activity["step"]} step
 */
function axis(bars, step) {
  const least = bars.length / MOST_TICKS;
  const apart = step === "day" ? Math.ceil(least) : ([1, 2, 3, 6].find((n) => n >= least) ?? 12);
  const ticks = bars.map(({ at }, index) => {
    const hour = new Date(at).getHours();
    const isNamed = (step === "day" ? index : hour) % apart === 0;
    return h("span", {}, isNamed && TICKS[step === "hour" && hour ? "hour" : "day"].format(at));
  });
  return h("div", { class: "ticks", "aria-hidden": true }, ticks);
}

/** @param {Counts} counts */
function legend(counts) {
  const entries = OUTCOMES.map((outcome) =>
    h(
      "span",
      {},
      h("span", { class: `fill ${outcome}` }),
      `${SYMBOLS[outcome]} ${counts[outcome].toLocaleString()} ${outcome}`,
    ),
  );
  return h("div", { class: "legend" }, entries);
}

/** @param {KeyboardEvent & {target: HTMLElement, currentTarget: HTMLElement}} event */
function moveFocus(event) {
  const { target, currentTarget } = event;
  const next = {
    ArrowLeft: target.previousElementSibling,
    ArrowRight: target.nextElementSibling,
    Home: currentTarget.firstElementChild,
    End: currentTarget.lastElementChild,
  }[event.key];
  if (!(next instanceof HTMLElement) || event.altKey || event.metaKey) return;
  event.preventDefault();
  target.tabIndex = -1;
  next.tabIndex = 0;
  next.focus();
}

/**
 * The focused bar is the one that is read, so the pointer takes over from the keyboard.
 * @param {PointerEvent & {currentTarget: HTMLElement}} event
 */
function takeFocus({ currentTarget }) {
  if (currentTarget.parentElement?.matches(":focus-within")) currentTarget.focus();
}
