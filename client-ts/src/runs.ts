/** Runs as programs hold them. */

import { randomUUID } from "node:crypto";
import { asString } from "./entries.js";
import type { BusEvent } from "./events.js";
import { type LineOptions, lineOf } from "./lines.js";
import { causeOf, chainHeaders, loggedEvent, type Parent, writeContext } from "./provenance.js";
import { innermost, NodeScope, now, type Outcome, RunScope, type Tree } from "./scopes.js";
import { guarded, warnOnce } from "./warn.js";

const MAX_LABELS = 16;
const MAX_LABEL_NAME_LENGTH = 64;

/** Names and values to find runs by. `null` removes a label, and `undefined` is skipped. */
export type Labels = Record<string, string | number | bigint | boolean | null | undefined>;

export interface NodeOptions {
  /** What the step was given. It is copied now, so later changes do not show. */
  input?: unknown;
}

export interface ChildOptions {
  /** The default is a new id. A run that reuses an id is another attempt of the same run. */
  id?: string;
  params?: unknown;
  labels?: Labels;
}

export interface RunOptions extends ChildOptions {
  /** The trigger that fired the run. */
  trigger?: { id: string; revision: number };
  /** The event that fired the run, of which the run keeps a masked copy. */
  event?: BusEvent;
  /** The context that `delegate` gave, perhaps in another process or in Python. */
  parent?: string;
  /** Work that throws this signal's reason is logged as cancelled, as any `AbortError` is. */
  signal?: AbortSignal;
}

/** What a writer gives to all its runs. */
export interface Settings {
  labels?: Labels;
  /** Lets a run that is delegated within this process mask what its parent does. */
  shareSecrets(tree: Tree): void;
}

/** The innermost run that is open around the calling code. */
export function currentRun(): Run | undefined {
  return innermost()?.run.handle;
}

/**
 * One execution of a workflow. A method that takes a callback gives back what the callback
 * returns or throws, at once if it is synchronous. None of them throws an error of its own.
 */
export class Run {
  readonly id: string;
  readonly #scope: RunScope;
  readonly #settings: Settings;

  private constructor(scope: RunScope, settings: Settings) {
    this.id = scope.entry.id;
    this.#scope = scope;
    this.#settings = settings;
    scope.handle = this;
  }

  /** @internal Programs call `LogWriter.run`. */
  static start<T>(
    workflow: string,
    work: (run: Run) => T,
    options: RunOptions,
    from: { settings: Settings; tree: Tree; parent?: Parent },
  ): Outcome<T> {
    const { settings, tree, parent } = from;
    const { id, params, labels, trigger, event, signal } = options;
    const scope = new RunScope(tree, {
      id: id ? asId(id) : (parent?.childId ?? newRunId()),
      workflow: asName(workflow),
      status: "running",
      startedAt: now(),
      parentExecutionId: parent?.runId,
      parentNode: parent?.node,
    });
    const { entry } = scope;
    const run = new Run(scope, settings);
    entry.params = scope.capture(params);
    guarded("A run's trigger or event", () => {
      if (typeof trigger?.id === "string" && Number.isInteger(trigger.revision)) {
        entry.trigger = { id: trigger.id, revision: trigger.revision };
      }
      if (!event) return;
      entry.cause = causeOf(event);
      const [logged, size] = loggedEvent(event, tree.masker);
      entry.event = logged;
      scope.size += size;
    });
    scope.hops = Math.max(entry.cause?.hops ?? 0, parent?.hops ?? 0);
    scope.signal = signal;
    if (settings.labels) run.#addLabels(settings.labels);
    if (labels) run.#addLabels(labels);
    return scope.enter(() => work(run));
  }

  /** Whether it has ended as failed. */
  get failed(): boolean {
    return this.#scope.entry.status === "failed";
  }

  /** Logs one step, with what it returns. A node that starts inside another is nested in it. */
  node<T>(name: string, work: () => T, options?: NodeOptions): Outcome<T> {
    return new NodeScope(this.#scope, asName(name), options?.input).enter(work);
  }

  /** Logs a node whose work is a run of another workflow. */
  sub<T>(
    name: string,
    workflow: string,
    work: (child: Run) => T,
    options?: ChildOptions,
  ): Outcome<T> {
    const { tree, signal } = this.#scope;
    const parent = this.#asParent(name, options?.id);
    const from = { settings: this.#settings, tree, parent };
    const node = new NodeScope(this.#scope, parent.node, options?.params, parent.childId);
    return node.enter(() => Run.start(workflow, work, { signal, ...options }, from)) as Outcome<T>;
  }

  /**
   * Logs a node whose child run is logged elsewhere. Send the context along with the work, and
   * give it to `LogWriter.run` there as `parent`. `id` is the id that the child will have.
   */
  delegate<T>(
    name: string,
    work: (context: string) => T,
    options?: NodeOptions & { id?: string },
  ): Outcome<T> {
    const { tree } = this.#scope;
    const parent = this.#asParent(name, options?.id);
    const node = new NodeScope(this.#scope, parent.node, options?.input, parent.childId);
    const masked = tree.masker.hunt(tree.masker.text(parent.node).value).value;
    this.#settings.shareSecrets(tree);
    return node.enter(() => work(writeContext({ ...parent, node: masked })));
  }

  /** Adds or changes labels. A run has at most 16. */
  label(labels: Labels): void {
    this.#addLabels(labels);
    this.#scope.tree.queue.put(this.#scope);
  }

  /** Adds a line to this run's node that is open around the calling code, or else to the run. */
  log(message: string, fields?: object, options?: LineOptions): void {
    const scope = innermost(this.#scope) ?? this.#scope;
    guarded("A log line", () => {
      scope.addLine(lineOf(now(), message, fields, options ?? {}, scope.tree.masker));
    });
  }

  /** NATS headers for an event that this run publishes, which name the run as its cause. */
  headers(): Record<string, string> {
    return chainHeaders(this.id, this.#scope.hops + 1);
  }

  #asParent(name: string, id?: string): Parent {
    const { hops, tree } = this.#scope;
    const childId = id ? asId(id) : newRunId();
    return { runId: this.id, node: asName(name), childId, hops, tree: tree.id };
  }

  /** The service ignores all of a run's labels if one is past a limit, so none may be. */
  #addLabels(given: Labels): void {
    const { entry, tree } = this.#scope;
    const labels = new Map(Object.entries(entry.labels ?? {}));
    guarded("A label", () => {
      for (const [name, value] of Object.entries(given)) {
        if (value === undefined) continue;
        if (value === null) labels.delete(name);
        else if (name.length > MAX_LABEL_NAME_LENGTH) {
          warnOnce(`A label was left out: its name is over ${MAX_LABEL_NAME_LENGTH} characters`);
        } else if (labels.size >= MAX_LABELS && !labels.has(name)) {
          warnOnce(`A label was left out: a run has at most ${MAX_LABELS}`);
        } else {
          const text = typeof value === "boolean" ? value : String(value);
          const [masked = ""] = Object.values(tree.masker.capture({ [name]: text }).value ?? {});
          labels.set(name, asString(masked));
        }
      }
    });
    entry.labels = labels.size ? Object.fromEntries(labels) : undefined;
  }
}

function newRunId(): string {
  return `exec-${Date.now().toString(16)}-${randomUUID().slice(-12)}`;
}

function asName(name: unknown): string {
  return typeof name === "string" ? name : (guarded("A name", () => String(name)) ?? "unnamed");
}

/** The buffer mends half a surrogate pair, so that the id agrees with its key in the cache. */
function asId(id: unknown): string {
  return Buffer.from(asName(id)).toString();
}
