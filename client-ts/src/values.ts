/** Any value as bounded JSON data. It is copied when it is logged, so later changes do not show. */

/// <reference lib="es2024.string" />

import { isUtf8 } from "node:buffer";
import { types } from "node:util";

export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

/** Ends a text that was cut short. */
export const CUT = "… <cut>";

export interface Snapshot {
  value: Json;
  /** Whether a part was left out for its size, its depth or a cycle. */
  cut: boolean;
  /** About how many characters its JSON has, for a queue's bound. */
  size: number;
}

// A node's input, result and error together stay well under the service's 16 MiB.
const MAX_BYTES = 4 * 1024 * 1024;
const WHOLE = { items: 50_000, characters: MAX_BYTES };
const PREVIEW = { items: 1_000, characters: 64_000 };
const MAX_DEPTH = 100;
const MAX_BIGINT = 10n ** 4000n; // Writing out a longer one takes more than linear time.
const SMALL_TEXT = 200;
const FEW_FIELDS = 10;
const TOO_LARGE = Symbol();
const TYPED_ARRAY = Object.getPrototypeOf(Uint8Array.prototype);

/**
 * Never throws, and runs none of the value's code. `undefined` becomes `null`.
 * `maskBytes` gets bytes as text, before Base64 hides what they say.
 */
export function snapshot(value: unknown, maskBytes?: (text: string) => string): Snapshot {
  try {
    const whole = new Walk(WHOLE, maskBytes).over(value);
    // A character takes at most six bytes, so most values need no exact count.
    if (whole.size * 6 <= MAX_BYTES) return whole;
    if (Buffer.byteLength(JSON.stringify(whole.value)) <= MAX_BYTES) return whole;
  } catch {}
  try {
    return { ...new Walk(PREVIEW, maskBytes).over(value), cut: true };
  } catch {
    return { value: "<not logged: the call stack is full>", cut: true, size: 40 };
  }
}

/** Adds a field, even one named `__proto__`. A name that is taken gets the number `position`. */
export function addField(object: JsonObject, name: string, value: Json, position: number): void {
  if (name in object) {
    const free = Object.hasOwn(object, name) ? `${name} #${position}` : name;
    const field = { value, enumerable: true, writable: true, configurable: true };
    Object.defineProperty(object, free, field);
  } else object[name] = value;
}

class Walk {
  #items = 0;
  #characters = 0;
  #cut = false;
  readonly #parents: object[] = [];

  constructor(
    readonly limit: typeof WHOLE,
    readonly maskBytes?: (text: string) => string,
  ) {}

  over(value: unknown): Snapshot {
    return { value: this.#of(value), cut: this.#cut, size: this.#characters + 8 * this.#items };
  }

  #of(value: unknown): Json {
    this.#items++;
    if (typeof value === "string") return this.#text(value);
    if (typeof value === "number") return Number.isFinite(value) ? value : null;
    if (typeof value === "boolean") return value;
    if (value === undefined || value === null) return null;
    if (typeof value === "function") return "<Function>";
    if (typeof value === "bigint" && (value > MAX_BIGINT || value < -MAX_BIGINT)) {
      return this.#leftOut("the number is too long");
    }
    if (typeof value !== "object") return this.#text(String(value));
    if (types.isProxy(value)) return "<Proxy>";
    if (this.#parents.includes(value)) return this.#leftOut("it contains itself");
    if (this.#parents.length >= MAX_DEPTH) return this.#leftOut("it is nested too deeply");
    this.#parents.push(value);
    try {
      return this.#object(value);
    } catch (error) {
      if (error === TOO_LARGE) throw error;
      return this.#leftOut(`a ${className(value)} could not be read`);
    } finally {
      this.#parents.pop();
    }
  }

  #object(value: object): Json {
    if (Array.isArray(value)) return this.#list(value.length, (index) => own(value, index));
    if (Object.getPrototypeOf(value) === Object.prototype) return this.#instance(value);
    if (types.isDate(value)) {
      const time = Date.prototype.getTime.call(value);
      return this.#of(Number.isNaN(time) ? null : new Date(time).toISOString());
    }
    if (types.isMap(value)) {
      return this.#fields(
        Reflect.get(Map.prototype, "size", value),
        Map.prototype.entries.call(value),
      );
    }
    if (types.isSet(value)) {
      const items = Set.prototype.values.call(value);
      return this.#list(Reflect.get(Set.prototype, "size", value), () => items.next().value);
    }
    if (types.isAnyArrayBuffer(value)) return this.#bytes(new Uint8Array(value));
    if (types.isUint8Array(value)) return this.#bytes(value);
    if (types.isTypedArray(value)) {
      return this.#list(Reflect.get(TYPED_ARRAY, "length", value), (index) => value[index]);
    }
    const standIn = STAND_INS.get(inherited(value, Symbol.toStringTag));
    if (standIn) return this.#of(standIn(value));
    if (types.isNativeError(value) || chain(value).includes(Error.prototype)) {
      const names = new Set(["name", "message", ...Object.keys(value), "cause", "errors"]);
      return this.#fields(names.size, entries(value, names, inherited));
    }
    // A socket or a stream leads to much of the process, and none of that is the user's data.
    if (inherited(value, "emit") || types.isBoxedPrimitive(value)) return `<${className(value)}>`;
    return this.#instance(value);
  }

  #instance(value: object): Json {
    // A `toJSON` may be there to hide fields. That of axios's headers hides none.
    if (typeof inherited(value, "toJSON") === "function" && className(value) !== "AxiosHeaders") {
      return `<${className(value)}>`;
    }
    const names = Object.keys(value);
    if (names.length === 0 && className(value) !== "Object") return `<${className(value)}>`;
    return this.#fields(names.length, entries(value, names, own));
  }

  #list(length: number, item: (index: number) => unknown): Json {
    const list: Json[] = [];
    while (list.length < length && this.#hasRoom()) list.push(this.#of(item(list.length)));
    if (list.length < length) list.push(`<cut: ${this.#excess(length - list.length)} more items>`);
    return list;
  }

  /** Small fields go first, and a few may overdraw, so that no value is cut off from its name. */
  #fields(count: number, fields: Iterable<[unknown, unknown]>): Json {
    const object: JsonObject = {};
    const large: [string, unknown][] = [];
    const overdraft = this.limit === PREVIEW && this.#items <= 2 * PREVIEW.items ? FEW_FIELDS : 0;
    let taken = 0;
    for (const [key, item] of fields) {
      if (taken >= overdraft && !this.#hasRoom()) break;
      taken++;
      this.#items += item === undefined ? 1 : 0;
      if (item === undefined) continue;
      const name = this.#name(key);
      const isLarge =
        typeof item === "string" ? item.length > SMALL_TEXT : item && typeof item === "object";
      const waits = isLarge && this.limit === PREVIEW && !Object.hasOwn(object, name);
      if (waits) large.push([name, item]);
      this.#items += waits ? 1 : 0;
      addField(object, name, waits ? null : this.#of(item), taken);
    }
    for (const [name, item] of large) object[name] = this.#of(item);
    if (taken < count) object["<cut>"] = `${this.#excess(count - taken)} more fields`;
    return object;
  }

  #name(key: unknown): string {
    const shown = typeof key === "string" ? key : this.#of(key);
    let name = typeof shown === "string" ? shown : JSON.stringify(shown);
    // The end of a name says whether it is a secret's.
    if (this.limit === PREVIEW && name.length > SMALL_TEXT) name = `...${name.slice(-SMALL_TEXT)}`;
    return this.#text(name, SMALL_TEXT + 3);
  }

  #text(text: string, atLeast = SMALL_TEXT): string {
    const room = Math.max(this.limit.characters - this.#characters, atLeast);
    this.#characters += Math.min(text.length, room);
    if (text.length <= room) return text.toWellFormed();
    this.#excess(text.length - room);
    // A slice alone would keep the whole text in memory.
    return (
      structuredClone(text.slice(0, room).replace(/[\ud800-\udbff]$/, "")).toWellFormed() + CUT
    );
  }

  #bytes(view: Uint8Array): string {
    const length = Reflect.get(TYPED_ARRAY, "length", view);
    const room = Math.max(this.limit.characters - this.#characters, SMALL_TEXT);
    if (length > room * 0.7) return `<cut: ${this.#excess(length)} bytes>`;
    const bytes = Buffer.from(new Uint8Array(view).buffer);
    const encoding = isUtf8(bytes) ? "utf8" : "latin1";
    const text = this.maskBytes?.(bytes.toString(encoding));
    const base64 = (text === undefined ? bytes : Buffer.from(text, encoding)).toString("base64");
    this.#characters += base64.length;
    return base64;
  }

  #hasRoom(): boolean {
    return this.#items <= this.limit.items && this.#characters < this.limit.characters;
  }

  /** How much does not fit, for a preview's note. The walk over the whole value gives up here. */
  #excess(count: number): string {
    if (this.limit === WHOLE) throw TOO_LARGE;
    return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
  }

  #leftOut(why: string): string {
    this.#cut = true;
    this.#characters += why.length;
    return `<not logged: ${why}>`;
  }
}

/** The web's classes keep their data behind getters. Only the platform's own are called. */
const STAND_INS = new Map<unknown, (value: object) => unknown>([
  ["URL", (value) => Reflect.get(URL.prototype, "href", value)],
  ["URLSearchParams", (value) => URLSearchParams.prototype.toString.call(value)],
  ["Headers", (value) => new Map(Headers.prototype.entries.call(value))],
  ["Request", (value) => read(Request.prototype, value, "method", "url", "headers")],
  ["Response", (value) => read(Response.prototype, value, "status", "url", "headers")],
  ["DOMException", (value) => read(DOMException.prototype, value, "name", "message")],
]);

function read(prototype: object, value: object, ...names: string[]): object {
  return Object.fromEntries(names.map((name) => [name, Reflect.get(prototype, name, value)]));
}

function* entries(
  value: object,
  names: Iterable<string>,
  get: typeof own,
): Iterable<[string, unknown]> {
  for (const name of names) yield [name, get(value, name)];
}

function own(value: object, key: PropertyKey): unknown {
  const field = Object.getOwnPropertyDescriptor(value, key);
  return field?.get ? "<getter>" : field?.value;
}

function inherited(value: object, key: PropertyKey): unknown {
  const holder = chain(value).find((each) => Object.hasOwn(each, key));
  return holder && own(holder, key);
}

/** The object and its prototypes, up to any proxy, whose traps are the value's own code. */
function chain(value: object): object[] {
  const objects = [];
  for (let at = value; at && !types.isProxy(at); at = Object.getPrototypeOf(at)) objects.push(at);
  return objects;
}

function className(value: object): string {
  const type = inherited(value, "constructor");
  const name = typeof type === "function" && inherited(type, "name");
  return typeof name === "string" && name ? name.slice(0, 80).toWellFormed() : "Object";
}
