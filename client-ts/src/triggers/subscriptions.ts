/**
 * The triggers' subscriptions on core NATS, kept in step with edits.
 *
 * NATS gives a message to one subscription of a queue group, even across topics. So whoever gets
 * an event fires all the group's triggers that match, and it comes once while both an old topic
 * and a new one are subscribed.
 */

import { randomUUID } from "node:crypto";
import { type Msg, PermissionViolationError, type Subscription } from "@nats-io/transport-node";
import type { BusEvent, Trigger } from "../events.js";
import { warn } from "../warn.js";
import type { Bus, Connection } from "./bus.js";
import { groupName } from "./consumers.js";
import { eventOf, isStatus } from "./messages.js";
import { fires, isStreamCopy, takesStreamCopy } from "./topics.js";
import { Changes } from "./waiting.js";

/** One subscription, and the triggers that need it. The one that hears of edits has no group. */
type Route = { topic: string; group?: string; triggerIds: string[] };
type Held = Map<string, Subscription>;

export interface SubscriptionsOptions {
  queue?: string;
  /** Each trigger has its own group, since other members of the queue run other scripts. */
  apart: boolean;
  /** A lost connection then counts only while a trigger depends on it. */
  besideStream: boolean;
  onEdit(): void;
  onEvent(triggers: Trigger[], event: BusEvent): void;
}

export class Subscriptions {
  denied: string[] = [];
  leftOut: string[] = [];
  disconnections = 0;
  readonly #changes = new Changes();
  #wanted = { triggers: [] as Trigger[], onAnswer: (_tookAll: boolean) => {} };
  /** By group: the triggers, after their former versions whose topics may still deliver. */
  #live = new Map<string | undefined, Trigger[]>();
  #confirmed?: Connection;
  #refusal?: Error;
  #isDue = false;
  #isLeaving = false;
  #hasWarned = false;

  constructor(private readonly options: SubscriptionsOptions) {}

  get isConnected(): boolean {
    return this.#confirmed !== undefined;
  }

  get isUp(): boolean {
    return this.#confirmed?.isUp ?? false;
  }

  /** Subscribes for exactly these. `onAnswer` is told whether the bus took them all. */
  listenTo(triggers: Trigger[], onAnswer: (tookAll: boolean) => void): void {
    this.#wanted = { triggers, onAnswer };
    this.#wake();
  }

  /** Makes `run` end, once the bus has delivered what it had sent. */
  leave(): void {
    this.#isLeaving = true;
    this.#wake();
  }

  run(bus: Bus, stop: AbortSignal): Promise<void> {
    const work = (connection: Connection) => this.#keepInStep(connection);
    return bus.keepDoing(work, (error) => this.#lost(error), stop);
  }

  #wake(): void {
    this.#isDue = true;
    this.#changes.notify();
  }

  #lost(error: Error): void {
    if (this.#confirmed && (this.#live.size > 0 || !this.options.besideStream)) {
      this.disconnections += 1;
      warn(`Lost the bus, so events may be missed: ${error.message}`);
    } else if (!this.#hasWarned) {
      warn(`Trouble with the bus; will keep trying: ${error.message}`);
    }
    this.#hasWarned = true;
    this.#confirmed = undefined;
    this.#live = new Map();
  }

  async #keepInStep(connection: Connection): Promise<void> {
    const queue = this.options.queue ?? randomUUID(); // Without a queue it is alone in its group.
    const held: Held = new Map();
    connection.onRefusal = (error) => this.#refused(error, held);
    let before: Trigger[] = [];
    while (!this.#isLeaving) {
      this.#isDue = false;
      const { triggers, onAnswer } = this.#wanted;
      const hasMoved = (old: Trigger) =>
        triggers.some(({ id, topic }) => id === old.id && topic !== old.topic);
      this.#live = this.#grouped([...before.filter(hasMoved), ...triggers], queue);
      const current = this.#grouped(triggers, queue);
      await this.#holdExactly(connection, held, routesOf(current));
      this.#live = current;
      before = triggers;
      if (!this.#confirmed) this.options.onEdit(); // One may have come while nothing listened.
      this.#confirmed = connection;
      this.#hasWarned = false;
      onAnswer(this.denied.length + this.leftOut.length === 0);
      await this.#changes.until(() => this.#isDue, Infinity, connection.ended);
      connection.ended.throwIfAborted();
    }
    // No other member of a queue gets what the bus has already sent to this one.
    await drain(connection, held, [...held.keys()]);
  }

  #grouped(triggers: Trigger[], queue: string): Map<string, Trigger[]> {
    const groups = new Map<string, Trigger[]>();
    for (const trigger of triggers) {
      const group = groupName(queue, this.options.apart ? trigger.id : "");
      groups.set(group, [...(groups.get(group) ?? []), trigger]);
    }
    return groups;
  }

  /** The new topics come before the old ones go, so that no event falls between them. */
  async #holdExactly(connection: Connection, held: Held, wanted: Map<string, Route>) {
    const denied = new Set<string>();
    const leftOut: string[] = [];
    // They go one at a time, since the server's errors do not say which subscription they mean.
    for (const [key, route] of wanted) {
      if (held.has(key)) continue;
      this.#refusal = undefined;
      const subscription = connection.nats.subscribe(route.topic, {
        queue: route.group,
        callback: (error, message) => {
          if (error) return;
          if (route.group) this.#received(route, message);
          else this.options.onEdit();
        },
      });
      await connection.confirm();
      if (!this.#refusal) {
        held.set(key, subscription);
        continue;
      }
      if (/permissions/i.test(String(this.#refusal))) denied.add(route.topic);
      else leftOut.push(...route.triggerIds);
      if (!subscription.isClosed()) await connection.confirm(subscription.drain());
    }
    const unneeded = [...held.keys()].filter((key) => !wanted.has(key));
    await drain(connection, held, unneeded);
    if (leftOut.length > 0 && unneeded.length > 0) this.#isDue = true; // There is room now.
    if ([...denied].some((topic) => !this.denied.includes(topic))) {
      warn(`The bus denies subscribing to ${[...denied].join(", ")}`);
    }
    if (leftOut.some((id) => !this.leftOut.includes(id))) {
      warn(`The bus's max_subscriptions leaves out the triggers ${leftOut.join(", ")}`);
    }
    this.denied = [...denied].sort();
    this.leftOut = leftOut.sort();
  }

  /** A refusal also comes unasked, when the server reloads its permissions. */
  #refused(error: Error, held: Held): void {
    this.#refusal = error;
    if (!(error instanceof PermissionViolationError) || !error.message.includes("(sid ")) return;
    for (const [key, subscription] of held) {
      if (subscription.getSubject() !== error.subject) continue;
      subscription.unsubscribe();
      held.delete(key);
      this.#wake();
    }
  }

  #received(route: Route, message: Msg): void {
    const { subject, reply } = message;
    // Only the subscription tells on which topic a stream's copy was sent.
    const isFired = isStreamCopy(reply)
      ? ({ topic }: Trigger) => topic === route.topic && takesStreamCopy(topic, subject)
      : ({ topic }: Trigger) => fires(topic, subject);
    const versions = this.#live.get(route.group)?.filter(isFired) ?? [];
    const latest = new Map(versions.map((trigger) => [trigger.id, trigger]));
    if (latest.size > 0 && !isStatus(message)) {
      this.options.onEvent([...latest.values()], eventOf(message));
    }
  }
}

function routesOf(groups: Map<string, Trigger[]>): Map<string, Route> {
  const routes = new Map<string, Route>([["", { topic: "dag.triggers.changed", triggerIds: [] }]]);
  for (const [group, triggers] of groups) {
    for (const { id, topic } of triggers) {
      const key = `${group} ${topic}`;
      routes.set(key, { topic, group, triggerIds: [...(routes.get(key)?.triggerIds ?? []), id] });
    }
  }
  return routes;
}

async function drain(connection: Connection, held: Held, keys: string[]): Promise<void> {
  const drains = keys.map((key) => held.get(key)?.drain());
  for (const key of keys) held.delete(key);
  await connection.confirm(Promise.allSettled([...drains, connection.nats.flush()]));
}
