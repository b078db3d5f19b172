import { BusEvent, type Trigger } from "../events.js";
import type { OnFire } from "./firings.js";
import { HeldTriggers, type HeldTriggersOptions } from "./held-triggers.js";
import { triggerFrom } from "./trigger-items.js";

/** A trigger in a test needs only a topic and a script. */
export type TestTrigger = Pick<Trigger, "topic" | "script"> &
  Partial<Trigger & { enabled: boolean }>;

/** What `TriggerCache.inMemory` gives. It needs no server or setting. */
export class InMemoryTriggerCache extends HeldTriggers {
  constructor(onFire: OnFire, triggers: TestTrigger[], options: HeldTriggersOptions) {
    super(onFire, "", options);
    this.triggers = triggers
      .map((given, n) => ({
        id: `trigger-${n + 1}`,
        name: `Trigger ${n + 1}`,
        revision: 1,
        ...given,
      }))
      .filter(({ enabled = true, script }) => enabled && this.canRun(script))
      .map(triggerFrom);
  }

  /**
   * Fires the triggers that match, waits for their callbacks, and gives those triggers.
   * `data` is bytes, or a value to send as JSON.
   */
  async publish(topic: string, data?: unknown, headers: Record<string, string> = {}) {
    const body = data instanceof Uint8Array ? data : new TextEncoder().encode(JSON.stringify(data));
    const event = new BusEvent(topic, body, headers);
    const matched = this.matching(topic);
    await Promise.all(matched.map((trigger) => this.firings.fire(trigger, event)));
    return matched;
  }

  async start(): Promise<boolean> {
    return true;
  }

  /** Resolves to whether every callback has ended within `timeoutMs`. */
  close(timeoutMs = Infinity): Promise<boolean> {
    return this.firings.ended(timeoutMs);
  }
}
