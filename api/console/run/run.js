// One run: its header, above its tree and an inspector.

/** @import {Visit} from "../shared/types.js" */
/** @import {Overview} from "./run-body.js" */
import { get, getVersioned, runPath } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { Live } from "../shared/live.js";
import { runBody } from "./run-body.js";
import { runHeader } from "./run-header.js";

/** @param {Visit} visit */
export async function runPage(visit) {
  const path = runPath(visit.id);
  const header = h("header", { class: "run-header" });
  const page = h("div", { class: "run" }, header);
  /** @type {{body: ReturnType<typeof runBody>, stop: AbortController, last: Overview} | null} */
  let shown = null;
  /** @type {Live<Overview>} */
  const live = new Live({
    place: header,
    signal: visit.signal,
    every: 1000,
    load,
    draw,
    onWithdrawn,
  });

  /** @returns {Promise<Overview>} */
  async function load() {
    const whole = get(path);
    const answered = Promise.allSettled([whole]);
    const { answer, version } = await getVersioned(`${path}/tree`, { payloads: false, limit: 1 });
    const last = shown?.last;
    const isSame = last && (await whole).status === last.run.status && version === last.version;
    const why = isSame ? last.why : await get(`${path}/why`, { chain: false });
    // The whole record may wait for the tree's summary, and the first rows need not.
    const derived = { ...answer.execution.derived, ancestors: why.ancestors };
    const run = await Promise.race([whole, { ...answer.execution, derived }]);
    if (run.derived === derived) answered.then(() => live.refresh());
    return { run, why, version, facts: answer.derived };
  }

  /** @param {Overview} answer */
  function draw(answer) {
    if (!shown) {
      const stop = new AbortController();
      const signal = AbortSignal.any([visit.signal, stop.signal]);
      shown = { body: runBody({ ...visit, signal }, answer), stop, last: answer };
      page.append(shown.body.element);
    }
    const { run, facts, why } = answer;
    const { reveal, showRun, update } = shown.body;
    shown.last = answer;
    update(answer);
    document.title = `${run.workflow || run.id} · rp-dag`;
    return runHeader(run, facts, { reveal, showRun, refresh: () => live.refresh(), why });
  }

  function onWithdrawn() {
    shown?.stop.abort();
    shown?.body.element.remove();
    shown = null;
  }

  live.restart();
  return page;
}
