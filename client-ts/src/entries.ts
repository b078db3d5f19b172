/** Entries as docs/runtimes.md gives them, and how each becomes the text that is stored. */

import type { Masked, Masker } from "./masking.js";
import { CUT, type Json, type JsonObject } from "./values.js";

export type State = "running" | "done" | "failed";

export interface Line {
  at: number;
  level: string;
  logger: string;
  message: string;
  fields?: JsonObject;
  /** How many lines this one stands for. */
  omitted?: number;
}

export interface Cause {
  topic: string;
  id?: string;
  stream?: string;
  sequence?: number;
  executionId?: string;
  hops?: number;
}

export interface LoggedEvent {
  headers: Json;
  data: Json;
  format: "json" | "text" | "binary";
  size: number;
  exact: boolean;
  text?: string;
  storedAt?: number;
}

interface Common {
  startedAt: number;
  endedAt?: number;
  error?: Json;
  stack?: string;
  cancelled?: true;
  logs?: Line[];
}

export interface RunEntry extends Common {
  id: string;
  workflow: string;
  status: State;
  params?: Json;
  labels?: Record<string, string>;
  trigger?: { id: string; revision: number };
  cause?: Cause;
  event?: LoggedEvent;
  parentExecutionId?: string;
  parentNode?: string;
  nodeCount?: number;
  failedSeq?: number;
}

export interface NodeEntry extends Common {
  seq: number;
  node: string;
  kind: "node" | "sub";
  state: State;
  parentSeq?: number;
  childExecutionId?: string;
  input?: Json;
  result?: Json;
}

export type Entry = RunEntry | NodeEntry;

const PAYLOADS = ["params", "input", "result", "error", "stack"] as const;
const NAMES = ["node", "parentNode"] as const;
const MAX_NAME_LENGTH = 4000;
const MAX_LABEL_LENGTH = 256;

/** A copy with each payload changed, and whether any differs. */
export function withPayloads<E extends Entry>(
  entry: E,
  change: (payload: Json) => Masked<Json>,
): Masked<E> {
  let changes = 0;
  const apply = (payload: Json) => {
    const { value, changed } = change(payload);
    if (changed) changes++;
    return value;
  };
  const copy: Partial<RunEntry & NodeEntry> = { ...entry };
  for (const name of PAYLOADS) {
    if (copy[name] !== undefined) (copy as JsonObject)[name] = apply(copy[name]);
  }
  copy.logs &&= copy.logs.map((line) => {
    if (line.omitted) return line;
    const fields = line.fields && asFields(apply(line.fields));
    return { ...line, message: asString(apply(line.message)), fields };
  });
  if (copy.event && copy.cause) {
    const before = changes;
    copy.event = {
      ...copy.event,
      headers: apply(copy.event.headers),
      data: apply(copy.event.data),
    };
    if (changes > before) copy.event = inexact(copy.event);
    copy.cause = { ...copy.cause, id: header(copy.event.headers, "Nats-Msg-Id") || undefined };
  }
  return { value: copy as E, changed: changes > 0 };
}

/** A copy in which names, labels and payloads are free of the secrets known by now. */
export function hunted<E extends Entry>(entry: E, masker: Masker): Masked<E> {
  const result = withPayloads(entry, (payload) => masker.hunt(payload));
  const copy: Partial<RunEntry & NodeEntry> = result.value;
  const hunt = (text: string, length: number) => {
    const value = cut(masker.hunt(text).value, length);
    result.changed ||= value !== text;
    return value;
  };
  const name = (text: string) => hunt(masker.text(text).value, MAX_NAME_LENGTH);
  for (const field of NAMES) copy[field] &&= name(copy[field]);
  copy.labels &&= Object.fromEntries(
    Object.entries(copy.labels).map(([label, text]) => [label, hunt(text, MAX_LABEL_LENGTH)]),
  );
  if (copy.cause) {
    const topic = name(copy.cause.topic);
    if (topic !== copy.cause.topic) copy.event &&= inexact(copy.event);
    copy.cause = { ...copy.cause, topic };
  }
  return result;
}

/** A copy with a note in place of each payload. Short texts stay, since most are errors. */
export function withoutPayloads<E extends Entry>(entry: E, why: string): E {
  return withPayloads({ ...entry, logs: undefined }, (payload) => {
    const isShort = typeof payload === "string" && payload.length <= 300;
    return { value: isShort ? payload : `<left out: ${why}>`, changed: !isShort };
  }).value;
}

export function serialise(entry: Entry): string {
  const text = JSON.stringify(entry);
  // Half a surrogate pair is not UTF-8, so the service would refuse the entry.
  if (!text.includes("\\ud")) return text;
  return text.replace(/\\\\|\\ud[89a-f]../g, (found) => (found.length > 2 ? "\ufffd" : found));
}

/** Without `text`, which would show what was masked in `data`. */
export function inexact(event: LoggedEvent): LoggedEvent {
  return { ...event, exact: false, text: undefined };
}

/** A header's value whatever the case of its name, or empty text. */
export function header(headers: unknown, name: string): string {
  const wanted = name.toLowerCase();
  const found = Object.entries(headers ?? {}).find(([key]) => key.toLowerCase() === wanted);
  return found ? String(found[1]).trim() : "";
}

export function cut(text: string, length: number): string {
  return text.length <= length ? text : text.slice(0, length - CUT.length) + CUT;
}

export function asFields(value: Json): JsonObject {
  return value && typeof value === "object" && !Array.isArray(value) ? value : { fields: value };
}

export function asString(value: Json): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}
