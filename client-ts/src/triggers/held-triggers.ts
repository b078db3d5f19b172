import type { Trigger } from "../events.js";
import { type FiringOptions, Firings, type OnFire } from "./firings.js";
import { fires } from "./topics.js";

export interface HeldTriggersOptions extends FiringOptions {
  /** The scripts that this runtime can run. It holds and fires only their triggers. */
  scripts?: Iterable<string>;
}

/** What a cache does without a server: it holds triggers, and fires them. */
export class HeldTriggers {
  protected triggers: Trigger[] = [];
  protected readonly firings: Firings;
  protected readonly scripts?: string[];

  constructor(onFire: OnFire | undefined, queue: string, options: HeldTriggersOptions) {
    const { scripts } = options;
    this.scripts = scripts === undefined ? undefined : [...new Set(scripts)].sort();
    if (typeof scripts === "string" || this.scripts?.some((each) => typeof each !== "string")) {
      throw new TypeError('scripts must be a list of texts, such as ["workflows/a.js"]');
    }
    this.firings = new Firings(onFire ?? (() => {}), queue, options);
  }

  /** The triggers that an event on this topic would fire. */
  matching(topic: string): Trigger[] {
    return structuredClone(this.triggers.filter((trigger) => fires(trigger.topic, topic)));
  }

  /** How often the callback has failed without a `log` to show it, by the trigger's id. */
  get failedFirings(): Record<string, number> {
    const failures = Object.entries(this.firings.failures);
    return Object.fromEntries(failures.map(([id, { count }]) => [id, count]));
  }

  /** How often `maxHops` has kept each trigger from firing, by the trigger's id. */
  get heldBack(): Record<string, number> {
    return { ...this.firings.heldBack };
  }

  /** How many firings `maxBytes` has kept from the callback. */
  get droppedEvents(): number {
    return this.firings.dropped;
  }

  protected canRun(script: string): boolean {
    return this.scripts?.includes(script) ?? true;
  }
}
