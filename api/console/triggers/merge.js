// Comparing and merging the editable fields of a trigger.

/** @import {Trigger} from "../shared/types.js" */
import { entriesOf, isObject, jsonText, objectOf } from "../shared/json.js";

/** @typedef {Partial<Trigger>} Fields */

/** @type {(keyof Trigger)[]} */
const FIELDS = ["name", "topic", "script", "params", "enabled", "owner", "expect"];

/**
 * The fields of `after` that differ from `before`, as the body of an update.
 * @param {Fields} before
 * @param {Fields} after
 * @returns {Fields}
 */
export function changedFields(before, after) {
  const names = FIELDS.filter((name) => !same(before[name] ?? null, after[name] ?? null));
  return Object.fromEntries(names.map((name) => [name, after[name] ?? null]));
}

/**
 * @param {Fields} one
 * @param {Fields} other
 */
export const sameFields = (one, other) => Object.keys(changedFields(one, other)).length === 0;

/**
 * A three-way merge, with objects merged by key at any depth. Where both sides changed one value,
 * `mine` wins and its path is listed in `clashes`.
 * @param {Fields} base
 * @param {Fields} mine
 * @param {Fields} theirs
 * @returns {{merged: Fields, clashes: string[]}}
 */
export function merge(base, mine, theirs) {
  /** @type {string[]} */
  const clashes = [];

  /** @type {(path: string, old: unknown, own: unknown, other: unknown) => unknown} */
  function mergeValue(path, old, own, other) {
    if (same(own, old) || same(own, other)) return other;
    if (same(other, old)) return own;
    // A trigger without params or expect counts as one with no keys there.
    if (!["params", "expect"].includes(path) && !(isObject(own) && isObject(other))) {
      clashes.push(path);
      return own;
    }
    const [olds, owns, others] = [old, own, other].map(membersOf);
    /** @type {[string, unknown][]} */
    const members = [...new Set([...others.keys(), ...owns.keys()])].map((key) => [
      key,
      mergeValue(`${path}.${key}`, olds.get(key), owns.get(key), others.get(key)),
    ]);
    return objectOf(members.filter(([, value]) => value !== undefined));
  }

  const entries = FIELDS.map((name) => [
    name,
    mergeValue(name, base[name] ?? null, mine[name] ?? null, theirs[name] ?? null),
  ]);
  return { merged: Object.fromEntries(entries), clashes };
}

/** @type {(one: unknown, other: unknown) => boolean} Undefined stands for a missing key. */
const same = (one, other) =>
  one === undefined || other === undefined ? one === other : jsonText(one) === jsonText(other);

/** @param {unknown} value */
const membersOf = (value) => new Map(isObject(value) ? entriesOf(value) : []);
