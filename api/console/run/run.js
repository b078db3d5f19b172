// One run: its header, above its tree and an inspector.

/** @import {Visit} from "../shared/types.js" */
/** @import {Overview} from "./run-body.js" */
import { ApiError, get, getVersioned, runPath } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { Live } from "../shared/live.js";
import { emptyState } from "../shared/states.js";
import { runBody } from "./run-body.js";
import { runHeader } from "./run-header.js";

/** @param {Visit} visit */
export async function runPage(visit) {
  const path = runPath(visit.id);
  const header = h("header", { class: "run-header" });
  const page = h("div", { class: "run" }, header);
  /** @type {{body: ReturnType<typeof runBody>, stop: AbortController, last: Overview} | null} */
  let shown = null;
  /** @type {Live<any>} */
  const live = new Live({ place: header, signal: visit.signal, every: 1000, load, draw });

  /** @returns {Promise<Overview & {why: any} | ApiError>} */
  async function load() {
    try {
      const [run, { answer, version }] = await Promise.all([
        get(path),
        getVersioned(`${path}/tree`, { payloads: false, limit: 1 }),
      ]);
      const last = shown?.last;
      const isSame = last && last.version === version && last.run.status === run.status;
      const why = isSame ? last.why : await get(`${path}/why`);
      return { run, why, version, facts: answer.derived };
    } catch (error) {
      // That a run is gone is an answer: what was last seen of it must not stay.
      if (error instanceof ApiError && [404, 410].includes(error.status)) return error;
      throw error;
    }
  }

  /** @param {Awaited<ReturnType<typeof load>>} answer */
  function draw(answer) {
    if (answer instanceof ApiError) return drawGone(answer);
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

  /** @param {ApiError} error */
  function drawGone({ status, message }) {
    shown?.stop.abort();
    shown?.body.element.remove();
    shown = null;
    const title = status === 410 ? "Erased" : "Not found";
    return [h("h1", { class: "unseen" }, visit.id), emptyState(title, `${message}.`)];
  }

  live.restart();
  return page;
}
