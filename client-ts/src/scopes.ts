/** The state of runs and nodes. Each links to the one around it, and users never hold one. */

import { AsyncLocalStorage } from "node:async_hooks";
import {
  type Entry,
  hunted,
  type Line,
  type NodeEntry,
  type RunEntry,
  serialise,
  withoutPayloads,
  withPayloads,
} from "./entries.js";
import { describe, isCancellation, Origins, stackOf } from "./failures.js";
import { append } from "./lines.js";
import type { Masker } from "./masking.js";
import type { Queue, Sendable } from "./queue.js";
import type { Run } from "./runs.js";
import { guarded } from "./warn.js";

/** What a callback's call gives: its own value, or a promise if the callback is asynchronous. */
export type Outcome<T> = T extends PromiseLike<unknown> ? Promise<Awaited<T>> : T;

const MAX_SEQ = 999_999;
const MAX_SENT_ENTRIES = 200;
const MAX_SENT_BYTES = 1024 * 1024;

const storage = new AsyncLocalStorage<Scope>();
let clockOffset = 0;

/** Epoch milliseconds with a fraction. It follows the wall clock when that is set. */
export function now(): number {
  const elapsed = performance.now();
  const offset = Date.now() - elapsed;
  if (Math.abs(offset - clockOffset) > 20) clockOffset = offset;
  return Math.round((clockOffset + elapsed) * 1000) / 1000;
}

/** The innermost open scope here, or the innermost of one run. A callback may outlive its own. */
export function innermost(run?: RunScope, from = storage.getStore()): Scope | undefined {
  let scope = from;
  while (scope && !(scope.isOpen && (!run || scope.run === run))) scope = scope.around;
  return scope;
}

/** What a run shares with its child runs. */
export class Tree {
  readonly #sent = new Map<Scope, number>();
  #sentBytes = 0;
  #version = 0;

  constructor(
    readonly id: string,
    readonly masker: Masker,
    readonly queue: Queue,
  ) {}

  /** Keeps the latest entries, and sends again any that holds a secret which was learned since. */
  noteSent(scope: Scope): void {
    this.#forget(scope);
    if (this.#version !== this.masker.version) {
      this.#version = this.masker.version;
      // With the lowest ticket, even a flush that has already begun waits for the rewrite.
      for (const earlier of this.#sent.keys()) if (earlier.hunt()) this.queue.put(earlier, 0);
    }
    this.#sent.set(scope, scope.size);
    this.#sentBytes += scope.size;
    if (this.#sent.size <= 2 * MAX_SENT_ENTRIES && this.#sentBytes <= 2 * MAX_SENT_BYTES) return;
    for (const oldest of this.#sent.keys()) {
      if (this.#sent.size <= MAX_SENT_ENTRIES && this.#sentBytes <= MAX_SENT_BYTES) break;
      this.#forget(oldest);
    }
  }

  #forget(scope: Scope): void {
    this.#sentBytes -= this.#sent.get(scope) ?? 0;
    this.#sent.delete(scope);
  }
}

export abstract class Scope<E extends Entry = Entry> implements Sendable {
  abstract readonly run: RunScope;
  abstract readonly isEssential: boolean;
  isOpen = true;
  size = 0;
  around = innermost();
  protected wasSent = false;
  protected origins?: Origins;

  constructor(
    readonly key: string,
    readonly tree: Tree,
    public entry: E,
  ) {}

  /** Calls the work inside this scope, and closes the scope when the work ends. */
  enter<T>(work: () => T): Outcome<T> {
    this.tree.queue.put(this);
    return storage.run(this, call, this, work) as Outcome<T>;
  }

  abstract succeed(result: unknown): void;
  abstract fail(error: unknown): void;

  capture(value: unknown, step?: string) {
    if (value === undefined) return undefined;
    const captured = this.tree.masker.capture(value, step);
    this.size += captured.size;
    return captured.value;
  }

  addLine(line: Line): void {
    this.entry.logs ??= [];
    this.size += append(this.entry.logs, line);
    if (this.isOpen) this.tree.queue.putSoon(this);
    else this.tree.queue.put(this);
  }

  /** Masks the secrets known by now, and gives whether it found any. */
  hunt(): boolean {
    const { value, changed } = hunted(this.entry, this.tree.masker);
    this.entry = value;
    return changed;
  }

  render(): string {
    const { masker } = this.tree;
    this.hunt();
    this.wasSent = true;
    this.tree.noteSent(this);
    if (!masker.options.redact) return serialise(this.entry);
    return serialise(withPayloads(this.entry, (payload) => masker.redact(payload)).value);
  }

  dropPayloads(why: string): void {
    this.entry = withoutPayloads(this.entry, why);
    this.size = 0;
  }

  protected close(): void {
    this.entry.endedAt = now();
    this.isOpen = false;
    this.around &&= innermost(undefined, this.around); // A chain of closed scopes would only grow.
    this.tree.queue.put(this);
  }

  /** Logs the error, and gives the seq of the node of this run in which it began, or 0. */
  protected logError(error: unknown, seq: number): number {
    const { entry, tree, run } = this;
    entry.error = "An error that could not be read";
    const origin = guarded("An error", () => {
      entry.error = describe(error, tree.masker);
      if (isCancellation(error, run.signal)) entry.cancelled = true;
      else if (!this.origins?.get(error)) entry.stack = stackOf(error, tree.masker);
      return entry.cancelled ? undefined : (this.origins?.trace(error) ?? { seq, at: now() });
    });
    this.size += JSON.stringify(entry.error).length + (entry.stack?.length ?? 0);
    if (!origin) return 0;
    for (let scope = this.around; scope; scope = scope.around) {
      if (scope.run === run) scope.#note(error, origin);
      // A parent run knows a child's failure by its own node for that child.
      else if (!seq && "seq" in scope.entry && scope.entry.childExecutionId === run.entry.id) {
        scope.#note(error, { ...origin, seq: scope.entry.seq });
      }
    }
    if (seq) (run as Scope).#note(error, origin);
    return origin.seq;
  }

  #note(error: unknown, origin: { seq: number; at: number }): void {
    this.origins ??= new Origins();
    this.origins.set(error, origin);
  }
}

function call(scope: Scope, work: () => unknown): unknown {
  const succeed = (result: unknown) => {
    scope.succeed(result);
    return result;
  };
  const fail = (error: unknown) => {
    scope.fail(error);
    throw error;
  };
  let result: unknown;
  try {
    result = work();
  } catch (error) {
    fail(error);
  }
  // The caller gets the derived promise, so a rejection is unhandled only if the caller leaves it.
  return isThenable(result) ? Promise.resolve(result).then(succeed, fail) : succeed(result);
}

function isThenable(value: unknown): boolean {
  try {
    return typeof (value as PromiseLike<unknown> | undefined)?.then === "function";
  } catch {
    return false;
  }
}

export class RunScope extends Scope<RunEntry> {
  readonly run = this;
  readonly isEssential = true;
  handle?: Run;
  hops = 0;
  signal?: AbortSignal;
  #lastSeq = 0;

  constructor(tree: Tree, entry: RunEntry) {
    super(`dag:log:${entry.id}:exec`, tree, entry);
  }

  override enter<T>(work: () => T): Outcome<T> {
    this.tree.queue.openRuns.add(this);
    return super.enter(work);
  }

  nextSeq(): number {
    this.#lastSeq++;
    if (!this.isOpen) this.#end(this.entry.status); // Work that was not awaited still counts.
    return this.#lastSeq;
  }

  succeed(): void {
    this.#end("done");
  }

  fail(error: unknown): void {
    this.entry.failedSeq = this.logError(error, 0);
    this.#end("failed");
  }

  #end(status: RunEntry["status"]): void {
    this.entry.status = status;
    this.entry.nodeCount = Math.min(this.#lastSeq, MAX_SEQ);
    this.tree.queue.openRuns.delete(this);
    if (this.isOpen) this.close();
    else this.tree.queue.put(this);
  }
}

export class NodeScope extends Scope<NodeEntry> {
  constructor(
    readonly run: RunScope,
    name: string,
    input: unknown,
    childExecutionId?: string,
  ) {
    const seq = run.nextSeq();
    super(`dag:log:${run.entry.id}:n:${`${seq}`.padStart(6, "0")}`, run.tree, {
      seq,
      node: name,
      kind: childExecutionId ? "sub" : "node",
      state: "running",
      startedAt: now(),
      endedAt: undefined,
      parentSeq: (innermost(run)?.entry as NodeEntry | undefined)?.seq,
      childExecutionId,
      input: undefined,
      result: undefined,
    });
    this.entry.input = this.capture(input);
  }

  /** A node that was sent as running would stay so for ever, and a failure explains its run. */
  get isEssential(): boolean {
    return this.wasSent || this.entry.state === "failed";
  }

  succeed(result: unknown): void {
    this.entry.result = this.capture(result, this.entry.node);
    this.entry.state = "done";
    this.close();
  }

  fail(error: unknown): void {
    this.logError(error, this.entry.seq);
    this.entry.state = "failed";
    this.close();
  }
}
