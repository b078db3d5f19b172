// The shell: signing in, the navigation, and the page that the address names.

import { diffPage } from "./pages/diff.js";
import { errorsPage } from "./pages/errors.js";
import { historyPage } from "./pages/history.js";
import { problemsPage } from "./pages/problems.js";
import { runsPage } from "./pages/runs.js";
import { triggersPage } from "./pages/triggers.js";
import { workflowPage } from "./pages/workflow.js";
import { workflowsPage } from "./pages/workflows.js";
import { runPage } from "./run/run.js";
import {
  ApiError,
  can,
  get,
  hasToken,
  me,
  onTokenRefused,
  setToken,
  signIn,
} from "./shared/api.js";
import { button, fill, h } from "./shared/dom.js";
import { link, notePageAddress } from "./shared/links.js";
import { Live } from "./shared/live.js";
import { hideOwners, offerOwners } from "./shared/owner.js";
import { redraw } from "./shared/redraw.js";
import { scopeText } from "./shared/scope.js";
import { signInDialog, signInPage } from "./shared/sign-in.js";
import { emptyState } from "./shared/states.js";

const SECTIONS = [
  { name: "problems", title: "Problems", needs: "stats", page: problemsPage },
  { name: "runs", title: "Runs", needs: "listExecutions", page: runsPage },
  { name: "errors", title: "Errors", needs: "executionTree", page: errorsPage },
  { name: "triggers", title: "Triggers", needs: "listTriggers", page: triggersPage },
  { name: "history", title: "History", needs: "listTriggerHistory", page: historyPage },
  { name: "workflows", title: "Workflows", needs: "listWorkflows", page: workflowsPage },
];

/** The pages of one item, by section and by what follows the item's id in the address. */
const ITEM_PAGES = new Map(
  Object.entries({ "runs/": runPage, "runs/diff": diffPage, "workflows/": workflowPage }),
);

/** @param {string} id */
const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

let visit = new AbortController();

/** Leaves the page that is open, and opens the one that the address names. */
function route() {
  visit.abort();
  visit = new AbortController();
  notePageAddress();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  const { signal } = visit;
  const place = h("div");
  fill(part("main"), h("h1", { class: "unseen" }, "rp-dag"), place);

  let attempt = new AbortController();
  const load = () => {
    // A page that failed halfway may have started loading its parts.
    attempt.abort();
    attempt = new AbortController();
    return open(AbortSignal.any([signal, attempt.signal]));
  };
  /** @param {Awaited<ReturnType<typeof open>>} content */
  const draw = (content) => {
    // The content is replaced, not redrawn, since a page holds on to its own elements.
    fill(part("main"), content);
    if (!me.subject) part("main").querySelector("input")?.focus();
    return undefined;
  };
  new Live({ place, signal, load, draw }).restart();
}

/** @param {AbortSignal} signal */
async function open(signal) {
  const refusal = me.subject ? null : await whyNotSignedIn();
  if (signal.aborted) return null;
  const { section, id, view, query } = address();
  drawBar();
  document.title = section ? `${section.title} · rp-dag` : "rp-dag";
  const itemPage = id && ITEM_PAGES.get(`${section?.name}/${view}`);
  // The record of who did what names no owners.
  const hasOwners = section && !itemPage && query.get("view") !== "actions";
  if (refusal === null && hasOwners) offerOwners(query, signal);
  else hideOwners();
  if (refusal !== null) return signInPage(refusal, route);
  if (!section) return emptyState("No such page", link("#/", "Go to the start."));
  return (itemPage || section.page)({ id, query, signal });
}

/** Signs in with the token held, if any. It gives null on success, and throws on an outage. */
async function whyNotSignedIn() {
  if (!hasToken() && (await get("healthz")).accessControl) return "";
  try {
    await signIn();
    return null;
  } catch (error) {
    if (!(error instanceof ApiError && [401, 403].includes(error.status))) throw error;
    setToken(null);
    return error.message;
  }
}

const allowedSections = () => SECTIONS.filter(({ needs }) => can(needs));

function address() {
  const [path, ...search] = location.hash.slice(2).split("?");
  const [name, escapedId = "", view = ""] = path.split("/");
  const section = name
    ? SECTIONS.find((known) => known.name === name)
    : (allowedSections()[0] ?? SECTIONS[0]);
  // Unlike decodeURIComponent, this does not throw on a stray "%".
  const id = new URLSearchParams(`id=${escapedId.replaceAll("+", "%2B")}`).get("id") ?? "";
  return { section, id, view, query: new URLSearchParams(search.join("?")) };
}

function drawBar() {
  const { section } = address();
  const tabs = allowedSections().map((known) =>
    h(
      "a",
      { href: `#/${known.name}`, "aria-current": known === section ? "page" : null },
      known.title,
    ),
  );
  redraw(part("nav"), tabs);
  const scope = scopeText();
  const who = [
    h("span", {}, me.subject),
    scope && h("span", { class: "clamped", title: scope }, scope),
    button("Sign out", signOut),
  ];
  redraw(part("who"), me.subject && me.accessControl && who);
}

/**
 * The page is kept, unless it may show something that the new token does not grant.
 * @param {string} why
 */
async function signInAgain(why) {
  const [granted, scope] = [me.methods, JSON.stringify([me.scope, me.narrowerScopes])];
  await signInDialog(why, signOut);
  drawBar();
  const hasSameScope = scope === JSON.stringify([me.scope, me.narrowerScopes]);
  if (me.subject && !(granted.every(can) && hasSameScope)) route();
}

function signOut() {
  setToken(null);
  Object.assign(me, { subject: "", methods: [] });
  drawBar();
  route();
}

if ("rawJSON" in JSON) {
  addEventListener("hashchange", route);
  onTokenRefused(signInAgain);
  route();
} else {
  fill(
    part("main"),
    emptyState("This browser is too old", "It would round large numbers. Update it."),
  );
}
