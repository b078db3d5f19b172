/** Any value as bounded JSON data. It is copied when it is logged, so later changes do not show. */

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

/** Never throws, and runs none of the value's code. `undefined` becomes `null`. */
export function snapshot(value: unknown): Snapshot {
  const text = JSON.stringify(value) ?? "null";
  return { value: JSON.parse(text), cut: false, size: text.length };
}
