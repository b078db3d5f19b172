/** Remembers secrets, and finds them however they are escaped, encoded or cut short. */

import { unescape as percentDecoded } from "node:querystring";
import { CUT } from "../values.js";
import { couldBeWords } from "./names.js";
import type { Span } from "./spans.js";

const KEPT = 256; // A memory keeps this many of its first secrets, and as many of its latest.
const MAX_READINGS = 64;
const MAX_ESCAPINGS = 3;
const COMPARED = 64; // A fragment that agrees with a secret this far is a part of it.
// What follows "Bearer", each cookie's value, and each line of a key.
const PARTS = /(?:^[A-Za-z]+ (?=\S+$)|(?:^|; ?)[\w.-]+=|\n)([\w+/.%~-]{12,}=*)/g;
// One character, as a URL, as JSON or `util.inspect`, and as SQL write it. Each is undone on its
// own, since a secret may hold what looks like another's escape.
const ESCAPES = [
  /%[c-f][\da-f](?:%[89ab][\da-f]){1,3}|%[\da-f]{2}/gi,
  /\\(?:u[\da-f]{4}|x[\da-f]{2}|.)/gi,
  /''/g,
];
const CONTROLS: Record<string, string> = { n: "\n", r: "\r", t: "\t", b: "\b", f: "\f" };
// Where the writer, `util.inspect` or a library left something out.
const ELISION = /… <cut>|(?:' ?| )?\.{3,}(?: \(\d+ characters truncated\) \.{3} )?|…/g;
const ALPHANUMERIC = /[\p{L}\p{N}]/u;

export class SecretMemory {
  /** Grows with each secret that it learns. */
  version = 0;
  readonly #readings = new Map<string, string[]>();
  readonly #latest: string[] = [];
  // The readings by their first and last three characters, so that their number costs little.
  readonly #heads = new Map<number, string[]>();
  readonly #tails = new Map<number, string[]>();

  /** With `sparesWords`, "postgres..." is no start of "postgres-4711". */
  constructor(readonly sparesWords: boolean) {}

  add(found: string): void {
    if (this.#readings.has(found)) return;
    const secret = structuredClone(found); // A slice would keep its whole text in memory.
    const readings = readingsOf(secret);
    if (this.version++ >= KEPT) this.#latest.push(secret);
    this.#readings.set(secret, readings);
    for (const list of this.#listsOf(readings)) list.items.push(list.reading);
    if (this.#latest.length > KEPT) this.#forget(this.#latest.shift() ?? "");
  }

  /** Where the text has secrets, as it is or with its escapes undone. */
  spans(text: string): Span[] {
    return viewsOf(text).flatMap((view) => {
      let spans = this.#copies(view.text).concat(this.#fragments(view.text));
      for (let { source } = view; source && spans.length > 0; source = source.view.source) {
        const origins = originsOf(source.view.text, source.escapes);
        spans = spans.map((span) => span.map((at) => origins[at]) as Span);
      }
      return spans;
    });
  }

  #forget(secret: string): void {
    for (const { index, key, items, reading } of this.#listsOf(this.#readings.get(secret) ?? [])) {
      items.splice(items.indexOf(reading), 1);
      if (items.length === 0) index.delete(key);
    }
    this.#readings.delete(secret);
  }

  *#listsOf(readings: string[]) {
    for (const reading of readings) {
      for (const [index, at] of [
        [this.#heads, 0],
        [this.#tails, reading.length - 3],
      ] as const) {
        const key = trigram(reading, at);
        const items = index.get(key) ?? [];
        index.set(key, items);
        yield { index, key, items, reading };
      }
    }
  }

  /** A short secret could be ordinary text too, so it is found only as a word, or only in quotes. */
  #copies(text: string): Span[] {
    const candidates = new Set<string[]>();
    for (let at = 0; at + 3 <= text.length; at++) {
      const readings = this.#tails.get(trigram(text, at));
      if (readings) candidates.add(readings);
    }
    const spans: Span[] = [];
    for (const secret of [...candidates].flat()) {
      const isLong = secret.length >= (/^\p{L}+$/u.test(secret) ? 12 : 8);
      const quotes = /^(["'`]).{1,3}\1$/s.test(secret) ? 1 : 0;
      for (let at = text.indexOf(secret); at >= 0; at = text.indexOf(secret, at + secret.length)) {
        const end = at + secret.length;
        const isWord = isEdge(text[at - 1]) && isEdge(text[end]);
        if (isLong || isWord || quotes) spans.push([at + quotes, end - quotes]);
      }
    }
    return spans;
  }

  /** A secret's start just before an elision, and its end just after. */
  #fragments(text: string): Span[] {
    if (!text.includes("...") && !text.includes("…")) return [];
    const spans: Span[] = [];
    const elisions = [...text.matchAll(ELISION)];
    for (const [number, { 0: elision, index: end }] of elisions.entries()) {
      for (let at = elisions[number - 1]?.index ?? 0; at + 3 <= end; at++) {
        const secrets = this.#heads.get(trigram(text, at));
        // Dots are common in text, so beside them it takes a longer fragment, as a word.
        if (!secrets || (elision !== CUT && (end - at < 4 || !isEdge(text[at - 1])))) continue;
        const head = text.slice(at, Math.min(end, at + COMPARED));
        if (!secrets.some((each) => each.length >= end - at && each.startsWith(head))) continue;
        if (elision === CUT || !this.sparesWords || !couldBeWords(head)) spans.push([at, end]);
        break;
      }
      const start = end + elision.length;
      for (let at = elisions[number + 1]?.index ?? text.length; at >= start + 4; at--) {
        const secrets = this.#tails.get(trigram(text, at - 3));
        if (!secrets || !isEdge(text[at])) continue;
        const tail = text.slice(Math.max(start, at - COMPARED), at);
        if (!secrets.some((each) => each.length >= at - start && each.endsWith(tail))) continue;
        spans.push([start, at]);
        break;
      }
    }
    return spans;
  }
}

/** The text that a Base64 text stands for, or an empty one. Bytes are logged as Base64. */
export function fromBase64(text: string): string {
  const isBase64 = text.length % 4 === 0 && /^[A-Za-z\d+/]+={0,2}$/.test(text);
  return isBase64 ? Buffer.from(text, "base64").toString() : "";
}

/** The secret, what it may stand for, and its parts that may turn up alone. */
function readingsOf(secret: string): string[] {
  const inForm = secret.includes("+") ? viewsOf(secret.replaceAll("+", " ")) : [];
  const plain = [...viewsOf(secret), ...inForm].map(({ text }) => text);
  const parts = plain.flatMap((each) => Array.from(each.matchAll(PARTS), (part) => part[1] ?? ""));
  // Bytes are logged as Base64, and Basic authentication is `user:password` in it.
  const decoded = fromBase64(secret.replace(/^Basic /, "")).match(/^[ -~]{6,}$/)?.[0] ?? "";
  const password = decoded.slice(decoded.indexOf(":") + 1);
  const others = [...plain, secret.replaceAll(" ", "+"), decoded, password, ...parts];
  const readings = new Set([secret, ...others.filter((each) => each && !couldBeWords(each))]);
  return [...readings]
    .slice(0, MAX_READINGS)
    .flatMap((each) => (each.length > 3 ? [each] : [`'${each}'`, `"${each}"`]));
}

type View = { text: string; depth: number; source?: { view: View; escapes: RegExp } };

/** The text, and what it may stand for if it was escaped, even several times. */
function viewsOf(given: string): View[] {
  const views: View[] = [{ text: given, depth: 0 }];
  for (const view of /[%\\]|''/.test(given) ? views : []) {
    for (const escapes of view.depth < MAX_ESCAPINGS ? ESCAPES : []) {
      const text = view.text.replace(escapes, character);
      if (views.some((each) => each.text === text)) continue;
      views.push({ text, depth: view.depth + 1, source: { view, escapes } });
    }
  }
  return views;
}

function character(escaped: string): string {
  if (escaped[0] === "%") return percentDecoded(escaped);
  const code = escaped.slice(1);
  if (code.length > 1) return String.fromCharCode(Number.parseInt(code.slice(1), 16));
  return CONTROLS[code] ?? code;
}

/** For each position in the unescaped text, the one in this text. */
function originsOf(text: string, escapes: RegExp): number[] {
  const origins = [];
  let at = 0;
  for (const { 0: escaped, index } of text.matchAll(escapes)) {
    while (at < index) origins.push(at++);
    for (let left = character(escaped).length; left > 0; left--) origins.push(index);
    at += escaped.length;
  }
  while (at <= text.length) origins.push(at++);
  return origins;
}

function trigram(text: string, at: number): number {
  return (text.charCodeAt(at) << 14) ^ (text.charCodeAt(at + 1) << 7) ^ text.charCodeAt(at + 2);
}

function isEdge(neighbour = ""): boolean {
  return !ALPHANUMERIC.test(neighbour);
}
