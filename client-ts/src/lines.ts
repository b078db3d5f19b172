/** The log lines of a run or a node. */

import { stripVTControlCharacters } from "node:util";
import { asFields, asString, cut, type Line } from "./entries.js";
import type { Masker } from "./masking.js";

const FIRST_LINES = 50;
const LAST_LINES = 50;
const MAX_MESSAGE_LENGTH = 4000;
const MAX_FIELDS_LENGTH = 8000; // A hundred lines must fit in one entry, beside its payloads.

export interface LineOptions {
  /** Such as `WARNING` or `ERROR`. The default is `INFO`. */
  level?: string;
  /** The name of the part of the program that speaks. */
  logger?: string;
}

export function lineOf(
  at: number,
  message: unknown,
  fields: unknown,
  { level = "INFO", logger = "" }: LineOptions,
  masker: Masker,
): Line {
  // The fields go first, since the message may quote a secret that only they name.
  const captured = fields == null ? undefined : masker.capture(fields);
  const plain = typeof message === "string" ? stripVTControlCharacters(message) : message;
  const text = asString(masker.capture(plain).value);
  const isLong = text.length > MAX_MESSAGE_LENGTH;
  const note = `<left out: the line's fields are over ${MAX_FIELDS_LENGTH} characters>`;
  return {
    at,
    level: cut(String(level).toUpperCase(), 20),
    logger: cut(String(logger), 200),
    message: isLong ? cut(masker.hunt(text).value, MAX_MESSAGE_LENGTH) : text,
    fields: captured && asFields(captured.size > MAX_FIELDS_LENGTH ? note : captured.value),
  };
}

/** Keeps the first and the last lines, with a count between. Gives how much their size grew. */
export function append(lines: Line[], line: Line): number {
  lines.push(line);
  if (lines.length <= FIRST_LINES + LAST_LINES) return sizeOf(line);
  const earlier = lines[FIRST_LINES]?.omitted ?? 0;
  const removed = lines.splice(FIRST_LINES, earlier ? 2 : 1).at(-1) as Line;
  const omitted = earlier + 1;
  const message = omitted === 1 ? "1 line is left out" : `${omitted} lines are left out`;
  const note = { at: removed.at, level: "INFO", logger: "rp-dag-client", message, omitted };
  lines.splice(FIRST_LINES, 0, note);
  return sizeOf(line) - sizeOf(removed);
}

function sizeOf(line: Line): number {
  return JSON.stringify(line).length;
}
