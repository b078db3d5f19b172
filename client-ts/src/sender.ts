/**
 * Takes entries from the queue to the cache, and has the service commit them.
 *
 * The two steps are separate loops, so entries still reach the cache while the service hangs.
 * In return, a commit deletes only those keys that have not been set again since it began.
 */

import { randomBytes } from "node:crypto";
import type { Http } from "./http.js";
import type { Queue, Queued } from "./queue.js";
import type { Staging } from "./staging.js";
import { warn } from "./warn.js";

const BATCH_ENTRIES = 2000;
const BATCH_BYTES = 4 * 1024 * 1024;
const MAX_KEY_LENGTH = 1000;
const LINGER_MS = 100; // A quick node is sent once, closed. A slow one soon shows as running.
const LONGEST_PAUSE_MS = 5000;
const RECOVERY_MS = 60_000;
const PATIENCE = 10; // After this many failures an entry loses its payloads, and then is given up.

interface Batch {
  name: string;
  entries: Queued[];
}

interface Verdict {
  committed: string[];
  reasons: Record<string, { code: string; message: string }>;
}

interface Waiter {
  ticket: number;
  until: "cached" | "committed";
  resolve(): void;
}

export class Sender {
  committed = 0;
  rejected = 0;
  readonly #caching = new Loop("cache the log", () => this.#step(this.#cache()));
  readonly #committing = new Loop("commit the log", () => this.#step(this.#commit()));
  readonly #waiters = new Set<Waiter>();
  /** The batch that last set each key which is not yet committed. */
  readonly #setBy = new Map<string, Batch>();
  readonly #cached: Batch[] = [];
  #beingCached: Queued[] = [];
  #cachedEntries = 0;
  #cachedBytes = 0;
  #batchSize = BATCH_ENTRIES;
  #requests = new AbortController();
  #recoverAt = 0;
  #hasTriedRecovery = false;
  /** The journal's batches at the last look. */
  #seen?: Set<string>;

  constructor(
    readonly queue: Queue,
    readonly staging: Staging,
    readonly http: Http,
  ) {
    queue.onFirstEntry = () => this.#caching.schedule(LINGER_MS);
    this.#committing.schedule(LINGER_MS);
  }

  get waiting(): number {
    return this.queue.length + this.#beingCached.length + this.#cachedEntries;
  }

  /** All that is not yet committed, with the newer of two entries of a key last. */
  *unsent(until: Waiter["until"] = "committed"): Iterable<Queued> {
    if (until === "committed") for (const batch of this.#cached) yield* batch.entries;
    yield* this.#beingCached;
    yield* this.queue.values();
  }

  checkpoint(): Promise<void> {
    this.queue.putNews();
    return new Promise((resolve) => {
      this.#wait({ ticket: this.queue.ticket, until: "cached", resolve });
    });
  }

  /** Its timer is the only thing here that keeps the process alive. */
  flush(timeoutMs: number): Promise<boolean> {
    this.queue.putNews();
    return new Promise((resolve) => {
      const { ticket } = this.queue;
      const end = () => {
        clearTimeout(timer);
        this.#waiters.delete(waiter);
        resolve(this.#oldestTicket("committed") > ticket);
      };
      const timer = setTimeout(end, Math.min(timeoutMs, 2 ** 31 - 1));
      const waiter: Waiter = { ticket, until: "committed", resolve: end };
      this.#wait(waiter);
      if (!this.#waiters.has(waiter)) return;
      this.#caching.hurry();
      this.#committing.hurry();
    });
  }

  /** Looks for the batches of dead writers, if it is time to. */
  tick(): void {
    if (performance.now() >= this.#recoverAt) this.#committing.schedule(0);
  }

  /** Ends the requests in flight, which would keep the process alive. */
  interrupt(): void {
    this.#requests.abort();
    this.#requests = new AbortController();
  }

  stop(): void {
    this.#caching.stop();
    this.#committing.stop();
    this.#requests.abort();
    this.staging.disconnect();
    for (const waiter of this.#waiters) waiter.resolve();
  }

  #wait(waiter: Waiter): void {
    this.#waiters.add(waiter);
    const oldest = this.#oldestTicket(waiter.until);
    if (this.#caching.isStopped) waiter.resolve();
    if (this.#caching.isStopped || this.#release(waiter, oldest)) this.#waiters.delete(waiter);
  }

  #release(waiter: Waiter, oldest: number): boolean {
    const isDone = oldest > waiter.ticket && (waiter.until === "cached" || this.#hasTriedRecovery);
    if (isDone) waiter.resolve();
    return isDone;
  }

  #oldestTicket(until: Waiter["until"]): number {
    let oldest = Infinity;
    for (const { ticket } of this.unsent(until)) oldest = Math.min(oldest, ticket);
    return oldest;
  }

  async #step(work: Promise<boolean>): Promise<boolean> {
    try {
      return await work;
    } finally {
      const oldest: Partial<Record<Waiter["until"], number>> = {};
      for (const waiter of this.#waiters) {
        oldest[waiter.until] ??= this.#oldestTicket(waiter.until);
        if (this.#release(waiter, oldest[waiter.until] ?? 0)) this.#waiters.delete(waiter);
      }
      if (this.#caching.isStopped) this.staging.disconnect();
    }
  }

  /** Caches one batch, and gives whether more is ready. */
  async #cache(): Promise<boolean> {
    const { queue } = this;
    if (this.#cachedEntries >= queue.maxEntries || this.#cachedBytes >= queue.maxBytes)
      return false;
    const batch: Batch = { name: randomBytes(12).toString("hex"), entries: [] };
    const texts: [string, string][] = [];
    const taken = queue.take(this.#batchSize, BATCH_BYTES);
    const isBehind = queue.length > 0;
    for (const queued of taken) {
      try {
        if (queued.item.key.length > MAX_KEY_LENGTH) throw new Error("its run's id is too long");
        texts.push([queued.item.key, queued.item.render()]);
        batch.entries.push(queued);
        this.#setBy.set(queued.item.key, batch);
      } catch (error) {
        this.#reject(queued, `${error}`);
      }
    }
    if (texts.length) await this.#put(batch, texts);
    if (queue.length) this.#caching.schedule(LINGER_MS);
    const isAwaited = [...this.#waiters].some((waiter) => waiter.until === "committed");
    return isBehind || (queue.length > 0 && isAwaited);
  }

  async #put(batch: Batch, texts: [string, string][]): Promise<void> {
    const offered = batch.entries;
    this.#beingCached = offered;
    let fitted: boolean[];
    try {
      fitted = await this.staging.put(batch.name, texts);
    } catch (error) {
      for (const queued of offered) this.queue.putBack(queued);
      this.#batchSize = Math.ceil(this.#batchSize / 2);
      this.staging.disconnect();
      throw error;
    } finally {
      this.#beingCached = [];
    }
    batch.entries = offered.filter((_, index) => fitted[index]);
    const isOnlyOne = this.#cachedEntries === 0 && batch.entries.length === 0;
    this.#cached.push(batch);
    this.#count(batch, 1);
    this.#committing.schedule(0);
    if (batch.entries.length === offered.length) {
      this.#batchSize = Math.min(this.#batchSize * 2, BATCH_ENTRIES);
      return;
    }
    this.#batchSize = Math.ceil(offered.length / 2);
    for (const queued of offered.filter((_, index) => !fitted[index])) {
      if (isOnlyOne) this.#retry(queued, "the cache has no room for it");
      else this.queue.putBack(queued);
    }
    if (!batch.entries.length) throw new Error("the cache is full");
  }

  /** Commits the oldest batches, and gives whether more are ready. */
  async #commit(): Promise<boolean> {
    const batches = new Set<Batch>();
    const latest = new Map<string, Queued>();
    for (const batch of this.#cached) {
      if (batches.size && latest.size + batch.entries.length > BATCH_ENTRIES) break;
      batches.add(batch);
      for (const queued of batch.entries) {
        const earlier = latest.get(queued.item.key);
        queued.ticket = Math.min(queued.ticket, earlier?.ticket ?? Infinity);
        latest.set(queued.item.key, queued);
      }
    }
    const { committed, reasons } = await this.#post([...latest.keys()]);
    const own = [...latest.keys()].filter((key) => batches.has(this.#setBy.get(key) as Batch));
    try {
      await this.staging.delete(own);
      await this.staging.confirm([...batches].map((batch) => batch.name));
    } catch {
      this.staging.disconnect(); // The entries are stored. The TTL and recovery clear what is left.
    }
    for (const batch of this.#cached.splice(0, batches.size)) this.#count(batch, -1);
    this.committed += committed.length;
    for (const key of own) {
      if (batches.has(this.#setBy.get(key) as Batch)) this.#setBy.delete(key);
      const [queued, reason] = [latest.get(key) as Queued, reasons[key]];
      if (!reason || this.#setBy.has(key)) continue;
      if (reason.code === "invalid_key") this.#reject(queued, reason.message);
      else this.#retry(queued, reason.message, reason.code === "missing" ? 1 : PATIENCE);
    }
    if (committed.length && this.queue.length >= this.#batchSize) this.#caching.hurry();
    else if (this.queue.length) this.#caching.schedule(LINGER_MS);
    if (!committed.length && own.some((key) => reasons[key]?.code === "missing")) {
      throw new Error("rp-dag finds no entry: its cache evicts, or is another one");
    }
    if (performance.now() >= this.#recoverAt) await this.#recover();
    return this.#cached.length > 0;
  }

  /** Commits what other writers left. Its keys stay, since such a writer may still be alive. */
  async #recover(): Promise<void> {
    this.#recoverAt = performance.now() + LONGEST_PAUSE_MS;
    try {
      const names = await this.staging.unconfirmed();
      const own = new Set([...this.#cached, ...this.#setBy.values()].map((batch) => batch.name));
      for (const name of names.filter(
        (each) => !own.has(each) && (this.#seen?.has(each) ?? true),
      )) {
        const keys = (await this.staging.keysOf(name)).filter((k) => k.length <= MAX_KEY_LENGTH);
        while (keys.length) await this.#post(keys.splice(0, BATCH_ENTRIES));
        await this.staging.confirm([name]);
      }
      this.#seen = new Set(names);
      this.#recoverAt = performance.now() + RECOVERY_MS;
    } catch {
      this.staging.disconnect(); // The other steps warn of an outage, and this one is tried again.
    } finally {
      this.#hasTriedRecovery = true;
    }
  }

  async #post(keys: string[]): Promise<Verdict> {
    if (!keys.length) return { committed: [], reasons: {} };
    const request = { body: { keys }, signal: this.#requests.signal };
    const { body } = await this.http.request<Verdict>("POST", "/v1/commits", request);
    if (Array.isArray(body.committed) && body.reasons) return body;
    throw new Error(`${this.http.url} does not answer like rp-dag`);
  }

  #count(batch: Batch, sign: 1 | -1): void {
    this.#cachedEntries += sign * batch.entries.length;
    for (const { size } of batch.entries) this.#cachedBytes += sign * size;
  }

  /** An entry that can never be kept must not be offered for ever. */
  #retry(queued: Queued, why: string, failures = 1): void {
    queued.failures += failures;
    if (queued.failures >= 2 * PATIENCE) {
      this.#reject(queued, why);
      return;
    }
    if (queued.failures >= PATIENCE) queued.item.dropPayloads(why);
    this.queue.putBack(queued);
  }

  #reject({ item }: Queued, why: string): void {
    this.#setBy.delete(item.key);
    // It warns of the 1st, the 2nd, the 4th and so on.
    if (Number.isInteger(Math.log2(++this.rejected))) {
      const key = JSON.stringify(item.key.slice(0, 250));
      warn(`${this.rejected} entries could not be stored, of which the last is ${key}: ${why}`);
    }
  }
}

/** Runs a step while it has more to do, one call at a time, and less often while it fails. */
class Loop {
  isStopped = false;
  #timer?: NodeJS.Timeout;
  #isRunning = false;
  /** The delay that was asked for while the step ran. */
  #nextMs?: number;
  #pauseMs = 0;

  constructor(
    readonly what: string,
    readonly step: () => Promise<boolean>,
  ) {}

  schedule(delayMs: number): void {
    if (this.#isRunning) this.#nextMs = Math.min(delayMs, this.#nextMs ?? Infinity);
    else if (!this.isStopped) this.#timer ??= setTimeout(() => this.#run(), delayMs).unref();
  }

  /** Cuts a pause short. */
  hurry(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.schedule(0);
  }

  stop(): void {
    this.isStopped = true;
    clearTimeout(this.#timer);
  }

  async #run(): Promise<void> {
    this.#timer = this.#nextMs = undefined;
    this.#isRunning = true;
    try {
      while ((await this.step()) && !this.isStopped) this.#pauseMs = 0;
      this.#pauseMs = 0;
    } catch (error) {
      const why = error instanceof Error ? error.message || error.name : error;
      if (!this.#pauseMs && !this.isStopped) warn(`Cannot ${this.what}; will keep trying: ${why}`);
      this.#pauseMs = Math.min(this.#pauseMs * 2 || LINGER_MS, LONGEST_PAUSE_MS);
      this.#nextMs = this.#pauseMs * (0.5 + Math.random() / 2);
    }
    this.#isRunning = false;
    if (this.#nextMs !== undefined) this.schedule(this.#nextMs);
  }
}
