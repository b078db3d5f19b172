/** Reads a NATS message as an event. */

import type { Msg } from "@nats-io/transport-node";
import { BusEvent, type StreamPlace } from "../events.js";

/** A repeated header has its last value. One whose name is not printable ASCII is left out. */
export function parseHeaders(block: string): Record<string, string> {
  const fields = block.matchAll(/\r\n([!-9;-~]+)[ \t]*:([^\r\n]*)/g);
  return Object.fromEntries(Array.from(fields, ([, name, value]) => [name, value?.trim()]));
}

/**
 * It reads the one private name of nats.js in use. The public `headers` throws at a name that it
 * dislikes, which would hide the other headers, and its time grows with the square of their number.
 */
function headerBlock(message: Msg): string {
  const whole = (message as Msg & { _rdata?: Uint8Array })._rdata ?? message.data;
  return Buffer.from(whole.buffer, whole.byteOffset, whole.length - message.data.length).toString();
}

/** The server's word to another client, such as an idle heartbeat, is no event. */
export function isStatus(message: Msg): boolean {
  return message.data.length === 0 && /^NATS\/1\.0 \d{3}\b/.test(headerBlock(message));
}

export function eventOf(message: Msg, place?: StreamPlace): BusEvent {
  return new BusEvent(message.subject, message.data, parseHeaders(headerBlock(message)), place);
}
