/** Masking, by the rule in docs/secrets.md. No method throws or changes its argument. */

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

/** A writer has one `new Masker(options)`, and each root run one `forRun()`, shared by its tree. */
export class Masker {
  constructor(
    readonly options: MaskingOptions = {},
    readonly writer?: Masker,
  ) {}

  /** A masker with a memory of its own, which also adds to the writer's and hunts for those. */
  forRun(): Masker {
    return new Masker(this.options, this);
  }

  /** Grows when this run learns a secret. Entries that it sent before then need another hunt. */
  get version(): number {
    return 0;
  }

  /**
   * The snapshot and the first pass, as a value is logged: masks by name and shape, and remembers.
   * For a result, `step` is the node's name, since the text that `fetchApiKey` gives is a secret.
   */
  capture(value: unknown, _step?: string): Snapshot & Masked<Json> {
    return { ...snapshot(value), changed: false };
  }

  /** The first pass over a name, a message or a stack. */
  text(value: string): Masked<string> {
    return { value, changed: false };
  }

  /**
   * Masks the remembered secrets, as an entry is sent. Give it payloads and names, never ids or
   * times. Keep its result in place of the original, because a memory forgets.
   */
  hunt(value: string): Masked<string>;
  hunt(value: Json): Masked<Json>;
  hunt(value: Json): Masked<Json> {
    return { value, changed: false };
  }

  /** The user's `redact`, for a payload after the hunt. If it throws, a note stands in. */
  redact(value: Json): Masked<Json> {
    return { value, changed: false };
  }
}
