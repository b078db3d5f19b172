// The toolbar and the keys of the run view.

/** @import {TreeView} from "./tree-view.js" */
import { button, factList, h, tell } from "../shared/dom.js";

const HELP = [
  ["↑ ↓ or j k", "Previous or next node"],
  ["← →", "Fold or unfold; ← on a leaf goes to its parent"],
  ["Home End", "First or last node"],
  ["c e", "Fold or unfold everything"],
  ["f", "Failures only"],
  ["p", "Highlight the critical path"],
  ["/", "Find a node"],
  ["w", "Go to the failing or current node"],
  ["+ - 0", "Zoom in, out, or to the whole run; also Ctrl and the wheel"],
  ["[ ]", "Move along the time axis"],
];

/**
 * @param {TreeView} view
 * @param {() => void} goToCause
 * @param {HTMLInputElement} path The checkbox that highlights the critical path.
 * @param {AbortSignal} signal
 */
export function treeControls(view, goToCause, path, signal) {
  const { source, axis } = view;
  const search = h("input", {
    type: "search",
    placeholder: "Find a node  /",
    "aria-label": "Find a node",
    value: source.find,
  });
  const failures = h("input", { type: "checkbox", checked: source.failures });

  const filter = () => view.filter(search.value.trim(), failures.checked);
  view.onUnfilter = () => {
    [search.value, failures.checked] = ["", false];
  };

  /** @param {() => void} change */
  const onAxis = (change) => () => {
    change();
    view.render();
  };
  /** @param {number} factor */
  const zoom = (factor) => () => view.zoom(factor);
  /** @param {number} rows */
  const move = (rows) => () => view.move(rows);

  /** @type {Record<string, () => unknown>} */
  const keys = {
    ArrowDown: move(1),
    j: move(1),
    ArrowUp: move(-1),
    k: move(-1),
    PageDown: () => move(view.visibleRows - 2)(),
    PageUp: () => move(2 - view.visibleRows)(),
    Home: () => view.selectAt(0),
    End: () => view.selectAt(view.total - 1),
    ArrowLeft: () => view.foldOrClimb(),
    ArrowRight: () => view.cursor && view.setOpen(view.cursor, true),
    c: () => view.foldAll(true),
    e: () => view.foldAll(false),
    f: () => failures.click(),
    p: () => path.click(),
    w: goToCause,
    "/": () => search.focus(),
    "+": zoom(2),
    "=": zoom(2),
    "-": zoom(0.5),
    0: zoom(0),
    "[": onAxis(() => axis.pan(-0.25)),
    "]": onAxis(() => axis.pan(0.25)),
    "?": () => tell("Keys", factList(HELP.map(([key, what]) => [h("kbd", {}, key), what]))),
  };

  /** @param {KeyboardEvent} event */
  function pressed(event) {
    const target = /** @type {HTMLElement} */ (event.target);
    if (target === search)
      return ["Enter", "ArrowDown"].includes(event.key) && view.element.focus();
    if (
      event.ctrlKey ||
      event.metaKey ||
      event.altKey ||
      target.closest("dialog, .inspector, input:not([type=checkbox]), textarea")
    )
      return;
    if (!Object.hasOwn(keys, event.key)) return;
    event.preventDefault();
    keys[event.key]();
  }

  /** @param {WheelEvent} event */
  function wheeled(event) {
    const { left, width } = axis.element.getBoundingClientRect();
    if (event.ctrlKey) axis.zoom(1.005 ** -event.deltaY, (event.clientX - left) / width);
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) axis.pan(event.deltaX / width);
    else return;
    event.preventDefault();
    view.render();
  }

  let typing = 0;
  search.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(filter, 200);
  });
  failures.addEventListener("change", filter);
  addEventListener("keydown", pressed, { signal });
  view.element.addEventListener("wheel", wheeled, { passive: false });

  /** @type {(label: string, key: string, name?: string) => HTMLElement} */
  const control = (label, key, name = label) =>
    button(label, keys[key], { title: `${name} (${key})`, "aria-label": name });
  return h(
    "div",
    { class: "toolbar" },
    search,
    h("label", { class: "check" }, failures, "Failures only"),
    h("label", { class: "check" }, path, "Critical path"),
    h("span", { class: "group" }, control("Fold all", "c"), control("Unfold all", "e")),
    h(
      "span",
      { class: "group" },
      control("−", "-", "Zoom out"),
      control("Fit", "0"),
      control("+", "+", "Zoom in"),
    ),
    control("Keys", "?"),
  );
}
