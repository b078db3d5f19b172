// After an erasure: the runs that the erased trees caused, which may hold the same text.

/** @import {Erasure} from "./types.js" */
import { h } from "./dom.js";
import { code } from "./format.js";
import { link, runUrl } from "./links.js";

/** @param {Erasure[]} trees */
export function causedRuns(trees) {
  const gone = new Set(trees.flatMap(({ id, rootId }) => [id, rootId]));
  const ids = [...new Set(trees.flatMap(({ caused }) => caused))].filter((id) => !gone.has(id));
  const unlisted = trees.reduce((sum, tree) => sum + tree.causedRuns - tree.caused.length, 0);
  if (!ids.length && !unlisted) return null;
  return h(
    "div",
    { class: "notice" },
    h("p", {}, "These runs were caused by it and stay. Their params may hold the same text."),
    h(
      "ul",
      { class: "preview" },
      ids.map((id) => h("li", {}, link(runUrl(id), code(id)))),
      unlisted > 0 && h("li", {}, `And up to ${unlisted.toLocaleString()} more.`),
    ),
  );
}
