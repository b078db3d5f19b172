/** The log writer, and its double for tests. */

import { randomUUID } from "node:crypto";
import type { NodeEntry, RunEntry } from "./entries.js";
import { flushInChild } from "./exit-flush.js";
import { Http, type ServiceOptions } from "./http.js";
import { Masker, type MaskingOptions } from "./masking.js";
import { readContext } from "./provenance.js";
import { Queue } from "./queue.js";
import { type Labels, Run, type RunOptions, type Settings } from "./runs.js";
import { type Outcome, Tree } from "./scopes.js";
import { Sender } from "./sender.js";
import { onShutdown } from "./shutdown.js";
import { Staging } from "./staging.js";
import { guarded, warn, warnOnce } from "./warn.js";

const NEWS_MS = 1000; // How often an open node or run is sent again while it gains lines.
const MAX_DELEGATING_TREES = 1000;

export interface LogWriterOptions extends ServiceOptions, MaskingOptions {
  /** The cache that the service reads. The default is `RP_DAG_CACHE_URL`. */
  cacheUrl?: string;
  /** Labels for every run, unless it has its own of that name. */
  labels?: Labels;
  /** How many entries may wait, 100,000 by default. Past it, new ones are dropped. */
  maxEntries?: number;
  /** About how large their payloads may be, 64 MiB by default. Past it, payloads are left out. */
  maxBytes?: number;
  /** How long an entry that was never confirmed stays in the cache. The default is a day. */
  ttlSeconds?: number;
  /** How long `close`, or the end of the process, waits for the queue. The default is 5,000. */
  exitTimeoutMs?: number;
  /** `false` leaves SIGTERM alone. A program's own handler is never overruled in any case. */
  flushOnSigterm?: boolean;
  /** How often each open run is sent again, 60,000 by default. `null` turns that off. */
  heartbeatMs?: number | null;
}

/** Numbers of entries since the writer was made. */
export interface Counts {
  committed: number;
  waiting: number;
  /** Lost because the queue was full. */
  dropped: number;
  /** Lost because the service refused them, or the cache never kept them. */
  rejected: number;
}

/** A run as it would be stored, with its nodes in the order in which they started. */
export type StoredRun = RunEntry & { nodes: NodeEntry[] };

/**
 * Logs runs to rp-dag, without ever making them wait or throwing into them.
 * Only the constructor throws, for options that could never work.
 */
export class LogWriter {
  protected readonly queue: Queue;
  readonly #masker: Masker;
  readonly #settings: Settings;
  readonly #delegating = new Map<string, Masker>();
  readonly #delivery?: Delivery;

  constructor(options: LogWriterOptions = {}) {
    const { maxEntries = 100_000, maxBytes = 64 * 1024 * 1024, labels } = options;
    for (const name of ["maxEntries", "maxBytes", "ttlSeconds", "heartbeatMs"] as const) {
      if (!((options[name] ?? 1) > 0)) throw new RangeError(`${name} must be a positive number`);
    }
    if (options.redact !== undefined && typeof options.redact !== "function") {
      throw new TypeError("redact must be a function");
    }
    this.queue = new Queue(maxEntries, maxBytes);
    this.#masker = new Masker(options);
    this.#settings = { labels: labels && { ...labels }, shareSecrets: (tree) => this.#share(tree) };
    if (!(this instanceof InMemoryLogWriter)) this.#delivery = new Delivery(this.queue, options);
  }

  /** A writer for tests, with the same options. It needs no server, and has `runs`. */
  static inMemory(options: LogWriterOptions = {}): InMemoryLogWriter {
    return new InMemoryLogWriter({ ...options, maxEntries: Infinity, maxBytes: Infinity });
  }

  /** Logs one run of a workflow, and gives back what the callback returns or throws. */
  run<T>(workflow: string, work: (run: Run) => T, options?: RunOptions): Outcome<T> {
    if (this.#delivery?.isClosed) warnOnce("The writer is closed, so later runs are not logged");
    const parent = guarded("A run's parent", () => readContext(options?.parent));
    const masker = (parent && this.#delegating.get(parent.tree)) ?? this.#masker.forRun();
    const tree = new Tree(parent?.tree ?? randomUUID().slice(-12), masker, this.queue);
    return Run.start(workflow, work, options ?? {}, { settings: this.#settings, tree, parent });
  }

  /** Waits until all that was logged before this call has been sent. Gives false on a timeout. */
  async flush(timeoutMs = 5000): Promise<boolean> {
    return this.#delivery?.sender.flush(timeoutMs) ?? true;
  }

  /**
   * Resolves once all that was logged before this call has reached the cache, where it survives a
   * kill, or once the writer is closed. It does not keep the process alive.
   */
  async checkpoint(): Promise<void> {
    await this.#delivery?.sender.checkpoint();
  }

  /** Sends what is left, for at most `exitTimeoutMs`, and disconnects. It never rejects. */
  async close(): Promise<void> {
    await this.#delivery?.close();
  }

  get counts(): Counts {
    const { committed = 0, waiting = 0, rejected = 0 } = this.#delivery?.sender ?? {};
    return { committed, waiting, dropped: this.queue.dropped, rejected };
  }

  #share({ id, masker }: Tree): void {
    this.#delegating.set(id, masker);
    const [oldest = ""] = this.#delegating.keys();
    if (this.#delegating.size > MAX_DELEGATING_TREES) this.#delegating.delete(oldest);
  }
}

/** What `LogWriter.inMemory` gives. */
export class InMemoryLogWriter extends LogWriter {
  /** Each run as it would be stored now, in the order in which they started. */
  get runs(): StoredRun[] {
    const runs = new Map<string, StoredRun>();
    for (const { item } of [...this.queue.values()]) {
      const entry = JSON.parse(item.render());
      if (item.key.endsWith(":exec")) runs.set(`dag:log:${entry.id}`, { ...entry, nodes: [] });
      else runs.get(item.key.replace(/:n:\d+$/, ""))?.nodes.push(entry);
    }
    return [...runs.values()];
  }
}

/** The life of a writer's sender: its timers, and its last flush however the process ends. */
class Delivery {
  readonly sender: Sender;
  isClosed = false;
  readonly #timeoutMs: number;
  readonly #timers: NodeJS.Timeout[];
  readonly #unregister: () => void;
  /** Nothing can be awaited at exit, so an asynchronous token's last value is used there. */
  readonly #tokenNow: () => string;
  /** The latest ticket for which the end of the process has already waited. */
  #waitedFor = -1;

  constructor(queue: Queue, options: LogWriterOptions) {
    const { url, token, ttlSeconds = 86_400, heartbeatMs = 60_000 } = options;
    const cacheUrl = options.cacheUrl || process.env.RP_DAG_CACHE_URL;
    if (!cacheUrl) throw new TypeError("Give the cache's URL, or set RP_DAG_CACHE_URL");
    if (!/^((redis|valkey)s?|unix):\/\//.test(cacheUrl) || !URL.canParse(cacheUrl)) {
      throw new TypeError("The cache's URL must look like redis://127.0.0.1:6379");
    }
    let lastToken = "";
    const remembering = () => {
      const given = typeof token === "function" ? token() : (token ?? "");
      return typeof given === "string" ? given : given.then((text) => (lastToken = text));
    };
    this.#tokenNow = () => {
      const given = guarded("The token", remembering);
      if (typeof given === "string") return given;
      given?.catch(() => {});
      return lastToken;
    };
    const http = new Http({ url, token: typeof token === "function" ? remembering : token });
    this.sender = new Sender(queue, new Staging(cacheUrl, Math.ceil(ttlSeconds)), http);
    this.#timeoutMs = options.exitTimeoutMs ?? 5000;
    const tick = () => {
      queue.putNews();
      this.sender.tick();
    };
    const beat = () => {
      for (const run of queue.openRuns) queue.put(run, Infinity);
    };
    this.#timers = [setInterval(tick, NEWS_MS).unref()];
    if (heartbeatMs) this.#timers.push(setInterval(beat, Math.min(heartbeatMs, 2 ** 30)).unref());
    this.#unregister = onShutdown({
      flush: () => this.#lastFlush(),
      flushSync: () => this.#lastFlushSync(),
      sigterm: options.flushOnSigterm,
    });
  }

  async close(): Promise<void> {
    if (this.isClosed) return;
    if (!(await this.sender.flush(this.#timeoutMs)) && !this.isClosed) this.#warnOfUnsent();
    this.isClosed = true;
    this.#unregister();
    for (const timer of this.#timers) clearInterval(timer);
    this.sender.stop();
  }

  /** It waits once for what is logged, or an outage would hold the process for ever. */
  async #lastFlush(): Promise<void> {
    const { queue } = this.sender;
    queue.putNews();
    if (this.#waitedFor === queue.ticket) return;
    const { ticket } = queue;
    const isSent = await this.sender.flush(this.#timeoutMs);
    this.#waitedFor = ticket;
    if (!isSent) this.#warnOfUnsent();
    this.sender.interrupt();
  }

  #lastFlushSync(): void {
    const { queue, staging, http } = this.sender;
    queue.putNews();
    if (this.#waitedFor === queue.ticket || !this.sender.waiting) return;
    const isSent = guarded("The queue", () => {
      // A secret that the first pass finds may put earlier entries in the queue again.
      for (const { item } of [...this.sender.unsent()]) item.render();
      return flushInChild({
        cacheUrl: staging.url,
        ttlSeconds: staging.ttlSeconds,
        url: http.url,
        token: this.#tokenNow(),
        timeoutMs: this.#timeoutMs,
        entries: [...this.sender.unsent()].map(({ item }) => [item.key, item.render()]),
      });
    });
    if (!isSent) this.#warnOfUnsent();
  }

  #warnOfUnsent(): void {
    warn(`${this.sender.waiting} entries are uncommitted; the next start sends those in the cache`);
  }
}
