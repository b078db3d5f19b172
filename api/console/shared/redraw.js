// The one way to show new content where there already is some.

/** @import {Child} from "./dom.js" */
import { h, takeListeners } from "./dom.js";

/**
 * Makes `place` look like `children`, changing only what differs. Focus, scroll positions,
 * selected text, typed values and open <details> all stay.
 *
 * An element with a data-key is matched by it, and any other by its tag and position. The new
 * elements are mostly thrown away, so a listener should use event.currentTarget and not close
 * over one. Keep an element that has state of its own outside `place`.
 *
 * An element with a data-length is a log. While it is being read, it gains no lines and is marked
 * data-paused, since new lines would push out the old ones.
 * @param {Element} place
 * @param {...(Child | Child[])} children
 */
export function redraw(place, ...children) {
  updateChildren(place, h("div", {}, ...children));
}

/**
 * @param {Element} shown
 * @param {Element} wanted
 */
function updateChildren(shown, wanted) {
  const spare = Map.groupBy([...shown.childNodes], identity);
  const nodes = [...wanted.childNodes].map((fresh) => {
    const old = spare.get(identity(fresh))?.shift();
    return old ? update(old, fresh) : fresh;
  });
  // Removal comes first, so that the nodes that stay need not move: a moved node loses focus.
  for (const unused of [...spare.values()].flat()) unused.remove();
  let next = shown.firstChild;
  for (const node of nodes) {
    if (node === next) next = node.nextSibling;
    else shown.insertBefore(node, next);
  }
}

/** @param {HTMLElement} log Its scroll position counts from its end. */
const isBeingRead = (log) =>
  Math.abs(log.scrollTop) > 1 ||
  (getSelection()?.type === "Range" && getSelection()?.containsNode(log, true));

/** @param {Node} node */
const identity = (node) =>
  node instanceof Element ? `${node.nodeName} ${node.getAttribute("data-key")}` : node.nodeName;

/**
 * @param {ChildNode} old
 * @param {ChildNode} fresh
 */
function update(old, fresh) {
  if (old instanceof HTMLElement && fresh instanceof HTMLElement) {
    if (Number(fresh.dataset.length) > Number(old.dataset.length) && isBeingRead(old)) {
      old.dataset.paused = "";
      return old;
    }
    for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
      const value = fresh.getAttribute(name);
      if (name === "open" || value === old.getAttribute(name)) continue;
      // The content security policy refuses a style attribute that is set as text.
      if (name === "style") old.style.cssText = fresh.style.cssText;
      else if (value === null) old.removeAttribute(name);
      else old.setAttribute(name, value);
    }
    takeListeners(old, fresh);
    updateChildren(old, fresh);
  } else if (old.nodeValue !== fresh.nodeValue) {
    old.nodeValue = fresh.nodeValue;
  }
  return old;
}
