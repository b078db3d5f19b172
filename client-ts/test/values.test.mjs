import assert from "node:assert/strict";
import { Socket } from "node:net";
import { test } from "node:test";
import { CUT, snapshot } from "../dist/values.js";

class Order {
  id = 7;
}

class Wrapped {
  value = "hidden on purpose";
  toJSON() {
    return "***";
  }
}

const KINDS = [
  [2n ** 64n, "18446744073709551616"],
  [
    [Number.NaN, Infinity, undefined, new Date(Number.NaN)],
    [null, null, null, null],
  ],
  [{ a: undefined, b: 0 }, { b: 0 }],
  [new Date(0), "1970-01-01T00:00:00.000Z"],
  [
    new Map([
      [1, "a"],
      ["1", "b"],
      [[1, 2], "c"],
    ]),
    { 1: "a", "1 #2": "b", "[1,2]": "c" },
  ],
  [new Set(["a", 1]), ["a", 1]],
  [
    [Buffer.from("xhi").subarray(1), Uint8Array.of(255).buffer],
    ["aGk=", "/w=="],
  ],
  [Float64Array.of(1.5, Number.NaN), [1.5, null]],
  [new URL("https://h.example/a?b=1"), "https://h.example/a?b=1"],
  [new Headers({ Accept: "*/*" }), { accept: "*/*" }],
  [
    [() => {}, Symbol("s"), Promise.resolve(), new Socket()],
    ["<Function>", "Symbol(s)", "<Promise>", "<Socket>"],
  ],
  [{ "\ud800": "a\udc00😀" }, { "\ufffd": "a\ufffd😀" }],
  [
    [new Order(), new Wrapped(), Object.create(null)],
    [{ id: 7 }, "<Wrapped>", {}],
  ],
  [
    JSON.parse('{"__proto__": {"a": 1}, "toString": 2}'),
    JSON.parse('{"__proto__": {"a": 1}, "toString": 2}'),
  ],
  [new DOMException("late", "AbortError"), { name: "AbortError", message: "late" }],
  [
    new AggregateError([Object.assign(new TypeError("a"), { code: "E" })], "all", { cause: 1 }),
    {
      name: "AggregateError",
      message: "all",
      cause: 1,
      errors: [{ name: "TypeError", message: "a", code: "E" }],
    },
  ],
];

for (const [given, expected] of KINDS) {
  test(`logged as ${JSON.stringify(expected)}`, () => {
    const { value, cut } = snapshot(given);
    assert.deepEqual([value, cut], [expected, false]);
  });
}

test("none of the value's code runs", () => {
  let calls = 0;
  const get = () => calls++;
  const trapped = new Proxy({}, new Proxy({}, { get: () => void get() }));
  const withGetter = (object, key) => Object.defineProperty(object, key, { get, enumerable: true });
  const revoked = Proxy.revocable([], {});
  revoked.revoke();
  const { value } = snapshot([
    trapped,
    revoked.proxy,
    withGetter({}, "a"),
    withGetter([], 0),
    Object.create(trapped),
    { toJSON: get },
    withGetter(new Error(), "message"),
    withGetter(new Map(), "size"),
    withGetter(new Set(), Symbol.iterator),
    withGetter(new Uint8Array(1), "length"),
    withGetter(new Order(), Symbol.toStringTag),
    withGetter(new URL("https://h.example"), "href"),
  ]);
  assert.equal(calls, 0);
  assert.deepEqual(value.slice(0, 4), ["<Proxy>", "<Proxy>", { a: "<getter>" }, ["<getter>"]]);
});

test("a cycle is cut, and a part that is used twice is not", () => {
  const order = { id: 7 };
  assert.equal(snapshot([order, order]).cut, false);
  order.self = order;
  const { value, cut } = snapshot(order);
  assert.deepEqual([value, cut], [{ id: 7, self: "<not logged: it contains itself>" }, true]);
});

test("a large value keeps its small fields", () => {
  const { value } = snapshot({
    rows: new Array(900_000).fill(1),
    note: "x".repeat(5e6),
    orderId: 7,
  });
  assert.equal(value.orderId, 7);
  assert.match(value.rows.at(-1), /^<cut: 899,\d{3} more items>$/);
  assert.ok(value.note.endsWith(CUT));
});

test("a value within the limits is whole", () => {
  for (const given of [new Array(50_000).fill(1), "x".repeat(4_000_000)]) {
    assert.deepEqual(snapshot(given).value, given);
  }
});

test("every large value is cut to a small one", () => {
  const nested = (wrap) => Array.from({ length: 10_000 }).reduce(wrap, 1);
  const large = [
    new Array(2 ** 32 - 1),
    nested((inner) => [inner, inner]),
    nested((inner) => ({ a: inner, b: inner, c: inner })),
    nested((inner) => new Map([[inner, 1]])),
    nested((inner) => [inner]),
    "\0".repeat(1e6),
    "€".repeat(2e6),
    { ["k".repeat(5e6)]: 1 },
    new Array(100).fill(Buffer.alloc(1e6)),
    new Map(Array.from({ length: 60_000 }, (_, n) => [n, n])),
    1n << 1_000_000n,
  ];
  for (const [index, given] of large.entries()) {
    const { value, cut } = snapshot(given);
    assert.ok(cut && JSON.stringify(value).length < 500_000, `value ${index}`);
  }
});
