// The one way to ask before a change, and to show what came of it.

/** @import {Child} from "./dom.js" */
import { button, closeButton, field, h, openDialog } from "./dom.js";
import { isOutage, messageOf, showFailure } from "./states.js";

/** A form in a dialog, which makes one request at a time. */
export class FormDialog {
  #fields;
  #alert = h("div", { role: "alert", tabindex: -1 });

  /**
   * @param {string} title
   * @param {Child[]} fields
   * @param {Child[]} actions
   * @param {() => unknown} submit
   */
  constructor(title, fields, actions, submit) {
    const buttons = h("div", { class: "actions" }, actions);
    this.#fields = h("fieldset", { class: "stack" }, fields, this.#alert, buttons);
    /** @param {Event} event */
    const onsubmit = (event) => {
      event.preventDefault();
      submit();
    };
    const form = h("form", { class: "dialog-form", onsubmit }, this.#fields);
    this.element = openDialog(title, form);
  }

  /**
   * The form is locked meanwhile, so that it is sent once and still shows what was sent.
   * @template T
   * @param {() => Promise<T>} request
   */
  async whileLocked(request) {
    this.#alert.replaceChildren();
    this.#fields.disabled = true;
    try {
      return await request();
    } finally {
      this.#fields.disabled = false;
    }
  }

  /**
   * The message takes the focus, so that a second Enter does not answer what has not been read.
   * @param {HTMLElement} message
   */
  tell(message) {
    // Escape can close the dialog while its request is under way.
    if (!this.element.isConnected) {
      document.body.append(this.element);
      this.element.showModal();
    }
    this.#alert.replaceChildren(message);
    this.#alert.focus();
  }

  /** @param {unknown} error */
  tellFailure(error) {
    const advice = isOutage(error) && ". It may have gone through. It is safe to try again.";
    this.tell(h("p", { class: "problem" }, messageOf(error), advice));
  }
}

export const reasonInput = () =>
  h("input", { name: "reason", placeholder: "Optional, and kept on record", autocomplete: "off" });

/**
 * Asks for a reason, and then acts.
 * @param {string} title
 * @param {Child[]} content
 * @param {{verb: string, act: (reason: string) => Promise<unknown>, isFinal?: boolean}} action
 *   One that is final takes its button: Enter in the field does not do it.
 */
export function askToAct(title, content, { verb, act, isFinal }) {
  const reason = reasonInput();
  const submit = () =>
    dialog
      .whileLocked(() => act(reason.value.trim()))
      .then(
        () => dialog.element.close(),
        (error) => dialog.tellFailure(error),
      );
  const confirm = isFinal
    ? button(verb, submit, { class: "danger" })
    : h("button", { class: "primary" }, verb);
  /** @type {FormDialog} */
  const dialog = new FormDialog(
    title,
    [...content, field("Reason", reason)],
    [closeButton(), confirm],
    () => isFinal || submit(),
  );
}

/**
 * Asks about a dry run, unless the page was left or the button pressed twice meanwhile.
 * @template T
 * @param {Promise<T>} dryRun
 * @param {(plan: T) => unknown} ask
 */
export function afterDryRun(dryRun, ask) {
  const [page] = location.hash.split("?");
  const isWanted = () =>
    location.hash.split("?")[0] === page && !document.querySelector("dialog[open]");
  dryRun.then((plan) => isWanted() && ask(plan), showFailure);
}
