// Building elements. Text only ever becomes a text node, so nothing a user wrote is parsed.

/** @typedef {Node | string | number | false | null | undefined} Child */

/** @type {WeakMap<EventTarget, Record<string, Function>>} Kept here so that a redraw can swap them. */
const listeners = new WeakMap();

/** @param {Event} event */
const dispatch = (event) => listeners.get(event.currentTarget ?? window)?.[event.type]?.(event);

/**
 * @param {Element} element
 * @param {Record<string, Function>} byType
 */
function listen(element, byType) {
  listeners.set(element, byType);
  for (const type of Object.keys(byType)) element.addEventListener(type, dispatch);
}

/**
 * @param {Element} element
 * @param {Element} from
 */
export const takeListeners = (element, from) => listen(element, listeners.get(from) ?? {});

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Record<string, unknown>} attributes Functions are listeners, named like onclick.
 * @param {...(Child | Child[])} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      listen(element, { ...listeners.get(element), [name.slice(2)]: value });
    } else if (name.startsWith("aria-") ? value != null : value != null && value !== false) {
      element.setAttribute(name, String(value));
    }
  }
  return fill(element, ...children);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {...(Child | Child[])} children
 */
export function fill(element, ...children) {
  const present = children.flat().filter((child) => child || child === 0);
  element.replaceChildren(...present.map((child) => (child instanceof Node ? child : `${child}`)));
  return element;
}

/**
 * @param {Child} label
 * @param {(event: MouseEvent) => unknown} onclick
 * @param {Record<string, unknown>} attributes
 */
export function button(label, onclick, attributes = {}) {
  return h("button", { type: "button", onclick, ...attributes }, label);
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export function field(label, control) {
  return h("label", { class: "field" }, h("span", {}, label), control);
}

/**
 * @param {string} name
 * @param {[string, string][]} options Values with their labels.
 */
export function select(name, options) {
  const items = options.map(([value, text]) => h("option", { value }, text));
  return h("select", { name }, items);
}

/**
 * @param {string} label
 * @param {string[]} headers
 * @param {{key?: string, cells: (Child | Child[])[]}[]} rows
 */
export function table(label, headers, rows) {
  const head = headers.map((header) => h("th", { scope: "col" }, header));
  const body = rows.map(({ key, cells }) => {
    const named = cells.map((cell, column) => h("td", { "data-label": headers[column] }, cell));
    return h("tr", { "data-key": key }, named);
  });
  const frame = { class: "card scrolls", tabindex: 0, role: "region", "aria-label": label };
  return h("div", frame, h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body)));
}

/**
 * Short facts in a line, without the empty ones.
 * @param {(Child | Child[])[]} facts
 * @param {string} [label]
 */
export function factLine(facts, label) {
  const items = facts.map((fact) => fact && h("li", {}, fact));
  return h("ul", { class: "summary", "aria-label": label }, items);
}

/**
 * Names beside their values, without the empty ones.
 * @param {[name: Child, value: Child | Child[]][]} facts
 */
export function factList(facts) {
  const items = facts.flatMap(([name, value]) =>
    value ? [h("dt", {}, name), h("dd", {}, value)] : [],
  );
  return h("dl", { class: "facts" }, items);
}

/**
 * Swallows the second click of a double click, which may land on what the first one brought up.
 * @template {HTMLElement} E
 * @param {E} element
 */
export function ignoreDoubleClicks(element) {
  let sawFirstClick = false;
  /** @param {MouseEvent} event */
  const swallow = (event) => {
    sawFirstClick ||= event.detail === 1;
    const selectsText =
      sawFirstClick && !(/** @type {Element} */ (event.target).closest("button, a"));
    if (event.detail < 2 || selectsText) return;
    event.preventDefault();
    event.stopPropagation();
  };
  element.addEventListener("mousedown", swallow, { capture: true });
  element.addEventListener("click", swallow, { capture: true });
  return element;
}

/**
 * A modal dialog that removes itself when closed.
 * @param {string} title
 * @param {...(Child | Child[])} content
 */
export function openDialog(title, ...content) {
  const dialog = h("dialog", { "aria-label": title }, h("h2", {}, title), ...content);
  dialog.addEventListener("input", () => guardFromEscape(dialog), { once: true });
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return ignoreDoubleClicks(dialog);
}

/**
 * Stops Escape from discarding what was typed. It refuses the key and not the "cancel" event,
 * which a browser lets a page refuse only once in a row.
 * @param {HTMLDialogElement} dialog
 */
function guardFromEscape(dialog) {
  const why = "Escape keeps what you entered. To discard it, close this with its button.";
  const note = h("p", { class: "notice escape-note", role: "status" }, why);
  /** @param {KeyboardEvent} event */
  const pressed = (event) => {
    const topmost = [...document.querySelectorAll("dialog[open]")].at(-1);
    if (event.key !== "Escape" || topmost !== dialog) return;
    event.preventDefault();
    dialog.firstElementChild?.after(note);
  };
  addEventListener("keydown", pressed);
  dialog.addEventListener("close", () => removeEventListener("keydown", pressed));
}

/** Closes the dialog that it is in. */
export function closeButton(label = "Cancel") {
  const control = button(label, () => control.closest("dialog")?.close());
  return control;
}

/**
 * A dialog that only tells something.
 * @param {string} title
 * @param {...Child} content
 */
export const tell = (title, ...content) =>
  openDialog(title, content, h("div", { class: "actions" }, closeButton("Close")));
