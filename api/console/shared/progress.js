// The notice of each download that is under way.

import { h } from "./dom.js";
import { size } from "./format.js";

/**
 * @template T
 * @param {string} name
 * @param {(onBytes: (count: number) => void) => Promise<T>} transfer
 */
export async function withProgress(name, transfer) {
  const soFar = h("span");
  const notice = h("span", { class: "download" }, `Exporting ${name}… `, soFar);
  document.getElementById("downloads")?.append(notice);
  try {
    return await transfer((count) => soFar.replaceChildren(size(count)));
  } finally {
    notice.remove();
  }
}
