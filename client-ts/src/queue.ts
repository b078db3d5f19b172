/** The bounded queue between workflows and the sender. It keeps the latest entry of each key. */

import { warnOnce } from "./warn.js";

/** A run or a node as the sender sees it. Its text is made only when it is sent. */
export interface Sendable {
  readonly key: string;
  /** About how many characters its payloads have. */
  readonly size: number;
  readonly isOpen: boolean;
  /** Whether it may use the room that a nearly full queue keeps back. */
  readonly isEssential: boolean;
  render(): string;
  dropPayloads(why: string): void;
}

export interface Queued {
  item: Sendable;
  size: number;
  /** Rises with each change that is logged, so a flush knows what came before it. */
  ticket: number;
  /** How often the cache or the service has failed to keep it. */
  failures: number;
}

const RESERVED_SHARE = 0.1;

export class Queue {
  /** The latest ticket. */
  ticket = 0;
  dropped = 0;
  onFirstEntry = () => {};
  /** The open runs, for heartbeats. */
  readonly openRuns = new Set<Sendable>();
  readonly #waiting = new Map<string, Queued>();
  readonly #withNews = new Set<Sendable>();
  #bytes = 0;

  constructor(
    readonly maxEntries: number,
    readonly maxBytes: number,
  ) {}

  get length(): number {
    return this.#waiting.size;
  }

  values(): Iterable<Queued> {
    return this.#waiting.values();
  }

  /** A heartbeat gives an infinite ticket, since no flush should wait for it. */
  put(item: Sendable, ticket = ++this.ticket): void {
    const queued = this.#waiting.get(item.key);
    if (!queued && !this.#hasRoomFor(item)) {
      if (item.isOpen) return; // It is offered again when it closes.
      this.dropped++;
      warnOnce("The log's queue is full, so entries are being dropped");
      return;
    }
    if (this.#bytes - (queued?.size ?? 0) + item.size > this.maxBytes) {
      if (ticket === Infinity) return;
      item.dropPayloads("the writer's queue was full");
    }
    if (!queued) {
      this.putBack({ item, size: item.size, ticket, failures: 0 });
      return;
    }
    this.#bytes += item.size - queued.size;
    queued.item = item;
    queued.size = item.size;
    queued.ticket = Math.min(queued.ticket, ticket);
  }

  /** For what was taken and could not be sent. A newer entry of its key wins. */
  putBack(queued: Queued): void {
    const newer = this.#waiting.get(queued.item.key);
    if (newer) {
      newer.ticket = Math.min(newer.ticket, queued.ticket);
      return;
    }
    this.#waiting.set(queued.item.key, queued);
    this.#bytes += queued.size;
    if (this.#waiting.size === 1) this.onFirstEntry();
  }

  /** For an open entry that has gained a line, which can wait for `putNews`. */
  putSoon(item: Sendable): void {
    if (this.#withNews.size < this.maxEntries) this.#withNews.add(item);
  }

  putNews(): void {
    for (const item of this.#withNews) if (item.isOpen) this.put(item);
    this.#withNews.clear();
  }

  take(maxEntries: number, maxBytes: number): Queued[] {
    const taken: Queued[] = [];
    const before = this.#bytes;
    for (const [key, queued] of this.#waiting) {
      if (taken.length >= maxEntries || before - this.#bytes >= maxBytes) break;
      this.#waiting.delete(key);
      this.#bytes -= queued.size;
      taken.push(queued);
    }
    return taken;
  }

  #hasRoomFor(item: Sendable): boolean {
    return this.length < this.maxEntries * (item.isEssential ? 1 : 1 - RESERVED_SHARE);
  }
}
