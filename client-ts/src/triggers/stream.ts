/** Fires triggers from a JetStream stream, on a connection of its own. */

import type { Trigger } from "../events.js";
import { warn } from "../warn.js";
import type { Bus, Connection } from "./bus.js";
import { consumerFor, dependsOnLaterEdits, HANDOVER_MS } from "./consumers.js";
import { Deliveries, type Delivery } from "./deliveries.js";
import type { Firings } from "./firings.js";
import { JetStream, NoStreamError } from "./jetstream.js";
import type { StreamConsumers } from "./stream-consumers.js";
import { covers, matches } from "./topics.js";
import { pause } from "./waiting.js";

const MAX_DELIVERIES = 5;
/** From this delivery on, an event may be what kills runtimes, so it is not fired beside others. */
const SUSPECT_DELIVERY = 3;
const LIST_MS = 3000;
const KEEP_ALIVE_MS = 5000;
const IDLE_PULL_MS = 2000;
const BATCH_PULL_MS = 100;
/** A denied acknowledgement shows only at each redelivery, so a denial stands for this long. */
const DENIAL_MS = 60_000;

export interface StreamOptions {
  name: string;
  consumers: StreamConsumers;
  firings: Firings;
  triggers(): Trigger[];
  /** The stream's subjects or its readiness have changed. */
  onChange(): void;
  /** Resolves once what is logged by now would survive a kill. */
  checkpoint(): Promise<unknown>;
  /** Resolves once the service has a report that is made after this call. */
  reportNow(): Promise<unknown>;
}

/** Takes the events of one consumer, until it is stopped. */
type Puller = { name: string; triggerId: string; stop: AbortSignal };

export class Stream {
  error?: string;
  /** Each trigger has its consumer, or there is no stream to have it on. */
  isReady = false;
  readonly #deliveries = new Deliveries();
  readonly #changes = this.#deliveries.changes;
  readonly #consumers: StreamConsumers;
  readonly #givenUp: Record<string, { count: number; lastAt: number; sequence: number }> = {};
  readonly #updates = { begun: 0, ended: 0, isDue: false };
  /** The keys of the deliveries that wait to be acknowledged, and of those to hand back. */
  readonly #finished: string[] = [];
  readonly #unbegun: string[] = [];
  /** Events that were asked for in batches, so that two pulls do not count on the same room. */
  #reserved = 0;
  #denial = { words: "", until: 0 };
  #isConnected = false;
  #isLeaving = false;

  constructor(private readonly options: StreamOptions) {
    this.#consumers = options.consumers;
  }

  run(bus: Bus, stop: AbortSignal): Promise<void> {
    const onFault = () => {
      this.isReady = false;
      this.#note("the bus cannot be reached");
    };
    return bus.keepDoing((connection) => this.#work(connection), onFault, stop);
  }

  /** Takes no more events. `run` ends once all those that it took are answered. */
  leave(): void {
    this.#isLeaving = true;
    this.#changes.notify();
  }

  /** Acknowledges the events whose callbacks have ended, even if their runs are not yet safe. */
  hurry(): void {
    this.#deliveries.stopPostponing();
  }

  /** Waits until the consumers have been brought in step with the service once more. */
  async update(ms: number, stop: AbortSignal): Promise<void> {
    const { begun } = this.#updates;
    this.#updates.isDue = true;
    this.#changes.notify();
    await this.#changes.until(() => this.#updates.ended > begun, ms, stop);
  }

  /** Whether it has a connection to leave, or answers to send on the next. */
  get isBusy(): boolean {
    return this.#isConnected || !this.#deliveries.isEmpty;
  }

  holds(topic: string): boolean {
    return this.#consumers.subjects?.some((subject) => matches(subject, topic)) ?? false;
  }

  /** The triggers that also need core NATS, since the stream lacks some of their events. */
  notDurable(): Trigger[] {
    const { subjects } = this.#consumers;
    const lacks = ({ topic }: Trigger) => subjects?.every((subject) => !covers(subject, topic));
    return this.options.triggers().filter(lacks);
  }

  /** Its part of the runtime's report. */
  report() {
    const backlog = this.options.triggers().flatMap(({ id }) => {
      const chain = this.#consumers.chains.get(id);
      return chain ? [[id, chain.reduce((sum, each) => sum + each.waiting, 0)]] : [];
    });
    return {
      stream: this.options.name,
      streamError: this.error ?? null,
      notDurable: this.notDurable().map(({ id }) => id),
      backlog: Object.fromEntries(backlog),
      givenUp: this.#givenUp,
    };
  }

  async #work(connection: Connection): Promise<void> {
    const { ended } = connection;
    const jetstream = new JetStream(connection, this.options.name);
    connection.onRefusal = (error) => this.#denied(error);
    this.#isConnected = true;
    this.#deliveries.answerOn(connection.nats);
    const keepAlive = setInterval(() => this.#deliveries.keepAlive(), KEEP_ALIVE_MS);
    try {
      await this.#keepPulling(jetstream);
      // A listing makes NATS 2.9 forget the abandoned pulls. Otherwise it spends the first
      // hand-back on one, and that event waits as if its runtime had died.
      if (this.#unbegun.length > 0) await jetstream.consumers("").catch(() => {});
      this.#handBack();
      await this.#changes.until(() => this.#deliveries.isEmpty, Infinity, ended);
      await connection.confirm();
    } finally {
      this.#isConnected = false;
      clearInterval(keepAlive);
    }
  }

  /** Keeps one puller for each consumer, until the cache closes or the connection ends. */
  async #keepPulling(jetstream: JetStream): Promise<void> {
    const { ended } = jetstream.connection;
    const pullers = new Map<string, AbortController>();
    const running = new Set<Promise<unknown>>();
    this.#updates.isDue = true;
    while (!this.#isLeaving && !ended.aborted) {
      await this.#update(jetstream);
      const wanted = this.options.triggers().flatMap(({ id }) => this.#consumers.chainOf(id));
      for (const [name, puller] of pullers) {
        if (!wanted.some((consumer) => consumer.name === name)) puller.abort();
        if (puller.signal.aborted) pullers.delete(name);
      }
      for (const { name, trigger } of wanted.filter(({ name }) => !pullers.has(name))) {
        const puller = new AbortController();
        const pulling = this.#pull(jetstream, { name, triggerId: trigger, stop: puller.signal })
          .catch(() => puller.abort()) // It starts again after the next update.
          .finally(() => running.delete(pulling));
        pullers.set(name, puller);
        running.add(pulling);
      }
      await pause(20, ended); // Updates that fail at once must not be repeated at once.
      await this.#changes.until(() => this.#updates.isDue || this.#isLeaving, LIST_MS, ended);
    }
    for (const puller of pullers.values()) puller.abort();
    await Promise.all(running);
  }

  async #update(jetstream: JetStream): Promise<void> {
    const state = () => JSON.stringify([this.#consumers.subjects, this.isReady]);
    const before = state();
    const mustFetch = this.#updates.isDue;
    this.#updates.isDue = false;
    this.#updates.begun += 1;
    try {
      await this.#consumers.update(jetstream, mustFetch);
      this.isReady = this.#consumers.isInStep && !this.#isDenied;
      this.#note(undefined);
    } catch (error) {
      this.isReady = error instanceof NoStreamError;
      const meanwhile = this.isReady ? "; triggers fire from core NATS, which stores nothing" : "";
      if (!jetstream.connection.ended.aborted) this.#note((error as Error).message + meanwhile);
    }
    this.#updates.ended += 1;
    this.#changes.notify();
    if (state() !== before) this.options.onChange();
  }

  get #isDenied(): boolean {
    return performance.now() < this.#denial.until;
  }

  #denied(error: Error): void {
    const words = this.#isDenied ? this.#denial.words : `the bus denies it: ${error.message}`;
    this.#denial = { words, until: performance.now() + DENIAL_MS };
    this.#note(words);
  }

  #note(fault: string | undefined): void {
    const error = this.#isDenied ? this.#denial.words : fault;
    if (error && error !== this.error) {
      warn(`Cannot take events from the stream ${this.options.name}: ${error}`);
    }
    this.error = error;
  }

  async #pull(jetstream: JetStream, puller: Puller): Promise<void> {
    const { name, triggerId, stop } = puller;
    const largestEvent = jetstream.connection.nats.info?.max_payload ?? 1;
    const room = () => this.options.firings.room(largestEvent) - this.#reserved;
    let pending = 0;
    while (!stop.aborted && !this.#isLeaving) {
      if (room() <= 0) {
        await this.#changes.until(() => room() > 0, Infinity, stop);
        continue;
      }
      const consumer = this.#consumers.chainOf(triggerId).find((each) => each.name === name);
      // With nothing waiting, or with redelivered events about, it asks for one at a time.
      const batch = consumer?.redelivered ? 0 : Math.min(pending, room());
      let deliveries: Delivery[] = [];
      this.#reserved += batch;
      try {
        const ms = batch ? BATCH_PULL_MS : IDLE_PULL_MS;
        const messages = await jetstream.pull(name, batch || 1, ms, stop);
        deliveries = messages.flatMap((message) => this.#deliveries.receive(message) ?? []);
        await this.#begin(deliveries, puller);
      } finally {
        this.#reserved -= batch;
        this.#changes.notify();
      }
      pending = deliveries.at(-1)?.pending ?? 0;
      for (const { key } of deliveries.filter(({ count }) => count >= SUSPECT_DELIVERY)) {
        await this.#changes.until(() => !this.#deliveries.has(key), Infinity, stop);
      }
    }
  }

  /** Fires or answers each of these. */
  async #begin(deliveries: Delivery[], { name, triggerId, stop }: Puller): Promise<void> {
    if (deliveries.length === 0) return;
    const receivedAt = performance.now();
    const chainNow = () => this.#consumers.chainOf(triggerId);
    if (
      deliveries.some(({ event, at }) => dependsOnLaterEdits(name, chainNow(), event.topic, at))
    ) {
      await this.update(Infinity, stop);
    }
    while (this.#consumers.listedAt < receivedAt - HANDOVER_MS && !stop.aborted) {
      await this.update(Infinity, stop);
    }
    const chain = chainNow();
    const trigger = this.options.triggers().find(({ id }) => id === triggerId);
    const isOurs = trigger && chain.some((consumer) => consumer.name === name);
    for (const delivery of deliveries) {
      const { key, event, at } = delivery;
      if (!isOurs || stop.aborted || this.#isLeaving) {
        this.#unbegun.push(key);
      } else if (!this.holds(event.topic) || consumerFor(chain, event.topic, at) !== name) {
        this.#deliveries.answer(key, "+ACK");
      } else if (delivery.count > MAX_DELIVERIES) {
        this.#giveUp(trigger, delivery);
      } else {
        void this.options.firings.fire(trigger, event).then(() => this.#ended(key));
        // Callbacks that compute would otherwise keep the whole batch from being kept alive.
        await new Promise(setImmediate);
      }
    }
    if (!this.#isLeaving) this.#handBack();
    if (!isOurs) await pause(LIST_MS, stop); // Pulling again at once would use up deliveries.
  }

  #handBack(): void {
    for (const key of this.#unbegun.splice(0)) this.#deliveries.answer(key, "-NAK");
  }

  #ended(key: string): void {
    this.#changes.notify();
    if (this.#finished.push(key) > 1) return; // Those that end together share a checkpoint.
    setImmediate(() => {
      void this.#deliveries.answerOnce(this.options.checkpoint(), this.#finished.splice(0), "+ACK");
    });
  }

  #giveUp({ id, name }: Trigger, { key, sequence }: Delivery): void {
    warn(
      `Gave up event ${sequence} of the stream ${this.options.name} for trigger ` +
        `${JSON.stringify(name)} (${id}): ${MAX_DELIVERIES} deliveries never ended`,
    );
    const count = (this.#givenUp[id]?.count ?? 0) + 1;
    this.#givenUp[id] = { count, lastAt: Date.now(), sequence };
    // The next event may kill this runtime too, so the service hears of this one first.
    void this.#deliveries.answerOnce(this.options.reportNow(), [key], "+TERM");
  }
}
