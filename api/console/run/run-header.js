// The top of the run view: where the run came from, how it stands, and what its log lacks.

/** @import {Hole, Row, Run, TreeFacts} from "../shared/types.js" */
import { fullName } from "../shared/changes.js";
import { button, factLine, h } from "../shared/dom.js";
import {
  asText,
  badge,
  code,
  counted,
  duration,
  elapsed,
  errorSentence,
  labelsOf,
  stateOf,
  time,
} from "../shared/format.js";
import { link, pageUrl, runUrl } from "../shared/links.js";
import { runActions } from "./run-actions.js";
import { keyOf, workOf } from "./tree-source.js";

/**
 * @typedef {{path: Row[], error: unknown, runError: unknown, basis: string | null, logs: unknown,
 *   logsFrom: {executionId: string, seq: number | null} | null}} Why
 * @typedef {{reveal: (key: string) => unknown, showRun: () => unknown, refresh: () => unknown,
 *   why: Why}} Page
 */

const SHOWN_ERROR_LENGTH = 300;

/** @type {Record<string, string>} */
const HANDED_OFF = { failed: "failed", running: "is running", silent: "has gone silent" };
const SET_ASIDE =
  "This run could not be summarised. It has no error group, and is found only by id and workflow.";

/** @type {Record<string, string>} */
const VERDICTS = { complete: "Log complete", in_flight: "In flight", incomplete: "Log incomplete" };

/**
 * @param {Run} run
 * @param {TreeFacts} facts
 * @param {Page} page
 */
export function runHeader(run, facts, page) {
  /** @type {{id: string, workflow: string | null, outOfScope?: true}[]} */
  const ancestors = run.derived.ancestors;
  const crumbs = ancestors.map(({ id, workflow, outOfScope }) => {
    if (workflow === null) return code(id);
    if (outOfScope) return h("span", {}, `${workflow} (outside your scope)`);
    return link(runUrl(id), workflow || id);
  });
  if (crumbs.length > 5)
    crumbs.splice(1, crumbs.length - 4, h("span", {}, `${crumbs.length - 4} more`));
  const trail = [link("#/runs", "Runs"), ...crumbs, code(run.id)].map((crumb) =>
    h("li", {}, crumb),
  );
  const summary = [
    time(run.startedAt),
    stateOf(run) !== "running" && elapsed(run) !== null && duration(elapsed(run)),
    `${counted(facts.rows, "node")} in ${counted(facts.runs, "run")}`,
    h("span", { class: `verdict ${facts.verdict}` }, VERDICTS[facts.verdict]),
    origin(run),
    ...chain(run),
    run.derived.event && button("Show its event", page.showRun, { class: "plain" }),
    pinNote(run),
    ...[...labelsOf(run).values()].map((label) => link(pageUrl("runs", { label }), label)),
  ];
  return [
    h("nav", { "aria-label": "Parent runs" }, h("ol", { class: "trail" }, trail)),
    h(
      "div",
      { class: "spread" },
      h("div", { class: "title" }, h("h1", {}, run.workflow || run.id), badge(stateOf(run))),
      h(
        "div",
        { class: "actions" },
        button("Run details", page.showRun),
        runActions(run, page.refresh),
      ),
    ),
    factLine(summary),
    stateOf(run) === "failed" ? cause(run, page) : handedOff(page),
    run.derived.chain && chainNote(run.derived.chain),
    facts.holes.length > 0 && holes(run, facts, page),
    run.derived.earlierAttempts && earlierAttempts(run.derived.earlierAttempts),
    run.derived.setAside && h("p", { class: "notice" }, SET_ASIDE),
  ];
}

/** @param {(Run & {cancelled?: unknown})[]} attempts The latest first. */
function earlierAttempts(attempts) {
  const items = attempts.map(({ startedAt, status, cancelled, error }) => {
    const state = cancelled === true ? "cancelled" : status;
    const ending = state === "running" ? "never ended" : state;
    return h("li", {}, time(startedAt), ` ${ending}`, error != null && [": ", errorText(error)]);
  });
  return h(
    "ul",
    { class: "notice holes", tabindex: 0, "aria-label": "Earlier attempts", "data-key": "earlier" },
    h("li", {}, h("strong", {}, "Earlier attempts under this id")),
    items,
  );
}

/** @param {Run} run */
function origin({ derived, trigger }) {
  const edit = derived.triggerEdit;
  if (!edit)
    return trigger && link(pageUrl("runs", { trigger: trigger.id }), "Other runs of its trigger");
  const href = pageUrl("history", { trigger: edit.triggerId, revision: edit.revision });
  const reason = edit.reason ? `: ${edit.reason}` : "";
  return h(
    "span",
    {},
    "Fired by ",
    link(href, `${fullName(edit)}, revision ${edit.revision}`),
    ` (${edit.actor}${reason})`,
  );
}

/** @param {Run} run */
function chain({ id, derived }) {
  const { cause = derived.inheritedCause, causedRuns } = derived;
  const source = cause?.executionId && [
    " from ",
    link(runUrl(cause.executionId), cause.executionId),
  ];
  return [
    cause &&
      h(
        "span",
        {},
        derived.cause ? "Caused by " : "Its root was caused by ",
        code(cause.topic),
        source,
      ),
    causedRuns && link(pageUrl("runs", { causedBy: id }), `Caused ${counted(causedRuns, "run")}`),
  ];
}

/**
 * What the run's events led to. It is left out when all of that is known to have succeeded.
 * @param {{message: string, running: number, complete: boolean, path: {id: string,
 *   workflow: string, topic: string | null, error: unknown, outOfScope?: true}[]}} chain
 */
function chainNote({ message, running, complete, path }) {
  const failed = path.at(-1);
  if (!failed) return (running > 0 || !complete) && h("p", { class: "quiet" }, message);
  const steps = path.flatMap(({ id, workflow, topic, outOfScope }, number) => {
    const then = number > 0 && ", then ";
    if (outOfScope) return [then, `${workflow} (${id}, outside your scope)`];
    const how = topic === null ? ["its child "] : [code(topic), " fired "];
    return [then, ...how, link(runUrl(id), `${workflow} (${id})`)];
  });
  return h(
    "div",
    { class: "notice cause", "data-key": "chain" },
    h("p", {}, message, h("br"), steps, failed.error != null && [": ", errorText(failed.error)]),
  );
}

/** @param {Run} run */
function pinNote({ derived: { pin } }) {
  return pin && h("span", {}, `Pinned by ${pin.by}`, pin.reason && `: ${pin.reason}`);
}

/**
 * @param {Run} run
 * @param {Page} page
 */
function cause(run, { why, reveal }) {
  const last = why.path.at(-1);
  // A span's name, or a nested node's, says little without the step around it.
  const step = why.path.findLast((row) => row.kind !== "span" && !(row === last && row.parentSeq));
  const group = run.derived.errorGroup;
  const isInferred = why.basis === "inferred";
  const where = last
    ? [
        isInferred ? "Probably failed at " : "Failed at ",
        rowButton(last, reveal),
        ...(step && step !== last ? [" in ", rowButton(step, reveal)] : []),
      ]
    : "No logged node accounts for this failure";
  const ownError = asText(why.runError ?? "") !== asText(why.error ?? "") && why.runError;
  return h(
    "div",
    { class: "notice cause", "data-key": "cause" },
    h("p", {}, where, why.error != null && [": ", errorText(why.error)]),
    isInferred &&
      h(
        "p",
        { class: "quiet" },
        "This is inferred from the order of events.",
        ownError ? [" The run's own error: ", errorText(ownError)] : null,
      ),
    group && link(pageUrl("runs", { errorGroup: group }), "Runs that failed alike"),
  );
}

/**
 * A run may succeed while work that it handed off fails, or still goes on.
 * @param {Page} page
 */
function handedOff({ why, reveal }) {
  const [row, last] = [why.path.findLast((step) => step.derived.handedOff), why.path.at(-1)];
  const state = row && stateOf(workOf(row));
  if (!row || !last || !state || !(state in HANDED_OFF)) return null;
  const where = last !== row && [
    why.basis === "inferred" ? ", probably at " : " at ",
    rowButton(last, reveal),
  ];
  const sentence = h(
    "p",
    {},
    rowButton(row, reveal),
    ` handed work to a child run, which ${HANDED_OFF[state]}`,
    where,
    state === "failed" && why.error != null && [": ", errorText(why.error)],
  );
  const frame = { class: state === "failed" ? "notice cause" : "quiet", "data-key": "handed-off" };
  return h("div", frame, sentence);
}

/**
 * @param {Row} row
 * @param {Page["reveal"]} reveal
 */
const rowButton = (row, reveal) => button(row.node, () => reveal(keyOf(row)), { class: "plain" });

/** @param {unknown} error */
function errorText(error) {
  const text = errorSentence(error);
  return code(text.length > SHOWN_ERROR_LENGTH ? `${text.slice(0, SHOWN_ERROR_LENGTH)}…` : text);
}

/**
 * @param {Run} run
 * @param {TreeFacts} facts
 * @param {Page} page
 */
function holes(run, facts, { reveal }) {
  /** @param {Hole} hole */
  const item = (hole) =>
    h(
      "li",
      { "data-key": `${hole.code} ${keyOf(hole)}` },
      `${hole.message}: `,
      hole.seq || hole.executionId === run.id
        ? code(hole.executionId)
        : link(runUrl(hole.executionId), code(hole.executionId)),
      hole.code === "silent" &&
        hole.executionId === run.id && [". Last heard ", time(facts.lastHeardAt)],
      hole.seq
        ? [` #${hole.seq} `, button("Show", () => reveal(keyOf(hole)), { class: "plain" })]
        : null,
    );
  const total = Object.values(facts.holeCounts).reduce((sum, count) => sum + count);
  const more = total - facts.holes.length;
  const frame = { class: "notice holes", tabindex: 0, "aria-label": counted(total, "hole") };
  return h(
    "ul",
    { ...frame, "data-key": "holes" },
    total > 3 && h("li", {}, h("strong", {}, `${counted(total, "hole")} in the log`)),
    facts.holes.map(item),
    more > 0 && h("li", {}, `And ${more.toLocaleString()} more, which are not listed.`),
  );
}
