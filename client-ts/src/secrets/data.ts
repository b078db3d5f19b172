/** Secrets in JSON data. What holds none is given back as it is, so `===` tells of a change. */

import { addField, type Json, type JsonObject } from "../values.js";
import { commandSpans } from "./commands.js";
import { isAboutSecret, isLiteral, isSecretHere, type NameRule } from "./names.js";
import { closingQuote, MASK, masked, type Span } from "./spans.js";
import { mayHoldSecret, secretSpans } from "./text.js";

// In {"name": "DB_PASSWORD", "value": "…"}.
const NAME_KEYS = ["name", "Name", "key", "Key", "ParameterKey"];
const VALUE_KEYS = new Set(["value", "Value", "values", "ParameterValue"]);
const USER_KEYS = [
  "user",
  "username",
  "userName",
  "user_name",
  "login",
  "User",
  "Username",
  "USER",
];
const USER_AND_PASSWORD = new Set<unknown>(["auth", "basic_auth", "credentials"]);
const IDENTIFIER = /^[A-Za-z_ ]{1,24}$/;
// biome-ignore lint/suspicious/noControlCharactersInRegex: A terminal's colour codes start with one.
const COLOUR = /(?:\x1b|\\{1,4}(?:x1[bB]|u001b))\[[\d;]{0,40}m/g;
const SMALLEST_SECRET_NUMBER = 1000; // `cookies: 3` is a count.

/** Masks by name and shape, and tells `found` each secret. */
export class SecretFinder {
  constructor(
    readonly names: NameRule,
    readonly found: (secret: string) => void,
  ) {}

  text(text: string): string {
    if (!mayHoldSecret(text)) return text;
    // Colour codes may stand between a name and its value.
    const plain = text.replace(COLOUR, "");
    const spans = this.#report(plain, secretSpans(plain, this.names));
    const shown = masked(plain, /^[[{]/.test(plain) ? spans.concat(this.#inJson(plain)) : spans);
    return shown === plain ? text : shown;
  }

  /** `isSecret` says that the value stands under a secret's name, and `key` where it stands. */
  data(value: Json, isSecret = false, key?: string | number): Json {
    if (Array.isArray(value)) return this.#list(value, isSecret, key);
    if (value && typeof value === "object") return this.#object(value, isSecret);
    if (!isSecret) return typeof value === "string" ? this.text(value) : value;
    const isNumber = Number.isInteger(value) && Number(value) >= SMALLEST_SECRET_NUMBER;
    if (typeof value === "string" ? !isLiteral(value) : !isNumber) return value;
    this.text(String(value)); // It may have parts that turn up alone.
    this.found(String(value));
    return MASK;
  }

  #object(object: JsonObject, isSecret: boolean): Json {
    const hides = (name: string, item: Json) => {
      const kind = this.names.kind(name);
      if (kind === "last" || kind === "inner" || (isSecret && !isAboutSecret(name))) return true;
      if (VALUE_KEYS.has(name)) return NAME_KEYS.some((key) => this.#namesSecret(object[key]));
      if (kind === "plain" || typeof item !== "string") return false;
      return isSecretHere(
        name,
        item,
        USER_KEYS.some((key) => key in object),
      );
    };
    return mapFields(
      object,
      (name) => (/^\w*$/.test(name) && name.length < 20 ? name : this.text(name)),
      (item, name) => this.data(item, hides(name, item), name),
    );
  }

  #list(list: Json[], isSecret: boolean, key?: string | number): Json {
    const isCommand = list.some((item) => typeof item === "string" && item.startsWith("-"));
    const items = isCommand ? this.#command(list) : list;
    const followsItsName = (item: Json, index: number) => {
      if (key === "rawHeaders") return index % 2 === 1 && this.#namesSecret(list[index - 1]);
      if (list.length !== 2 || index !== 1) return false;
      // Outside a list of pairs, ["password", "email"] is likelier to be two names.
      const isName = typeof item === "string" && IDENTIFIER.test(item);
      if (USER_AND_PASSWORD.has(key)) return typeof item === "string" && !isName;
      return this.#namesSecret(list[0]) && (typeof key === "number" || !isName);
    };
    const shown = items.map((item, at) =>
      this.data(item, isSecret || followsItsName(item, at), at),
    );
    return shown.every((item, at) => item === list[at]) ? list : shown;
  }

  /** A program's arguments, which are read as one line. */
  #command(list: Json[]): Json[] {
    const words = list.map((item) =>
      typeof item === "object" ? "" : `${item}`.replaceAll("\0", " "),
    );
    const line = `\0${words.join("\0")}\0`;
    // A quote that one word leaves open does not take in the next.
    const spans = Array.from(
      commandSpans(line.replaceAll("\n", " "), this.names),
      ([start, end]): Span => [
        start,
        start + line.slice(start, end).split("\0", 1).join("").length,
      ],
    );
    const shown = masked(line, this.#report(line, spans)).split("\0");
    return list.map((item, at) => (shown[at + 1] === words[at] ? item : (shown[at + 1] ?? MASK)));
  }

  /** Text that is whole JSON is read as data too, where a name may be far from its value. */
  #inJson(text: string): Span[] {
    const secrets = new Set<string>();
    try {
      new SecretFinder(this.names, (secret) => secrets.add(secret)).data(JSON.parse(text));
    } catch {
      return []; // It is no JSON, or too deep to be read as data.
    }
    for (const secret of secrets) this.found(secret);
    const spans: Span[] = [];
    for (let start = text.indexOf('"') + 1; start > 0 && secrets.size > 0; ) {
      const end = text.indexOf('"', closingQuote(text, start, '"'));
      const isSecret = secrets.has(JSON.parse(text.slice(start - 1, end + 1)));
      if (isSecret && text[end + 1] !== ":") spans.push([start, end]);
      start = text.indexOf('"', end + 1) + 1;
    }
    return spans;
  }

  #report(text: string, candidates: Iterable<Span>): Span[] {
    const spans = [...candidates].filter((span) => isLiteral(text.slice(...span)));
    for (const span of spans) this.found(text.slice(...span));
    return spans;
  }

  /** With a space it is a title, such as "Reset password", and with a dash an option. */
  #namesSecret(name: Json | undefined): boolean {
    return typeof name === "string" && !/^-| /.test(name) && this.names.isSecret(name);
  }
}

/** Makes a copy only if a name or an item changes. */
export function mapFields(
  object: JsonObject,
  mapName: (name: string) => string,
  mapItem: (item: Json, name: string) => Json,
): JsonObject {
  let changed = false;
  const fields = Object.keys(object).map((name): [string, Json] => {
    const item = object[name] as Json;
    const field: [string, Json] = [mapName(name), mapItem(item, name)];
    changed ||= field[0] !== name || field[1] !== item;
    return field;
  });
  if (!changed) return object;
  const copy = {};
  for (const [index, [name, item]] of fields.entries()) addField(copy, name, item, index + 1);
  return copy;
}
