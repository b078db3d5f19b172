// Asking for a token: on a page of its own, or over a page whose token has stopped working.

import { signIn } from "./api.js";
import { button, field, fill, h, openDialog } from "./dom.js";
import { code } from "./format.js";
import { messageOf } from "./states.js";

/**
 * @param {string} why
 * @param {() => void} signedIn
 * @param {...HTMLElement} otherActions
 */
function tokenForm(why, signedIn, ...otherActions) {
  const token = h("input", {
    type: "password",
    required: true,
    autocomplete: "off",
    pattern: "[\\s!-~]+",
  });
  const problem = h("p", { class: "problem", role: "alert" }, why);
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    signIn(token.value.trim()).then(signedIn, (error) => fill(problem, messageOf(error)));
  };
  return h(
    "form",
    { class: "stack", onsubmit },
    h("p", {}, "Paste a token. To make one: ", code("rp-dag token --role viewer --subject NAME")),
    field("Token", token),
    problem,
    h("div", { class: "actions" }, otherActions, h("button", { class: "primary" }, "Sign in")),
  );
}

/**
 * @param {string} why
 * @param {() => void} signedIn
 */
export const signInPage = (why, signedIn) =>
  h("div", { class: "card sign-in" }, h("h1", {}, "Sign in"), tokenForm(why, signedIn));

/**
 * @param {string} why
 * @param {() => void} signOut
 * @returns {Promise<void>} Settles when the dialog closes, with or without a new token.
 */
export function signInDialog(why, signOut) {
  const dialog = openDialog(
    "Sign in again",
    h(
      "p",
      { class: "quiet" },
      "The page and what you typed are kept, unless the new token grants less.",
    ),
    tokenForm(why, () => dialog.close(), button("Sign out", signOut)),
  );
  // A second Escape would close the form underneath, with what was typed in it.
  dialog.addEventListener("cancel", (event) => event.preventDefault());
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve()));
}
