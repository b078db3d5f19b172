// JSON that is written back as it was read: every number's digits, every object's key order.

/** @type {{rawJSON: (text: string) => object, isRawJSON: (value: unknown) => boolean}} */
const { rawJSON, isRawJSON } = /** @type {any} */ (JSON);

/** @type {WeakMap<object, string[]>} JavaScript itself puts keys such as "20" first, and sorted. */
const writtenOrder = new WeakMap();

const STRING_OR_KEY = /"([^"\\]*(?:\\.[^"\\]*)*")(\s*:)?/g;

/** These members of an answer hold users' values. Nothing below one of these is rp-dag's own. */
const USERS_MEMBERS =
  /^(params|parameters|input|result|error|runError|stack|labels|fields|preview|before|after)$/;
/** A run or a node may have any member, so there it is rp-dag's own that are listed. */
const OWN_IN_ENTRY = /^(seq|startedAt|endedAt|nodeCount|trigger|derived)$/;

/**
 * Whether this is a JSON object, and not an array or a number kept as its digits.
 * @param {unknown} value
 * @returns {value is Record<string, any>}
 */
export const isObject = (value) =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !isRawJSON(value);

/**
 * An object that remembers this order. A copy made by spreading does not.
 * @param {Iterable<readonly [string, any]>} entries
 * @returns {Record<string, any>}
 */
export function objectOf(entries) {
  const members = new Map(entries);
  const object = Object.fromEntries(members);
  writtenOrder.set(object, [...members.keys()]);
  return object;
}

/** @param {object} object */
function keysOf(object) {
  const keys = new Set([...(writtenOrder.get(object) ?? []), ...Object.keys(object)]);
  return [...keys].filter((key) => Object.hasOwn(object, key));
}

/**
 * Gives the members in their written order, then any that were added since.
 * @param {Record<string, any>} object
 * @returns {[string, any][]}
 */
export const entriesOf = (object) => keysOf(object).map((key) => [key, object[key]]);

/**
 * Reads a user's value. A number that JavaScript would write differently stays as its digits.
 * @param {string} text
 * @returns {any}
 */
export function parseJson(text) {
  JSON.parse(text); // So that a syntax error speaks of the text as it was typed.
  // With a prefix no key looks like a number, so none is moved.
  const prefixed = text.replace(STRING_OR_KEY, (all, rest, colon) => (colon ? `"_${rest}:` : all));
  /** @type {(key: string, value: unknown, context?: any) => unknown} */
  const revive = (_key, value, { source }) => {
    if (typeof value === "number") return `${value}` === source ? value : rawJSON(source);
    if (!isObject(value)) return value;
    return objectOf(Object.entries(value).map(([key, member]) => [key.slice(1), member]));
  };
  return JSON.parse(prefixed, revive);
}

/**
 * Reads an answer of the API: users' values stay exact, and rp-dag's own figures are numbers.
 * @param {string} text
 */
export const parseAnswer = (text) => withPlainFigures(parseJson(text));

/**
 * @param {any} value
 * @returns {any}
 */
function withPlainFigures(value) {
  if (isRawJSON(value)) return Number(value.rawJSON);
  if (Array.isArray(value)) return value.map(withPlainFigures);
  if (!isObject(value)) return value;
  const isEntry = "startedAt" in value && ("seq" in value || "status" in value);
  const isSlowdown = "between" in value; // Its before and after are figures.
  for (const key of Object.keys(value)) {
    const isOwn = isEntry ? OWN_IN_ENTRY.test(key) : isSlowdown || !USERS_MEMBERS.test(key);
    if (isOwn) value[key] = withPlainFigures(value[key]);
  }
  return value;
}

/**
 * @param {unknown} value
 * @param {number} indent
 */
export function jsonText(value, indent = 0) {
  /** @type {(key: string, member: unknown) => unknown} */
  const inOrder = (_key, member) =>
    isObject(member) ? new Proxy(member, { ownKeys: keysOf }) : member;
  return JSON.stringify(value, inOrder, indent) ?? "";
}
