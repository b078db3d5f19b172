/** Where a run came from: the event that fired it, or the node that delegated to it. */

import { isUtf8 } from "node:buffer";
import { unescape as decode } from "node:querystring";
import { type Cause, cut, header, inexact, type LoggedEvent } from "./entries.js";
import type { BusEvent } from "./events.js";
import type { Masker } from "./masking.js";
import { warnOnce } from "./warn.js";

const EXECUTION_ID_HEADER = "Rp-Dag-Execution-Id";
const HOPS_HEADER = "Rp-Dag-Hops";
const CONTEXT_VERSION = "rpdag1";
const MAX_EXACT_LENGTH = 4 * 1024 * 1024;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** What a child run gets from the node that delegated to it. */
export interface Parent {
  runId: string;
  node: string;
  childId: string;
  hops: number;
  /** The same in every run of one tree. */
  tree: string;
}

export function writeContext({ runId, node, childId, hops, tree }: Parent): string {
  return [CONTEXT_VERSION, runId, cut(node, 200), childId, `${hops}`, tree].map(encode).join(":");
}

export function readContext(context: unknown): Parent | undefined {
  if (!context) return undefined;
  const parts = `${context}`.split(":").map((part) => decode(part));
  const [version, runId, node = "", childId, hops = "", tree = ""] = parts;
  if (parts.length === 6 && version === CONTEXT_VERSION && runId && childId) {
    return { runId, node, childId, hops: parseHops(hops), tree };
  }
  warnOnce("`parent` is not a node's context, so the run is logged without a parent");
  return undefined;
}

export function chainHeaders(runId: string, hops: number): Record<string, string> {
  return { [EXECUTION_ID_HEADER]: encode(runId), [HOPS_HEADER]: `${hops}` };
}

export function causeOf({ topic, headers, place }: BusEvent): Cause {
  return {
    topic: topic.toString(),
    stream: place && String(place.stream),
    sequence: place && Number(place.sequence),
    executionId: decode(header(headers, EXECUTION_ID_HEADER)) || undefined,
    hops: parseHops(header(headers, HOPS_HEADER)) || undefined,
  };
}

/** The copy of its event that a run keeps, and about how large it is. */
export function loggedEvent(event: BusEvent, masker: Masker): [LoggedEvent, number] {
  const { format, value, text, isWhole } = readBody(Buffer.from(event.data));
  const headers = masker.capture(event.headers ?? {});
  const data = masker.capture(value);
  const logged: LoggedEvent = {
    headers: headers.value,
    data: data.value,
    format,
    size: event.data.length,
    exact: true,
    text,
    storedAt: event.place && Number(event.place.storedAt),
  };
  const size = headers.size + data.size;
  const exactSize = size + (text?.length ?? 0);
  const isAltered = [headers, data].some((part) => part.changed || part.cut);
  const isExact = isWhole && !isAltered && exactSize <= MAX_EXACT_LENGTH;
  return isExact ? [logged, exactSize] : [inexact(logged), size];
}

function readBody(body: Buffer) {
  if (!isUtf8(body)) {
    return { format: "binary", value: body.toString("latin1"), isWhole: true } as const;
  }
  const text = body.toString();
  const json = text.replace(/^\ufeff/, "");
  try {
    const parsed = JSON.parse(json);
    // A repeated name would leave a value in the text that masking never saw.
    const isWhole = countStrings(json) === countStrings(JSON.stringify(parsed));
    // A long id keeps its digits as text, where a number would be rounded.
    const quoted = json.replace(STRING_OR_NUMBER, (token) =>
      /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${token}"` : token,
    );
    const value: unknown = quoted === json ? parsed : JSON.parse(quoted);
    return { format: "json", value, text, isWhole } as const;
  } catch {
    return { format: "text", value: text, isWhole: true } as const;
  }
}

function countStrings(json: string): number {
  return json.match(STRING_OR_NUMBER)?.filter((token) => token[0] === '"').length ?? 0;
}

function parseHops(text: string): number {
  return /^\d{1,9}$/.test(text) ? Number(text) : 0;
}

/** The buffer mends half a surrogate pair, on which `encodeURIComponent` would throw. */
function encode(text: string): string {
  return encodeURIComponent(Buffer.from(text).toString());
}
