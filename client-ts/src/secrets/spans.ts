/** Places in a text, and ways to find where a value ends in linear time. */

import { CUT } from "../values.js";

export type Span = [start: number, end: number];

export const MASK = "<redacted>";
/** It is escaped in JSON inside JSON, and `util.inspect` uses backticks too. */
export const QUOTE = "\\\\{0,7}[\"'`]";

/** A pattern that is put together from parts. Line breaks and their indents are left out. */
export function pattern(flags: string) {
  return (source: TemplateStringsArray, ...parts: string[]) =>
    new RegExp(String.raw(source, ...parts).replace(/\n */g, ""), flags);
}

/** Tries a sticky pattern at this position, or a global one from there on. */
export function matchAt(regExp: RegExp, text: string, at: number): RegExpExecArray | null {
  regExp.lastIndex = at;
  return regExp.exec(text);
}

/** Where repeats of a sticky pattern end. Unlike `(?:…)*`, it never backtracks or fills a stack. */
export function skip(piece: RegExp, text: string, start: number): number {
  let end = start;
  for (piece.lastIndex = start; piece.test(text); ) end = piece.lastIndex;
  return end;
}

const inQuotes = new Map<string, RegExp>();

/** Where a string ends, which is the line's end if it was cut short. */
export function closingQuote(text: string, start: number, quote: string): number {
  let piece = inQuotes.get(quote);
  if (!piece) {
    const [mark, escapes] = [quote.slice(-1), String(quote.length - 1)];
    // `util.inspect` writes a text of several lines as strings that are joined by a plus.
    piece =
      quote === mark
        ? pattern("y")`[^\\\n${mark}]+|\\n${mark} \+\n *${mark}|\\.|${mark}${mark}(?=\w)`
        : pattern("y")`[^\\\n]+|(?!\\{${escapes}}${mark})\\+`;
    inQuotes.set(quote, piece);
  }
  const end = skip(piece, text, start);
  return text.endsWith(CUT, end) ? Math.max(start, end - CUT.length) : end;
}

/** With one mask in place of each run of overlapping spans. */
export function masked(text: string, spans: Span[]): string {
  let result = "";
  let done = 0;
  for (const [start, end] of spans.sort((a, b) => a[0] - b[0])) {
    if (start > done || !result) result += text.slice(done, start) + MASK;
    done = Math.max(done, end);
  }
  return result ? (result + text.slice(done)).toWellFormed() : text;
}
