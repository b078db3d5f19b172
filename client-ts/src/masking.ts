/** Masking, by the rule in docs/secrets.md. No method throws or changes its argument. */

import { mapFields, SecretFinder } from "./secrets/data.js";
import { fromBase64, SecretMemory } from "./secrets/memory.js";
import { couldBeWords, NameRule } from "./secrets/names.js";
import { MASK, masked } from "./secrets/spans.js";
import { type Json, type Snapshot, snapshot } from "./values.js";

export interface MaskingOptions {
  /** `false` turns the default masking off. `redact` still applies. */
  maskSecrets?: boolean;
  /** Names of fields that are no secret, in any case. */
  unmasked?: readonly string[];
  /** Gets each value as JSON data, already masked, and returns what to log. It never gets names. */
  redact?: (value: Json) => unknown;
}

export interface Masked<T> {
  value: T;
  changed: boolean;
}

const LONGEST_REMEMBERED = 16_384;
const SMALLEST_HUNTED_NUMBER = 100_000; // A smaller one may equal a secret by chance.
const FAILED = "<not logged: it could not be masked>";

/** A writer has one `new Masker(options)`, and each root run one `forRun()`, shared by its tree. */
export class Masker {
  readonly #finder: SecretFinder | undefined;
  readonly #writer: Masker | undefined;
  #memory: SecretMemory | undefined; // Most runs never need one.

  constructor(
    readonly options: MaskingOptions = {},
    writer?: Masker,
  ) {
    this.#writer = writer;
    if (options.maskSecrets === false) return;
    const names = (writer ? writer.#finder?.names : undefined) ?? new NameRule(options.unmasked);
    this.#finder = new SecretFinder(names, (secret) => this.#remember(secret.trim()));
  }

  /** A masker with a memory of its own, which also adds to the writer's and hunts for those. */
  forRun(): Masker {
    return new Masker(this.options, this.#writer ?? this);
  }

  /** Grows when this run learns a secret. Entries that it sent before then need another hunt. */
  get version(): number {
    return this.#memory?.version ?? 0;
  }

  /**
   * The snapshot and the first pass, as a value is logged: masks by name and shape, and remembers.
   * For a result, `step` is the node's name, since the text that `fetchApiKey` gives is a secret.
   */
  capture(given: unknown, step = ""): Snapshot & Masked<Json> {
    const finder = this.#finder;
    let inBytes = false;
    const { value, cut, size } = snapshot(
      given,
      finder &&
        ((text) => {
          const shown = this.text(text);
          inBytes ||= shown.changed;
          return shown.value;
        }),
    );
    const isSecret =
      typeof value === "string" &&
      value.length <= LONGEST_REMEMBERED &&
      finder?.names.kind(step) === "last";
    const shown = attempt(value, () => (finder ? finder.data(value, isSecret) : value));
    return { value: shown.value, changed: shown.changed || inBytes, cut, size };
  }

  /** The first pass over a name, a message or a stack. */
  text(value: string): Masked<string> {
    return attempt(value, () => this.#finder?.text(value) ?? value);
  }

  /**
   * Masks the remembered secrets, as an entry is sent. Give it payloads and names, never ids or
   * times. Keep its result in place of the original, because a memory forgets.
   */
  hunt(value: string): Masked<string>;
  hunt(value: Json): Masked<Json>;
  hunt(value: Json): Masked<Json> {
    if (!this.#memory && !this.#writer?.version) return { value, changed: false };
    const memories = [this.#memory, this.#writer ? this.#writer.#memory : undefined];
    const spans = (text: string) => memories.flatMap((memory) => memory?.spans(text) ?? []);
    const inText = (text: string) => {
      const found = spans(text);
      // Base64 that holds a secret counts as one from end to end.
      return spans(fromBase64(text)).length > 0 ? MASK : masked(text, found);
    };
    const inData = (item: Json): Json => {
      if (typeof item === "string") return inText(item);
      if (typeof item === "number" && item >= SMALLEST_HUNTED_NUMBER) {
        return inText(String(item)) === MASK ? MASK : item;
      }
      if (!item || typeof item !== "object") return item;
      if (!Array.isArray(item)) return mapFields(item, inText, inData);
      const shown = item.map(inData);
      return shown.every((each, at) => each === item[at]) ? item : shown;
    };
    return attempt(value, () => inData(value));
  }

  /** The user's `redact`, for a payload after the hunt. If it throws, a note stands in. */
  redact(value: Json): Masked<Json> {
    const { redact } = this.options;
    if (!redact) return { value, changed: false };
    try {
      const result = redact(structuredClone(value));
      if (result instanceof Promise) {
        result.catch(() => {});
        return { value: "<not logged: redact gave a promise>", changed: true };
      }
      const shown = snapshot(result).value;
      return { value: shown, changed: JSON.stringify(shown) !== JSON.stringify(value) };
    } catch {
      return { value: "<not logged: redact threw>", changed: true };
    }
  }

  #remember(secret: string): void {
    if (!secret || secret.length > LONGEST_REMEMBERED || couldBeWords(secret)) return;
    this.#memory ??= new SecretMemory(!this.#writer);
    this.#memory.add(secret);
    // A shorter secret would turn up by chance in other runs.
    const shortest = /^\d+$/.test(secret) ? 8 : 6;
    if (this.#writer && secret.length >= shortest) this.#writer.#remember(secret);
  }
}

/** What cannot be masked, as when the call stack is full, is left out. */
function attempt<T extends Json>(given: T, mask: () => T): Masked<T | string> {
  try {
    const value = mask();
    return { value, changed: value !== given };
  } catch {
    return { value: FAILED, changed: true };
  }
}
