// Changes to triggers, before and after.

/** @import {Child} from "./dom.js" */
/** @import {Change, FieldChange} from "./types.js" */
import { factList, h } from "./dom.js";
import { asText, counted } from "./format.js";

/** @param {{name: string, owner?: string | null}} trigger It may also be a change to one. */
export const fullName = ({ name, owner }) => (owner ? `${owner}/${name}` : name);

/** @type {(before: unknown, after: unknown) => Child[]} */
const oldAndNew = (before, after) => [
  before != null && h("del", {}, asText(before)),
  before != null && after != null && " → ",
  after != null && h("ins", {}, asText(after)),
];

/** @param {FieldChange} change */
function changeText({ field, before, after, members, unchangedKeys }) {
  if (!members) return oldAndNew(before, after);
  const items = members.map((member) => {
    const path = member.path.slice(field.length).replace(/^\./, "");
    return h("li", {}, h("code", {}, `${path}: `), oldAndNew(member.before, member.after));
  });
  const rest = !!unchangedKeys && `${counted(unchangedKeys, "other key")} unchanged`;
  return h("ul", {}, items, rest && h("li", { class: "quiet" }, rest));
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
