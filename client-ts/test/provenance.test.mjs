import assert from "node:assert/strict";
import { test } from "node:test";
import { BusEvent, LogWriter } from "../dist/index.js";

const SECRET = "correct-horse-9";

function fired(body, { headers, place, work = () => {}, ...options } = {}) {
  const log = LogWriter.inMemory(options);
  log.run("w", work, { id: "a/é", event: new BusEvent("t", Buffer.from(body), headers, place) });
  return log.runs[0];
}

test("a run keeps its event exactly, and passes the chain on", () => {
  const headers = { "nats-msg-id": "m", "Rp-Dag-Execution-Id": "x%2Fy", "Rp-Dag-Hops": "2" };
  const place = { stream: "SHOP", sequence: 4, storedAt: 1000 };
  const text = '{"order": 9007199254740993, "n": 1.0}';
  let next;
  const work = (run) => {
    next = run.headers();
  };
  const { cause, event } = fired(text, { headers, place, work });
  const origin = { stream: "SHOP", sequence: 4, executionId: "x/y", hops: 2 };
  assert.deepEqual(cause, { topic: "t", id: "m", ...origin });
  assert.deepEqual(event.data, { order: "9007199254740993", n: 1 });
  assert.deepEqual([event.exact, event.text, event.size, event.storedAt], [true, text, 37, 1000]);
  assert.deepEqual(next, { "Rp-Dag-Execution-Id": "a%2F%C3%A9", "Rp-Dag-Hops": "3" });
});

test("a body that is not JSON is text or binary", () => {
  const kept = [[], "né", [0xff, 0x41]].map((body) => fired(body).event);
  assert.deepEqual(
    kept.map(({ format, data, exact }) => [format, data, exact]),
    [
      ["text", "", true],
      ["text", "né", true],
      ["binary", "ÿA", true],
    ],
  );
});

test("an event is not exact once anything in it is hidden", () => {
  const learn = (run) => run.node("n", () => ({ password: SECRET }));
  for (const run of [
    fired(`{"password": "${SECRET}"}`),
    fired(`{"password": "${SECRET}", "password": null}`),
    fired(`{"note": "${SECRET}"}`, { work: learn }),
    fired("{}", { headers: { "Nats-Msg-Id": SECRET }, work: learn }),
    fired(`{"iban": "${SECRET}"}`, { redact: () => "hidden" }),
  ]) {
    assert.equal(run.event.exact, false);
    assert.ok(!JSON.stringify(run).includes(SECRET));
  }
});

test("a delegated run is its node's child, and masks what its parent knows", () => {
  const log = LogWriter.inMemory();
  const send = (run) => run.delegate("a:b é", (context) => context, { id: "child" });
  const parent = log.run("w", send, { id: "r", params: { password: SECRET } });
  assert.match(parent, /^rpdag1:r:a%3Ab%20%C3%A9:child:0:\w+$/);
  log.run("worker", (run) => run.log(`using ${SECRET}`), { parent });
  const [, child] = log.runs;
  assert.deepEqual([child.id, child.parentExecutionId, child.parentNode], ["child", "r", "a:b é"]);
  assert.ok(!JSON.stringify(child).includes(SECRET));
});
