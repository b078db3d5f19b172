/**
 * The names and rules that the members of a queue must agree on, whatever their language.
 * docs/stream-protocol.md gives the reasons. Times are epoch microseconds, by the bus's clock.
 */

import { createHash } from "node:crypto";
import type { StreamPlace } from "../events.js";
import { covers, fires, overlap } from "./topics.js";

export const SECOND = 1e6;
/** A member judges events only by a list of consumers that it asked for less than this long ago. */
export const HANDOVER_MS = 10_000;

/** A time in which an enabled trigger had one topic. It is a consumer's `description`. */
export interface Period {
  trigger: string;
  revision: number;
  topic: string;
}

export interface Consumer extends Period {
  name: string;
  start: number;
  created: number;
  waiting: number;
  unacknowledged: number;
  redelivered: number;
  acknowledgedThrough: number;
}

/** One trigger's consumers, oldest first. */
export type Chain = readonly Consumer[];

const digest = (text: string, digits: number) =>
  createHash("sha256").update(text).digest("hex").slice(0, digits);
const head = (text: string, codePoints: number) => [...text].slice(0, codePoints).join("");

/** The queue group on core NATS. `triggerId` is empty for the group that all triggers share. */
export function groupName(queue: string, triggerId: string): string {
  return `rp-dag.${head(queue, 64).replace(/[^\w-]/gu, "_")}.${digest(`${queue} ${triggerId}`, 24)}`;
}

export function runIdOf(place: StreamPlace, triggerId: string, queue: string): string {
  const parts = [place.stream, place.sequence, place.storedAt, triggerId, queue];
  return `evt-${digest(parts.join("\n"), 24)}`;
}

export function prefixOf(queue: string): string {
  return `rp-dag_${head(queue, 32).replace(/[^A-Za-z0-9]/gu, "-")}_${digest(queue, 8)}_`;
}

export function nameOf(queue: string, { trigger, revision, topic }: Period): string {
  return prefixOf(queue) + digest(`${trigger} ${revision} ${topic}`, 16);
}

export function configOf(queue: string, period: Period, start: number, subjects: string[]) {
  const { trigger, revision, topic } = period;
  // NATS 2.9 refuses any other filter. Without one, `consumerFor` does the filtering.
  const canFilter = subjects.some((subject) => covers(subject, topic) || covers(topic, subject));
  const fraction = String(start % SECOND).padStart(6, "0");
  return {
    durable_name: nameOf(queue, period),
    description: JSON.stringify({ trigger, revision, topic }),
    filter_subject: canFilter ? topic : "",
    deliver_policy: "by_start_time",
    opt_start_time: new Date(Math.floor(start / 1000)).toISOString().replace(/\d+(?=Z)/, fraction),
    ack_policy: "explicit",
    ack_wait: 30e9,
    // The server would give up in silence, so members count the deliveries themselves.
    max_deliver: -1,
    max_ack_pending: -1,
  };
}

export function byTrigger(consumers: Consumer[]): Map<string, Chain> {
  const chains = new Map<string, Chain>();
  for (const consumer of consumers.toSorted((a, b) => a.revision - b.revision)) {
    chains.set(consumer.trigger, [...(chains.get(consumer.trigger) ?? []), consumer]);
  }
  return chains;
}

/** The periods of one trigger that need a consumer. Those before its newest have had one. */
export function missing<P extends Period>(periods: P[], chain: Chain, subjects: string[]): P[] {
  const newest = chain.at(-1);
  if (newest) return periods.filter((period) => period.revision > newest.revision);
  const first = periods.findIndex(({ topic }) => subjects.some((each) => overlap(each, topic)));
  return first < 0 ? [] : periods.slice(first);
}

/** It is in whole seconds, since a restart of the bus can move `created` by a moment. */
function handoverTo(successor: Consumer): number {
  return (Math.floor(successor.created / SECOND) + 1) * SECOND + HANDOVER_MS * 1000;
}

/** The name of the consumer that fires an event which was stored `at`, if any does. */
export function consumerFor(chain: Chain, topic: string, at: number): string | undefined {
  const begun = chain.filter((each, index) => index === 0 || each.start <= at);
  const last = begun.at(-1);
  if (!last || !fires(last.topic, topic)) return undefined;
  const notHandedOver = begun.find((each, index) => {
    const successor = chain[index + 1];
    return successor && at < handoverTo(successor) && fires(each.topic, topic);
  });
  return (notHandedOver ?? last).name;
}

/** Whether the consumer would skip an event that an edit not yet known could make it fire. */
export function dependsOnLaterEdits(name: string, chain: Chain, topic: string, at: number) {
  const successor = chain.find((_, index) => chain[index - 1]?.name === name);
  const last = chain.at(-1);
  if (!successor || !last) return false;
  return last.start <= at && at < handoverTo(successor) && !fires(last.topic, topic);
}

/**
 * How far the bus's clock is ahead, given that it was read up to `elapsed` after the service's.
 * Clocks that may agree are taken to agree. Otherwise it errs towards starting early.
 */
export function clockDifference(serviceNow: number, busNow: number, elapsed: number): number {
  const most = busNow - serviceNow;
  const least = most - elapsed - 1000; // The service gives whole milliseconds.
  return least <= 0 && most >= 0 ? 0 : least;
}

/** A `Date` alone would drop the digits past a millisecond. */
export function microseconds(instant: string): number {
  const fraction = /\.(\d{1,6})/.exec(instant)?.[1] ?? "";
  return Date.parse(instant.replace(/\.\d+/, "")) * 1000 + Number(fraction.padEnd(6, "0"));
}
