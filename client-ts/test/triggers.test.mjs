import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { mock, test } from "node:test";
import { TriggerCache } from "../dist/index.js";
import * as rules from "../dist/triggers/consumers.js";
import { parseHeaders } from "../dist/triggers/messages.js";
import { covers, fires, overlap } from "../dist/triggers/topics.js";

const { SECOND } = rules;
const page = (name) => readFileSync(new URL(`../../docs/${name}`, import.meta.url), "utf8");
mock.method(console, "warn", () => {});

/** Every topic or pattern of one to `length` segments. */
function all(segments, length) {
  if (length === 0) return [];
  const tails = all(segments, length - 1);
  const heads = segments.filter((segment) => segment !== ">");
  return [...segments, ...heads.flatMap((head) => tails.map((tail) => `${head}.${tail}`))];
}

test("patterns match, cover and overlap as their sets of topics do", () => {
  const topics = all(["a", "b", "c"], 4);
  const setOf = (pattern) => {
    const source = pattern.replaceAll(".", "\\.").replaceAll("*", "\\w").replace(">", ".+");
    return topics.filter((topic) => new RegExp(`^${source}$`).test(topic));
  };
  const sets = new Map(all(["a", "b", "*", ">"], 3).map((pattern) => [pattern, setOf(pattern)]));
  for (const [pattern, ours] of sets) {
    const fired = topics.filter((topic) => fires(pattern, topic));
    assert.deepEqual(fired, ours);
    for (const [other, theirs] of sets) {
      const shared = theirs.filter((topic) => ours.includes(topic));
      assert.equal(covers(pattern, other), shared.length === theirs.length, `${pattern} ${other}`);
      assert.equal(overlap(pattern, other), shared.length > 0, `${pattern} ${other}`);
    }
  }
});

test("the topics that NATS keeps for itself fire only a pattern that names them", () => {
  assert.ok(!fires(">", "$KV.config.a") && !fires("*.a", "_INBOX.a"));
  assert.ok(fires("$KV.>", "$KV.config.a") && fires("a.*", "a.>"));
});

test("groups and consumers have the documented names", () => {
  const period = { trigger: "t1", revision: 7, topic: "orders.*" };
  assert.ok(page("stream-protocol.md").includes(`\`${rules.nameOf("my shop", period)}\``));
  assert.ok(page("runtimes.md").includes(`\`${rules.groupName("my shop", "")}\``));
});

test("a consumer's start keeps its microseconds", () => {
  const start = rules.microseconds("2026-01-01T10:00:00.000123999+01:00");
  const config = rules.configOf("q", { trigger: "t", revision: 1, topic: "*.a" }, start, ["b.*"]);
  assert.equal(config.opt_start_time, "2026-01-01T09:00:00.000123Z");
  assert.equal(config.filter_subject, "");
});

test("an event on both topics belongs to the older consumer until its handover", () => {
  const chain = [
    { name: "old", topic: "a.*", start: 0, created: 0 },
    { name: "new", topic: "*.b", start: 100 * SECOND, created: 100.5 * SECOND },
  ];
  const owners = (at) => ["a.a", "a.b", "b.b"].map((topic) => rules.consumerFor(chain, topic, at));
  assert.deepEqual(owners(100 * SECOND - 1), ["old", "old", undefined]);
  assert.deepEqual(owners(111 * SECOND - 1), [undefined, "old", "new"]);
  assert.deepEqual(owners(111 * SECOND), [undefined, "new", "new"]);
  assert.ok(rules.dependsOnLaterEdits("old", chain, "a.a", 101 * SECOND));
  assert.ok(!rules.dependsOnLaterEdits("old", chain, "a.a", 111 * SECOND));
});

test("clocks that may agree are taken to, and otherwise a consumer starts early", () => {
  assert.equal(rules.clockDifference(0, 4000, 5000), 0);
  assert.equal(rules.clockDifference(0, 60 * SECOND, 5000), 60 * SECOND - 6000);
  assert.equal(rules.clockDifference(60 * SECOND, 0, 5000), -60 * SECOND - 6000);
});

test("a header of any name stays a header", () => {
  const headers = parseHeaders("NATS/1.0\r\n__proto__: a:b \r\nno colon\r\n\r\n");
  assert.deepEqual(Object.entries(headers), [["__proto__", "a:b"]]);
});

test("each firing has its own copies, and whatever it throws is counted", async () => {
  const seen = [];
  const unreadable = Proxy.revocable({}, {});
  unreadable.revoke();
  const cache = TriggerCache.inMemory(
    (trigger, event) => {
      seen.push([trigger.params.list.push(1), event.json()]);
      event.data.fill(0);
      throw unreadable.proxy;
    },
    [
      { topic: "user.>", script: "a.js", params: { list: [] } },
      { topic: "user.*", script: "a.js", params: { list: [] } },
      { topic: "user.*", script: "other.js" },
      { topic: "user.*", script: "a.js", enabled: false },
    ],
    { scripts: ["a.js"], maxHops: 2 },
  );
  await cache.publish("user.joined", 7);
  await cache.publish("user.joined.late", 7, { "Rp-Dag-Hops": "1" });
  await cache.publish("user.joined.late", 7, { "Rp-Dag-Hops": "2" });
  assert.deepEqual(seen, Array(3).fill([1, 7]));
  assert.deepEqual(cache.failedFirings, { "trigger-1": 2, "trigger-2": 1 });
  assert.deepEqual(cache.heldBack, { "trigger-1": 1 });
});

test("a wrong option is named at once, and no secret is repeated", () => {
  const bus = "nats://127.0.0.1:1";
  for (const [options, cause] of [
    [{ stream: "SHOP" }, /needs a queue/],
    [{ stream: "a.b", queue: "q" }, /not a stream's name/],
    [{ scripts: "a.js" }, /list of texts/],
    [{ maxHops: 0 }, /maxHops/],
    [{ refreshMs: Number.NaN }, /refreshMs/],
    [{ name: "a\nb" }, /printable/],
    [{ log: console }, /LogWriter/],
    [{ busUrl: " , " }, /give busUrl/],
    [{ busUrl: "http://u:hunter2@127.0.0.1" }, /like nats:/],
    [{ busUrl: `${bus}?nkey=hunter2` }, /nkey cannot be read/],
    [{ busUrl: `${bus}?password=hunter2` }, /takes creds/],
    [{ busUrl: `${bus}?tlskey=hunter2` }, /needs tlscert/],
  ]) {
    const isNamed = ({ message }) => cause.test(message) && !message.includes("hunter2");
    assert.throws(() => new TriggerCache(() => {}, { busUrl: bus, ...options }), isNamed);
  }
});
