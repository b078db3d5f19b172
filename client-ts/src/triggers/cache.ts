/** The trigger cache: the enabled triggers in memory, and a callback when one fires. */

import { setMaxListeners } from "node:events";
import { hostname } from "node:os";
import { threadId } from "node:worker_threads";
import type { BusEvent, Trigger } from "../events.js";
import { Http, type ServiceOptions } from "../http.js";
import { onShutdown } from "../shutdown.js";
import { warn } from "../warn.js";
import { Bus } from "./bus.js";
import type { OnFire } from "./firings.js";
import { HeldTriggers, type HeldTriggersOptions } from "./held-triggers.js";
import { InMemoryTriggerCache, type TestTrigger } from "./in-memory.js";
import { firingOf, ReplayError } from "./replay.js";
import { Reporter } from "./reporter.js";
import { Stream } from "./stream.js";
import { type Periods, StreamConsumers } from "./stream-consumers.js";
import { Subscriptions } from "./subscriptions.js";
import { type TriggerItem, triggerFrom } from "./trigger-items.js";
import { Changes, within } from "./waiting.js";

const RETRY_MS = 1000;
const CATCH_UP_MS = 4000;
/** How long each step of `close` waits for a server that does not answer. */
const LEAVE_MS = 4000;
const LAST_WORDS_MS = 500;
const SIGTERM_MS = 2000;
const NEEDS_QUEUE = "A stream needs a queue: its name is how a runtime finds its place again";

export interface TriggerCacheOptions extends ServiceOptions, HeldTriggersOptions {
  /** One or more NATS URLs, with commas between. The default is `RP_DAG_BUS_URL`. */
  busUrl?: string;
  /**
   * Of the caches that give the same name, in any language, only one fires a trigger for an event.
   * All of them must give `scripts`, or none.
   */
  queue?: string;
  /** The JetStream stream from which the queue takes its events. The default is `RP_DAG_BUS_STREAM`. */
  stream?: string;
  /** Its name in the list of runtimes, up to 200 characters. The default is `host:pid`. */
  name?: string;
  /** The longest time between two fetches of the triggers, 30 seconds by default. */
  refreshMs?: number;
  /**
   * By default, a SIGTERM that the program does not handle first closes the cache, and gives its
   * callbacks two seconds to end. False leaves SIGTERM alone.
   */
  leaveOnSigterm?: boolean;
}

type Listing = { revision: number; hash: string; items: TriggerItem[] };

let cachesNamed = 0;

/** Further threads and caches of a process are numbered, so that none hides another. */
function defaultName(): string {
  const thread = threadId ? `.${threadId}` : "";
  cachesNamed += 1;
  const number = cachesNamed > 1 ? `:${cachesNamed}` : "";
  return `${hostname().slice(0, 150)}:${process.pid}${thread}${number}`;
}

/**
 * Follows the enabled triggers, and calls `onFire(trigger, event)` once for each that fires.
 * From `start` to `close` it keeps the process alive. Without a callback it needs no bus, and
 * serves only `matching`.
 *
 * ```ts
 * const cache = new TriggerCache((trigger, event) => ship(event.json()), { queue: "shop", log });
 * await cache.start();
 * ```
 */
export class TriggerCache extends HeldTriggers {
  /** Its name in the service's list of runtimes. */
  readonly name: string;
  readonly #options: TriggerCacheOptions & { refreshMs: number };
  readonly #hasCallback: boolean;
  readonly #http: Http;
  readonly #bus?: Bus;
  readonly #core: Subscriptions;
  readonly #stream?: Stream;
  readonly #reporter: Reporter;
  readonly #changes = new Changes();
  /** The first asks its tasks to end in good order, and the second cuts them off. */
  readonly #leave = new AbortController();
  readonly #stop = new AbortController();
  #tasks?: Record<"refresh" | "report" | "core" | "stream", Promise<void>>;
  #lastFetch: Promise<unknown> = Promise.resolve();
  #subscribed?: Listing;
  #isAnswered = false;
  #isStale = false;
  #hiddenNames = "";
  #cancelShutdown = () => {};

  constructor(onFire?: OnFire, options: TriggerCacheOptions = {}) {
    const name = options.name || defaultName();
    super(onFire, options.queue || name, options);
    const { refreshMs = 30_000, stream = process.env.RP_DAG_BUS_STREAM } = options;
    const busUrl = options.busUrl || process.env.RP_DAG_BUS_URL;
    const queue = (onFire && options.queue) || undefined;
    if (!/^\P{C}{1,200}$/u.test(name)) {
      throw new TypeError("A runtime's name is up to 200 printable characters");
    }
    if (!(refreshMs > 0)) throw new RangeError("refreshMs must be a number above 0");
    if (options.stream && !options.queue) throw new TypeError(NEEDS_QUEUE);
    this.name = name;
    this.#options = { ...options, refreshMs, stream, queue };
    this.#hasCallback = !!onFire;
    this.#http = new Http(options);
    this.#bus = busUrl ? new Bus(busUrl) : undefined;
    if (onFire && !this.#bus?.size) {
      throw new TypeError("Triggers fire from the bus: give busUrl, or set RP_DAG_BUS_URL");
    }
    this.#reporter = new Reporter(this.#http, name, () => this.#report());
    this.#stream = stream && queue ? this.#newStream(stream, queue) : undefined;
    this.#core = new Subscriptions({
      queue,
      apart: !!(queue && this.scripts),
      besideStream: !!this.#stream,
      onEdit: () => this.#refreshSoon(),
      onEvent: (triggers, event) => this.#fireFromCore(triggers, event),
    });
    setMaxListeners(0, this.#stop.signal);
  }

  /** A cache for tests, with `publish` in place of a bus. */
  static inMemory(onFire: OnFire, triggers: TestTrigger[] = [], options: TriggerCacheOptions = {}) {
    return new InMemoryTriggerCache(onFire, triggers, options);
  }

  /** The latest revision whose enabled triggers were all subscribed. */
  get revision(): number | undefined {
    return this.#subscribed?.revision;
  }

  /** The topics that the bus does not let this runtime subscribe to. */
  get denied(): string[] {
    return [...this.#core.denied];
  }

  /** The ids of the triggers for which the bus's `max_subscriptions` leaves no room. */
  get leftOut(): string[] {
    return [...this.#core.leftOut];
  }

  /** How often it has lost the bus, and with it any events that were on their way. */
  get disconnections(): number {
    return this.#core.disconnections;
  }

  /** Why it cannot take events from its `stream`, if it cannot. */
  get streamError(): string | undefined {
    return this.#stream?.error;
  }

  /**
   * Resolves to true once the triggers are loaded and the bus has confirmed every subscription.
   * It gives false if the bus refuses some, or after `waitMs`, and then keeps trying.
   */
  async start(waitMs = 5000): Promise<boolean> {
    const { stream, queue, refreshMs, leaveOnSigterm = true } = this.#options;
    const [leave, stop] = [this.#leave.signal, this.#stop.signal];
    if (leave.aborted) throw new Error("A closed TriggerCache cannot start again: make a new one");
    if (stream && this.#hasCallback && !queue) {
      throw new TypeError(`RP_DAG_BUS_STREAM is set. ${NEEDS_QUEUE}`);
    }
    if (!this.#tasks) {
      this.#tasks = {
        refresh: this.#keepRefreshing(),
        report: this.#reporter.run(refreshMs, leave, stop),
        core: Promise.resolve(this.#bus && this.#core.run(this.#bus, stop)),
        stream: Promise.resolve(this.#bus && this.#stream?.run(this.#bus, stop)),
      };
      if (leaveOnSigterm) this.#cancelShutdown = onShutdown({ stop: () => this.close(SIGTERM_MS) });
    }
    const hasFault = () => this.denied.length + this.leftOut.length > 0 || !!this.streamError;
    const isKnown = () => this.#isAnswered && (this.#subscribed || hasFault());
    return (await this.#changes.until(isKnown, waitMs, leave)) && !hasFault();
  }

  /**
   * Stops listening, leaves the list of runtimes, and waits for the callbacks of the events that it
   * has. Resolves to whether they all ended within `timeoutMs`. If one did not, and its event came
   * from a stream, that event is delivered again. Close the `log` after the cache.
   *
   * Inside a callback it cannot wait for that callback, so it gives false at once and goes on.
   */
  async close(timeoutMs = Infinity): Promise<boolean> {
    const closed = this.#close(performance.now() + timeoutMs);
    return this.firings.isInCallback ? false : closed;
  }

  /**
   * Calls the callback again here, as a new attempt of that run, with the event that first fired
   * it. It needs `log`, and no `start`. Resolves to whether the run succeeded.
   *
   * @throws {ReplayError} If it cannot begin.
   */
  async replay(runId: string): Promise<boolean> {
    const refuse = (reason: string) =>
      Promise.reject(new ReplayError(`Run "${runId}" cannot be replayed: ${reason}`));
    const { log } = this.firings;
    if (!this.#hasCallback || !log) return refuse("the cache needs a callback and a log");
    const found = firingOf(runId, this.#http, this.#bus, (script) => this.canRun(script));
    const [trigger, event] = await found.catch((error) => refuse(error.message));
    const hasSucceeded = await this.firings.call(trigger, event, runId);
    await log.flush(); // The caller may look at the run next.
    return hasSucceeded;
  }

  async #close(deadline: number): Promise<boolean> {
    const left = (most: number) => Math.min(most, deadline - performance.now());
    this.#leave.abort();
    this.#core.leave();
    this.#stream?.leave();
    if (!this.#tasks) return true;
    const { core, stream, report } = this.#tasks;
    if (this.#core.isConnected) await within(core, left(LEAVE_MS));
    const haveEnded = await this.firings.ended(left(Infinity));
    const farewells = Promise.all([report, this.#stream?.isBusy && stream]);
    await within(farewells, left(LEAVE_MS));
    this.#stream?.hurry();
    await within(farewells, LAST_WORDS_MS);
    this.#stop.abort();
    await within(Promise.all(Object.values(this.#tasks)), LAST_WORDS_MS);
    this.#cancelShutdown();
    return haveEnded;
  }

  #newStream(name: string, queue: string): Stream {
    if (/[\s.*>/\\\p{C}]/u.test(name)) {
      throw new TypeError(`${JSON.stringify(name)} is not a stream's name, such as SHOP`);
    }
    const fetchPeriods = async () => {
      const answer = await this.#fetch<Listing & Periods>("&periods=true");
      const runnable = answer.items.filter(({ script }) => this.canRun(script));
      return { ...answer, runnable: runnable.map(({ id }) => id) };
    };
    return new Stream({
      name,
      consumers: new StreamConsumers(queue, fetchPeriods),
      firings: this.firings,
      triggers: () => this.triggers,
      onChange: () => this.#refreshSoon(),
      checkpoint: async () => this.firings.log?.checkpoint(),
      reportNow: () => this.#reporter.reportNow(30_000, this.#stop.signal),
    });
  }

  #refreshSoon(): void {
    this.#isStale = true;
    this.#changes.notify();
  }

  async #keepRefreshing(): Promise<void> {
    const { refreshMs } = this.#options;
    const leave = this.#leave.signal;
    let listing: Listing | undefined;
    let isFailing = false;
    while (!leave.aborted) {
      this.#isStale = false;
      try {
        listing = await this.#fetch();
        isFailing = false;
      } catch (error) {
        if (!isFailing && !leave.aborted) warn(`Keeping the triggers that are known: ${error}`);
        isFailing = true;
      }
      if (listing) await this.#subscribe(listing);
      const ms = isFailing ? Math.min(RETRY_MS, refreshMs) : refreshMs;
      await this.#changes.until(() => this.#isStale, ms, leave);
    }
  }

  /** It sends one request at a time, so that an older answer never comes last. */
  #fetch<T extends Listing>(query = ""): Promise<T> {
    const fetched = this.#lastFetch.then(async () => {
      const path = `/v1/triggers?enabled=true${query}`;
      const { body } = await this.#http.request<T>("GET", path, { signal: this.#leave.signal });
      // Others are not subscribed to at all: in a queue group that would take their events.
      const items = body.items.filter(({ script }) => this.canRun(script));
      const hidden = items.flatMap((item) => (item.paramsHidden ? item.name : [])).join(", ");
      if (hidden && hidden !== this.#hiddenNames) {
        warn(`Not firing ${hidden}: the token does not see their params`);
      }
      this.#hiddenNames = hidden;
      this.triggers = items.filter((item) => !item.paramsHidden).map(triggerFrom);
      return body;
    });
    this.#lastFetch = fetched.catch(() => {});
    return fetched;
  }

  async #subscribe(listing: Listing): Promise<void> {
    const onAnswer = (tookAll: boolean) => {
      if (tookAll && (this.#stream?.isReady ?? true)) this.#subscribed = listing;
      this.#isAnswered = true;
      this.#changes.notify();
      this.#reporter.checkNow();
    };
    if (!this.#bus) return onAnswer(true);
    await this.#stream?.update(CATCH_UP_MS, this.#leave.signal);
    const triggers = this.#stream?.notDurable() ?? this.triggers;
    this.#core.listenTo(this.#hasCallback ? triggers : [], onAnswer);
  }

  #fireFromCore(triggers: Trigger[], event: BusEvent): void {
    if (this.#stream?.holds(event.topic)) return;
    for (const trigger of triggers) void this.firings.fire(trigger, event);
  }

  #report() {
    const { dropped = 0, rejected = 0 } = this.firings.log?.counts ?? {};
    const busState = this.#core.isUp ? "up" : "down";
    return {
      revision: this.revision ?? null,
      hash: this.#subscribed?.hash,
      bus: this.#bus ? busState : "off",
      queue: this.#options.queue,
      scripts: this.scripts,
      denied: this.denied,
      leftOut: this.leftOut,
      failedFirings: this.firings.failures,
      heldBack: this.heldBack,
      droppedEvents: this.droppedEvents,
      disconnections: this.disconnections,
      droppedEntries: dropped + rejected,
      ...this.#stream?.report(),
    };
  }
}
