/** What a trigger's callback is given: the trigger, and the event that fired it. */

export interface Trigger {
  id: string;
  name: string;
  topic: string;
  script: string;
  revision: number;
  params: Record<string, unknown>;
  owner?: string;
  expect?: Record<string, string>;
}

/** Where JetStream keeps an event. `storedAt` is in epoch milliseconds, by the bus's clock. */
export interface StreamPlace {
  stream: string;
  sequence: number;
  storedAt: number;
}

/** The bus message that fired a trigger. One from core NATS has no `place`. */
export class BusEvent {
  constructor(
    readonly topic: string,
    readonly data: Uint8Array,
    readonly headers: Record<string, string> = {},
    readonly place?: StreamPlace,
  ) {}

  text(): string {
    return new TextDecoder().decode(this.data);
  }

  /** Throws a SyntaxError if the body is empty or is not JSON. */
  json<T = unknown>(): T {
    return JSON.parse(this.text());
  }
}
