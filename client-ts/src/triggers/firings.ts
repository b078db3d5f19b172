/** Calls the program's callback, inside a run if there is a log, and counts what goes wrong. */

import { AsyncLocalStorage } from "node:async_hooks";
import { inspect } from "node:util";
import { BusEvent, type Trigger } from "../events.js";
import type { LogWriter } from "../log-writer.js";
import { causeOf } from "../provenance.js";
import { warn } from "../warn.js";
import { runIdOf } from "./consumers.js";
import { Changes } from "./waiting.js";

/** About what a firing needs beside its event, so that empty events are bounded too. */
const BYTES_PER_FIRING = 5000;
const BYTES_PER_HEADER = 150;
const WARN_EVERY_MS = 60_000;

/** It may be async. If it throws or rejects, that firing has failed and later events still fire. */
export type OnFire = (trigger: Trigger, event: BusEvent) => unknown;

export interface FiringOptions {
  /** Each firing is then a run of this writer, and is the callback's `currentRun()`. */
  log?: LogWriter;
  /** How many runs in a row may set each other off. The default is 16, and `Infinity` is no limit. */
  maxHops?: number;
  /**
   * The bound on events whose callbacks have not ended, 128 MiB by default. Past it, events from
   * core NATS are dropped, and those of a stream wait there.
   */
  maxBytes?: number;
  /** How many events it takes from a stream at once, 100 by default. Those from core NATS never wait. */
  concurrency?: number;
}

const current = new AsyncLocalStorage<{ of?: Firings }>();

export class Firings {
  dropped = 0;
  readonly heldBack: Record<string, number> = {};
  /** By trigger id. `error` is only the last error's type, since its text may quote a payload. */
  readonly failures: Record<string, { count: number; error: string; lastAt: number }> = {};
  readonly #limits: Required<Omit<FiringOptions, "log">>;
  readonly #changes = new Changes();
  readonly log?: LogWriter;
  #running = 0;
  #bytes = 0;
  /** The share of those two that came from a stream. */
  readonly #fromStream = { running: 0, bytes: 0 };
  #warnAt = 0;

  constructor(
    private readonly onFire: OnFire,
    private readonly queue: string,
    { log, maxHops = 16, maxBytes = 128 * 2 ** 20, concurrency = 100 }: FiringOptions,
  ) {
    if (typeof onFire !== "function") throw new TypeError("The callback must be a function");
    if (log && typeof log.checkpoint !== "function") throw new TypeError("log must be a LogWriter");
    this.log = log;
    this.#limits = { maxHops, maxBytes, concurrency };
    for (const [name, limit] of Object.entries(this.#limits)) {
      if (!(limit >= 1)) throw new RangeError(`${name} must be a number from 1 to Infinity`);
    }
  }

  get isInCallback(): boolean {
    return current.getStore()?.of === this;
  }

  /** Whether every callback has ended within `ms`. */
  ended(ms: number): Promise<boolean> {
    return this.#changes.until(() => this.#running === 0, ms);
  }

  /** How many more events it can take from a stream. */
  room(largestEvent: number): number {
    const { concurrency, maxBytes } = this.#limits;
    const { running, bytes } = this.#fromStream;
    return Math.floor(
      Math.min(concurrency - running, Math.ceil((maxBytes - bytes) / largestEvent)),
    );
  }

  /** Resolves when the firing has ended, and never rejects. A stream's event is never dropped. */
  async fire(trigger: Trigger, event: BusEvent): Promise<void> {
    if ((causeOf(event).hops ?? 0) >= this.#limits.maxHops) return this.#holdBack(trigger);
    const bytes = bytesOf(event);
    if (!event.place && this.#bytes > 0 && this.#bytes + bytes > this.#limits.maxBytes) {
      return this.#drop();
    }
    const firing: { of?: Firings } = { of: this };
    const id = event.place && runIdOf(event.place, trigger.id, this.queue);
    this.#count(event, 1, bytes);
    await current.run(firing, () => this.call(trigger, event, id));
    firing.of = undefined;
    this.#count(event, -1, -bytes);
    this.#changes.notify();
  }

  /** Calls back with copies that the program may change. Resolves to whether that succeeded. */
  async call(shared: Trigger, { topic, data, headers, place }: BusEvent, id?: string) {
    try {
      const trigger = structuredClone(shared);
      const event = new BusEvent(
        topic,
        new Uint8Array(data),
        { ...headers },
        place && { ...place },
      );
      const work = async () => this.onFire(trigger, event);
      const { script, params } = shared;
      await (this.log ? this.log.run(script, work, { id, params, trigger, event }) : work());
      return true;
    } catch (error) {
      this.#failed(shared, error);
      return false;
    }
  }

  #count({ place }: BusEvent, running: number, bytes: number): void {
    this.#running += running;
    this.#bytes += bytes;
    if (!place) return;
    this.#fromStream.running += running;
    this.#fromStream.bytes += bytes;
  }

  #failed({ id, name }: Trigger, error: unknown): void {
    const { type, text } = describe(error);
    warn(`The callback failed for trigger ${JSON.stringify(name)} (${id}): ${text}`);
    if (this.log) return; // The failed run shows it.
    const count = (this.failures[id]?.count ?? 0) + 1;
    this.failures[id] = { count, error: type, lastAt: Date.now() };
  }

  #holdBack({ id, name }: Trigger): void {
    this.heldBack[id] = (this.heldBack[id] ?? 0) + 1;
    if (this.heldBack[id] > 1) return;
    const why = `${this.#limits.maxHops} runs in a row led to its event, which may be a loop`;
    warn(`Held back trigger ${JSON.stringify(name)} (${id}): ${why}`);
  }

  #drop(): void {
    this.dropped += 1;
    if (performance.now() < this.#warnAt) return;
    this.#warnAt = performance.now() + WARN_EVERY_MS;
    warn(`Dropping events, ${this.dropped} so far: the callbacks are too far behind`);
  }
}

function bytesOf({ topic, data, headers }: BusEvent): number {
  const sizes = Object.entries(headers).map(([k, v]) => k.length + v.length + BYTES_PER_HEADER);
  return sizes.reduce((sum, size) => sum + size, BYTES_PER_FIRING + topic.length + data.length);
}

/** Anything can be thrown, even a value that throws when it is read. */
function describe(error: unknown): { type: string; text: string } {
  try {
    if (error instanceof Error) return { type: String(error.name), text: String(error.stack) };
    return { type: typeof error, text: inspect(error) };
  } catch {
    return { type: typeof error, text: "it cannot be shown" };
  }
}
