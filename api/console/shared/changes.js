// Changes to triggers, before and after.

/** @import {Change, FieldChange, Trigger} from "./types.js" */
import { factList, h } from "./dom.js";
import { asText, counted } from "./format.js";
import { entriesOf, isObject, jsonText } from "./json.js";

/** @type {(keyof Trigger)[]} */
export const FIELDS = ["name", "topic", "script", "params", "enabled", "owner", "expect"];

/** @param {{name: string, owner?: string | null}} trigger Or a change to one. */
export const fullName = ({ name, owner }) => (owner ? `${owner}/${name}` : name);

/**
 * @param {string | undefined} before
 * @param {string | undefined} after
 */
const oldAndNew = (before, after) => [
  before !== undefined && h("del", {}, before),
  before !== undefined && after !== undefined && " → ",
  after !== undefined && h("ins", {}, after),
];

/**
 * The members that differ, by their path. As JSON, since "1" is not 1 and null is not absent.
 * @param {Record<string, unknown>} before
 * @param {Record<string, unknown>} after
 * @returns {{path: string[], old?: string, now?: string}[]}
 */
function changedMembers(before, after) {
  const [had, has] = [new Map(entriesOf(before)), new Map(entriesOf(after))];
  return [...new Set([...had.keys(), ...has.keys()])].flatMap((key) => {
    const values = [had.get(key), has.get(key)];
    if (values.every(isObject))
      return changedMembers(values[0], values[1]).map((inner) => ({
        ...inner,
        path: [key, ...inner.path],
      }));
    const [old, now] = values.map((value) => jsonText(value) || undefined);
    return old === now ? [] : [{ path: [key], old, now }];
  });
}

/** @param {FieldChange} change */
function changeText({ before, after }) {
  const members = isObject(before) && isObject(after) ? changedMembers(before, after) : [];
  if (!members.length) {
    const [old, now] = [before, after].map((value) => (value == null ? undefined : asText(value)));
    return oldAndNew(old, now);
  }
  const changed = new Set(members.map(({ path }) => path[0]));
  const same = Object.keys(after ?? {}).filter((key) => !changed.has(key)).length;
  const items = members.map(({ path, old, now }) =>
    h("li", {}, h("code", {}, `${path.join(" › ")}: `), oldAndNew(old, now)),
  );
  const rest = same > 0 && h("li", { class: "quiet" }, `${counted(same, "other key")} unchanged`);
  return h("ul", {}, items, rest);
}

/** @param {FieldChange[]} changes */
export const fieldChanges = (changes) =>
  h(
    "div",
    { class: "changes" },
    factList(changes.map((change) => [change.field, changeText(change)])),
  );

/** @param {Change[]} items */
export function changeCounts(items) {
  const counts = ["deleted", "updated", "created"].map((type) => {
    const count = items.filter((item) => item.type === type).length;
    return count > 0 && h("span", { class: `badge ${type}` }, `${count.toLocaleString()} ${type}`);
  });
  return h("p", { class: "title" }, counts);
}

/** @param {string} type */
export const editType = (type) => h("span", { class: `badge ${type}` }, type);

/** @param {Change[]} items */
export function changeList(items) {
  if (!items.length) return h("p", { class: "quiet" }, "There is no difference.");
  /** @param {Change} item */
  const entry = (item) =>
    h(
      "li",
      {},
      h("div", { class: "title" }, editType(item.type), h("strong", {}, fullName(item))),
      fieldChanges(item.changes),
    );
  return h("ul", { class: "divided edits" }, items.map(entry));
}

/**
 * @param {Partial<Trigger>} before
 * @param {Partial<Trigger>} after
 * @returns {FieldChange[]}
 */
export function differences(before, after) {
  const all = FIELDS.map((field) => ({ field, before: before[field], after: after[field] }));
  return all.filter((change) => asText(change.before ?? null) !== asText(change.after ?? null));
}
