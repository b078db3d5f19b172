/** Keeps a queue's consumers on the bus in step with the triggers that the service has. */

import type { Chain, Consumer, Period } from "./consumers.js";
import * as rules from "./consumers.js";
import { type JetStream, NoStreamError } from "./jetstream.js";
import { within } from "./waiting.js";

/** Events wait once the list of consumers is old, so a silent service must not hold up the next. */
const FETCH_MS = 3000;
/** A trigger that is this much older than its queue has presumably been firing from core NATS. */
const LOOK_BACK = 3600 * rules.SECOND;

export interface Periods {
  now: string;
  /** Those of all the enabled triggers, whatever their scripts. */
  periods: Record<string, { revision: number; topic: string; since: string }[]>;
  /** The ids of the triggers whose scripts this runtime can run. */
  runnable: string[];
}

/**
 * It changes the bus only by an answer that it fetched after it listed the consumers. That answer
 * is at least as new as any by which another member made one of them.
 */
export class StreamConsumers {
  /** It is undefined until the bus has answered. */
  subjects?: string[];
  chains = new Map<string, Chain>();
  listedAt = -Infinity;
  /** The subjects and names when nothing was last left to do. */
  #inStep?: string;
  #hadNoStream = false;
  /** When each was first seen with a successor, and a sequence that is past its handover. */
  #superseded = new Map<string, { since: number; sequence?: number }>();

  constructor(
    private readonly queue: string,
    private readonly fetchPeriods: () => Promise<Periods>,
  ) {}

  get isInStep(): boolean {
    return this.#inStep !== undefined;
  }

  chainOf(triggerId: string): Chain {
    return this.chains.get(triggerId) ?? [];
  }

  async update(jetstream: JetStream, mustFetch: boolean): Promise<void> {
    if (mustFetch) this.#inStep = undefined;
    const began = performance.now();
    const { subjects, lastSequence } = await this.#describe(jetstream);
    this.subjects = subjects;
    const listed = await jetstream.consumers(this.queue);
    const found = JSON.stringify([subjects, listed.map(({ name }) => name).sort()]);
    let hasChanged = false;
    try {
      const askedAt = performance.now();
      const answer = found === this.#inStep ? undefined : await this.#fetch(listed.length > 0);
      if (answer) hasChanged = await this.#change(jetstream, listed, subjects, answer, askedAt);
      if (answer && !hasChanged) {
        this.#inStep = found;
        this.#hadNoStream = false;
      }
    } finally {
      // The consumers that exist go on firing while the service is down, or a new one is refused.
      if (!hasChanged) {
        this.chains = rules.byTrigger(listed);
        this.listedAt = began;
      }
    }
    return hasChanged ? this.update(jetstream, true) : this.#retire(jetstream, lastSequence);
  }

  async #describe(jetstream: JetStream) {
    try {
      return await jetstream.describe();
    } catch (error) {
      if (error instanceof NoStreamError) {
        this.subjects = [];
        this.chains = new Map();
        this.#hadNoStream = true;
      }
      throw error;
    }
  }

  async #fetch(isUrgent: boolean): Promise<Periods | undefined> {
    const answer = this.fetchPeriods();
    return (await within(answer, isUrgent ? FETCH_MS : Infinity)) ? answer : undefined;
  }

  /** Deletes the consumers that no trigger needs and makes the missing. True if it did any. */
  async #change(
    jetstream: JetStream,
    listed: Consumer[],
    subjects: string[],
    answer: Periods,
    askedAt: number,
  ): Promise<boolean> {
    const periodsOf = (trigger: string) =>
      (answer.periods[trigger] ?? []).map((period) => ({ ...period, trigger }));
    const isWanted = ({ name, trigger }: Consumer) =>
      periodsOf(trigger).some((period) => rules.nameOf(this.queue, period) === name);
    const unwanted = listed.filter((consumer) => !isWanted(consumer));
    for (const { name } of unwanted) await jetstream.delete(name);
    const chains = rules.byTrigger(listed.filter(isWanted));
    const lacking = answer.runnable.map((id) =>
      rules.missing(periodsOf(id), chains.get(id) ?? [], subjects),
    );
    if (lacking.flat().length === 0) return unwanted.length > 0;

    const now = await jetstream.readClock();
    const elapsed = Math.ceil((performance.now() - askedAt) * 1000);
    const ahead = rules.clockDifference(rules.microseconds(answer.now), now, elapsed);
    const onBus = (since: string) => rules.microseconds(since) + ahead;
    const longAgo = Math.min(now, ...listed.map(({ created }) => created)) - LOOK_BACK;
    for (const periods of lacking) {
      const [first] = periods;
      if (!first) continue;
      const previous = chains.get(first.trigger)?.at(-1);
      const skipsPast = !previous && (onBus(first.since) < longAgo || this.#hasFired(first));
      let start = skipsPast ? now : (previous?.start ?? 0);
      for (const period of skipsPast ? periods.slice(-1) : periods) {
        start = Math.max(start, Math.min(onBus(period.since), now));
        await this.#create(jetstream, rules.configOf(this.queue, period, start, subjects));
      }
    }
    return true;
  }

  /** Whether it has fired from core NATS, or by a consumer that someone has deleted. */
  #hasFired(first: Period): boolean {
    const name = rules.nameOf(this.queue, first);
    const isAsNew = (known: Consumer) => known.name === name || known.revision > first.revision;
    return this.#hadNoStream || this.chainOf(first.trigger).some(isAsNew);
  }

  async #create(jetstream: JetStream, config: { durable_name: string }): Promise<void> {
    try {
      await jetstream.create(config.durable_name, config);
    } catch (error) {
      // Another member may have been first, with a start time of its own.
      const listed = await jetstream.consumers(this.queue);
      if (!listed.some(({ name }) => name === config.durable_name)) throw error;
    }
  }

  /** Deletes a former topic's consumer once none of its trigger's has an event left for it. */
  async #retire(jetstream: JetStream, lastSequence: number): Promise<void> {
    const before = this.#superseded;
    this.#superseded = new Map();
    for (const { name } of [...this.chains.values()].flatMap((chain) => chain.slice(0, -1))) {
      const seen = before.get(name) ?? { since: performance.now() };
      if (this.listedAt > seen.since + rules.HANDOVER_MS + 1000) seen.sequence ??= lastSequence;
      this.#superseded.set(name, seen);
    }
    for (const chain of this.chains.values()) {
      const busy = chain.filter((each) => each.waiting + each.unacknowledged > 0);
      for (const { name } of chain) {
        const sequence = this.#superseded.get(name)?.sequence;
        if (sequence === undefined) break;
        if (busy.some((each) => each.acknowledgedThrough < sequence)) break;
        await jetstream.delete(name);
      }
    }
  }
}
