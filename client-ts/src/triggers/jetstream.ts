/**
 * The requests that a cache makes of one stream. None changes the stream. They are sent by hand,
 * since those of the JetStream library need more permissions than docs/streams.md asks for.
 */

import { randomUUID } from "node:crypto";
import { createInbox, type Msg, RequestError, TimeoutError } from "@nats-io/transport-node";
import { BusEvent, type StreamPlace } from "../events.js";
import type { Connection } from "./bus.js";
import { type Consumer, microseconds, prefixOf } from "./consumers.js";
import { parseHeaders } from "./messages.js";
import { isStreamCopy } from "./topics.js";
import { Changes, pause, within } from "./waiting.js";

const REQUEST_MS = 3000;
const RETRY_MS = 500;
const NO_STREAM = 10059;
const JETSTREAM_OFF = [10039, 10076];
const NO_CONSUMER = 10014;
const NO_MESSAGE = 10037;

/** No member of the queue can take events from the stream, so core NATS doubles none. */
export class NoStreamError extends Error {}

interface StreamInfo {
  config: { subjects?: string[]; retention: string; subject_transform?: unknown };
  state: { last_seq: number };
}

interface ConsumerInfo {
  name: string;
  created: string;
  config: { description: string; opt_start_time: string };
  num_pending: number;
  num_ack_pending: number;
  num_redelivered: number;
  ack_floor: { stream_seq: number };
}

/** The server lists a consumer that is being deleted as null. */
type Page = { consumers: (ConsumerInfo | null)[] | null; total: number; missing?: string[] };
type Stored = { message?: { subject: string; time: string; data?: string; hdrs?: string } };

export class JetStream {
  constructor(
    readonly connection: Connection,
    private readonly stream: string,
  ) {}

  async describe(): Promise<{ subjects: string[]; lastSequence: number }> {
    const { config, state } = await this.#ask<StreamInfo>(`STREAM.INFO.${this.stream}`);
    if (config.retention === "workqueue") {
      throw new NoStreamError("it is a work queue, so a trigger would take events from others");
    }
    if (config.subject_transform) {
      throw new NoStreamError("it stores events under other topics than they were published on");
    }
    return { subjects: config.subjects ?? [], lastSequence: state.last_seq };
  }

  async consumers(queue: string): Promise<Consumer[]> {
    const prefix = prefixOf(queue);
    const infos: (ConsumerInfo | null)[] = [];
    let page: Page;
    do {
      page = await this.#ask(`CONSUMER.LIST.${this.stream}`, { offset: infos.length });
      if (page.missing?.some((name) => name.startsWith(prefix))) {
        throw new Error("some of its consumers do not answer");
      }
      infos.push(...(page.consumers ?? []));
    } while (page.consumers?.length && infos.length < page.total);
    return infos.flatMap((info) => (info?.name.startsWith(prefix) ? consumerFrom(info) : []));
  }

  create(name: string, config: object): Promise<ConsumerInfo> {
    const request = { stream_name: this.stream, config };
    return this.#ask(`CONSUMER.CREATE.${this.stream}.${name}`, request);
  }

  async delete(name: string): Promise<void> {
    await this.#ask(`CONSUMER.DELETE.${this.stream}.${name}`, undefined, NO_CONSUMER);
  }

  /** NATS 2.9 tells its time only as that at which a consumer was made. */
  async readClock(): Promise<number> {
    const name = `rp-dag-clock_${randomUUID()}`;
    const config = { name, deliver_policy: "new", ack_policy: "explicit", inactive_threshold: 1e9 };
    const { created } = await this.create(name, config);
    await this.delete(name);
    return microseconds(created);
  }

  async storedEvent({ sequence }: StreamPlace): Promise<BusEvent | undefined> {
    const what = `STREAM.MSG.GET.${this.stream}`;
    const { message } = await this.#ask<Stored>(what, { seq: sequence }, NO_MESSAGE);
    if (!message) return undefined;
    const headers = parseHeaders(Buffer.from(message.hdrs ?? "", "base64").toString());
    const place = { stream: this.stream, sequence, storedAt: Date.parse(message.time) };
    return new BusEvent(message.subject, Buffer.from(message.data ?? "", "base64"), headers, place);
  }

  /** Up to `batch` events that come within `ms`. After it, the bus sends no more for this pull. */
  async pull(consumer: string, batch: number, ms: number, stop: AbortSignal): Promise<Msg[]> {
    const { nats, ended } = this.connection;
    const retryAt = performance.now() + Math.min(ms, RETRY_MS);
    const messages: Msg[] = [];
    const changes = new Changes();
    let isOver = false;
    const inbox = nats.subscribe(createInbox(), {
      callback: (error, message) => {
        // Anything but an event is the status that ends a pull.
        isOver ||= !!error || !isStreamCopy(message.reply) || messages.push(message) === batch;
        changes.notify();
      },
    });
    const request = JSON.stringify({ batch, expires: ms * 1e6 });
    const subject = `$JS.API.CONSUMER.MSG.NEXT.${this.stream}.${consumer}`;
    nats.publish(subject, request, { reply: inbox.getSubject() });
    if (await changes.until(() => isOver, ms + RETRY_MS, stop)) inbox.unsubscribe();
    else await within(inbox.drain(), Infinity, ended);
    // A pull that is refused at once must not be repeated at once.
    if (messages.length === 0) await pause(retryAt - performance.now(), stop);
    return messages;
  }

  async #ask<T>(what: string, request?: object, harmlessCode?: number): Promise<T> {
    const off = "JetStream is not enabled on the bus";
    const reply = await this.connection.nats
      .request(`$JS.API.${what}`, JSON.stringify(request), { timeout: REQUEST_MS })
      .catch((error) => {
        if (error instanceof RequestError && error.isNoResponders()) throw new NoStreamError(off);
        throw error instanceof TimeoutError ? new Error("JetStream does not answer") : error;
      });
    const answer = reply.json<T & { error?: { err_code: number; description: string } }>();
    const { error } = answer;
    if (!error || error.err_code === harmlessCode) return answer;
    if (JETSTREAM_OFF.includes(error.err_code)) throw new NoStreamError(off);
    if (error.err_code === NO_STREAM) throw new NoStreamError("the bus has no such stream");
    throw new Error(`JetStream says: ${error.description}`);
  }
}

function consumerFrom(info: ConsumerInfo): Consumer {
  return {
    ...JSON.parse(info.config.description),
    name: info.name,
    start: microseconds(info.config.opt_start_time),
    created: microseconds(info.created),
    waiting: info.num_pending,
    unacknowledged: info.num_ack_pending,
    redelivered: info.num_redelivered,
    acknowledgedThrough: info.ack_floor.stream_seq,
  };
}
