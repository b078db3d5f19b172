/** The events that a runtime has taken from a stream, from their delivery to their answer. */

import { setMaxListeners } from "node:events";
import type { Msg, NatsConnection } from "@nats-io/transport-node";
import type { BusEvent } from "../events.js";
import { eventOf } from "./messages.js";
import { Changes, within } from "./waiting.js";

const POSTPONE_MS = 30_000;
const REMEMBERED = 50_000;

type Answer = "+ACK" | "-NAK" | "+TERM";

export interface Delivery {
  key: string;
  event: BusEvent;
  sequence: number;
  /** When the stream stored the event, in epoch microseconds. */
  at: number;
  /** It is 1 at the event's first delivery. */
  count: number;
  /** How many events wait behind it. */
  pending: number;
}

/** Keeps each delivery alive until it is answered. It outlives a connection, as callbacks do. */
export class Deliveries {
  readonly changes = new Changes();
  /** The subject on which to answer each, by its key. */
  readonly #held = new Map<string, string>();
  /** A bus that crashes forgets its last acknowledgements, and delivers those events again. */
  #answered = new Set<string>();
  #answeredEarlier = new Set<string>();
  readonly #outbox: [reply: string, answer: Answer][] = [];
  readonly #impatience = new AbortController();
  #nats?: NatsConnection;

  constructor() {
    setMaxListeners(0, this.#impatience.signal);
  }

  get isEmpty(): boolean {
    return this.#held.size + this.#outbox.length === 0;
  }

  has(key: string): boolean {
    return this.#held.has(key);
  }

  answerOn(nats: NatsConnection): void {
    this.#nats = nats;
    for (const [reply, answer] of this.#outbox.splice(0)) this.#send(reply, answer);
    this.keepAlive();
  }

  keepAlive(): void {
    if (this.#nats?.isClosed()) return;
    for (const reply of this.#held.values()) this.#nats?.publish(reply, "+WPI");
  }

  /** Gives nothing for an event that this runtime is already firing, or has fired. */
  receive(message: Msg): Delivery | undefined {
    const reply = message.reply ?? "";
    // The subject is $JS.ACK, perhaps a domain and an account, and then these fields.
    const parts = reply.split(".");
    const fields = parts.slice(parts.length === 9 ? 2 : 4);
    const [stream = "", consumer, count, sequence, , nanoseconds = "", pending] = fields;
    const key = `${consumer} ${sequence} ${nanoseconds}`;
    if (this.#answered.has(key) || this.#answeredEarlier.has(key)) {
      return void this.#send(reply, "+ACK");
    }
    const isHeld = this.#held.has(key);
    this.#held.set(key, reply);
    if (isHeld) return undefined;
    const storedAt = Number(nanoseconds.slice(0, -6));
    return {
      key,
      event: eventOf(message, { stream, sequence: Number(sequence), storedAt }),
      sequence: Number(sequence),
      at: Number(nanoseconds.slice(0, -3)),
      count: Number(count),
      pending: Number(pending),
    };
  }

  answer(key: string, answer: Answer): void {
    const reply = this.#held.get(key);
    if (!reply) return;
    this.#held.delete(key);
    this.#send(reply, answer);
    if (answer !== "-NAK" && this.#answered.add(key).size >= REMEMBERED) {
      this.#answeredEarlier = this.#answered;
      this.#answered = new Set();
    }
    this.changes.notify();
  }

  /** In a long outage, a lost record is better than work that is done twice. */
  async answerOnce(recorded: Promise<unknown>, keys: string[], answer: Answer): Promise<void> {
    await within(recorded, POSTPONE_MS, this.#impatience.signal);
    for (const key of keys) this.answer(key, answer);
  }

  /** Sends the answers that wait for a record now, and any later ones at once. */
  stopPostponing(): void {
    this.#impatience.abort();
  }

  #send(reply: string, answer: Answer): void {
    if (this.#nats && !this.#nats.isClosed()) this.#nats.publish(reply, answer);
    else this.#outbox.push([reply, answer]);
  }
}
