// The one owner whose work the console shows. The browser remembers it, and an address carries it.

/** @import {Trigger} from "./types.js" */
import { can, get } from "./api.js";
import { button, h } from "./dom.js";
import { remember } from "./links.js";
import { Live } from "./live.js";
import { redraw } from "./redraw.js";

const STORED = "rp-dag owner";

/** It is read once, so that a choice in another tab does not change this one's pages. */
let chosen = localStorage.getItem(STORED) ?? "";
/** @type {string[] | null} It is null until the triggers have been read. */
let known = null;
/** @type {Live<{items: Trigger[]}> | undefined} */
let live;

/** It is empty if everyone's work is shown. */
export const chosenOwner = () => chosen;

/** @param {{owner?: string | null}} trigger */
export const isOfChosenOwner = ({ owner }) => !chosen || owner === chosen;

export const knownOwners = () => known ?? [];

export const refreshOwners = () => live?.refresh();

const picker = /** @type {HTMLElement} */ (document.getElementById("owner-picker"));
const notice = /** @type {HTMLElement} */ (document.getElementById("owner-notice"));

/**
 * Takes the owner that the address names, or else puts the remembered one in the address.
 * @param {URLSearchParams} query The page's, which gets the owner too.
 * @param {AbortSignal} signal
 */
export function offerOwners(query, signal) {
  const named = query.get("owner");
  if (named !== null) {
    chosen = named.trim();
    localStorage.setItem(STORED, chosen);
  }
  if (chosen) query.set("owner", chosen);
  if (chosen && named === null) remember(addressWith(query), signal);
  drawChoice();
  if (!can("listTriggers")) return;
  live = new Live({
    place: h("div"),
    signal,
    every: 30_000,
    load: () => get("v1/triggers"),
    draw: (/** @type {{items: Trigger[]}} */ { items }) => {
      known = [...new Set(items.flatMap(({ owner }) => owner ?? []))].sort();
      // A link may spell the owner in another case, which only some routes forgive.
      const alike = known.find((owner) => owner.toLowerCase() === chosen.toLowerCase());
      if (alike && !known.includes(chosen)) choose(alike);
      else drawChoice();
      return undefined;
    },
  });
  live.restart();
}

/** For a page that the choice does not filter. */
export function hideOwners() {
  redraw(picker);
  redraw(notice);
}

/** @param {URLSearchParams} query */
const addressWith = (query) => `#/${location.hash.slice(2).split("?")[0]}?${query}`;

/** @param {string} owner */
function choose(owner) {
  const query = new URLSearchParams(location.hash.split("?").slice(1).join("?"));
  query.set("owner", owner);
  query.delete("cursor");
  location.replace(addressWith(query));
}

function drawChoice() {
  const owners = [...new Set([...knownOwners(), chosen])].filter(Boolean);
  if (!owners.length) return hideOwners();
  const options = ["", ...owners].map((owner) =>
    h("option", { value: owner, "data-key": owner }, owner || "Everyone"),
  );
  const onchange = (/** @type {Event} */ { currentTarget }) =>
    choose(/** @type {HTMLSelectElement} */ (currentTarget).value);
  const list = h("select", { id: "owner", class: chosen ? "is-chosen" : null, onchange }, options);
  redraw(picker, h("label", { for: "owner" }, "Owner"), list);
  /** @type {HTMLSelectElement} */ (picker.lastChild).value = chosen;
  redraw(notice, chosen && explanation());
}

/** A mistyped owner gives empty pages, which must not read as good news. */
function explanation() {
  const name = h("strong", {}, chosen);
  const isUnknown = known !== null && !known.includes(chosen);
  const text = isUnknown
    ? ["The owner ", name, " is unknown: no trigger has it. "]
    : ["This page shows only what belongs to ", name, ". "];
  const showAll = button("Show everyone’s", () => choose(""), { class: "plain" });
  return h("p", { class: isUnknown ? "is-unknown" : null }, text, showAll);
}
