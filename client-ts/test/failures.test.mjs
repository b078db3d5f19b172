import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { LogWriter } from "../dist/index.js";

const failing = (error) => async () => {
  throw error;
};

async function failedRuns(work, options) {
  const log = LogWriter.inMemory();
  await assert.rejects(async () => log.run("w", work, options));
  return log.runs;
}

test("the innermost node is blamed, and only it has the stack", async () => {
  class Declined extends Error {}
  const error = new Declined("no funds");
  const log = LogWriter.inMemory();
  const outcome = log.run("w", (run) => run.node("a", () => run.node("b", failing(error))));
  await assert.rejects(outcome, (thrown) => thrown === error);
  const [run] = log.runs;
  assert.deepEqual([run.status, run.error, run.failedSeq], ["failed", "Declined: no funds", 2]);
  assert.deepEqual([run.stack, run.nodes[0].stack], [undefined, undefined]);
  assert.match(run.nodes[1].stack, /failures\.test\.mjs/);
});

test("a wrapped error is followed through its cause", async () => {
  const [run] = await failedRuns(async (run) => {
    await run.node("handled", failing(new Error("x"))).catch(() => {});
    await run.node("fetch", failing(new TypeError("reset"))).catch((cause) => {
      throw new Error("import failed", { cause });
    });
  });
  assert.equal(run.failedSeq, 2);
  assert.match(run.stack, /import failed.*Caused by: TypeError: reset/s);
});

test("a handled failure is not blamed for a new error with the same words", async () => {
  const [run] = await failedRuns(async (run) => {
    await run.node("a", failing(new Error("x"))).catch(() => {});
    throw new Error("x");
  });
  assert.equal(run.failedSeq, 0);
});

test("of tries that throw one and the same error, the last is blamed", async () => {
  for (const error of [new Error("busy"), "busy", undefined]) {
    const [run] = await failedRuns(async (run) => {
      await run.node("try", failing(error)).catch(() => {});
      await run.node("try", failing(error));
    });
    assert.equal(run.failedSeq, 2);
    assert.deepEqual(run.error, run.nodes[1].error);
  }
});

test("an AggregateError is blamed on the member that failed first", async () => {
  const [run] = await failedRuns((run) =>
    Promise.any([
      run.node("slow", () => sleep(10).then(failing(new Error("late")))),
      run.node("quick", failing(new Error("early"))),
    ]),
  );
  assert.equal(run.failedSeq, 2);
  assert.match(run.stack, /Includes: Error: late.*Includes: Error: early/s);
});

test("each run of a tree names its own node", async () => {
  const [parent, child] = await failedRuns((run) => {
    run.node("first", () => {});
    return run.node("outer", () => run.sub("s", "c", (sub) => sub.node("n", failing(new Error()))));
  });
  assert.deepEqual([parent.failedSeq, child.failedSeq], [3, 1]);
  assert.equal([parent, child, ...parent.nodes, ...child.nodes].filter((e) => e.stack).length, 1);
});

test("an abort is a cancellation, and a timeout is a failure", async () => {
  const waiting = (signal) => (run) => run.node("wait", () => sleep(5000, 0, { signal }));
  const [aborted] = await failedRuns(waiting(AbortSignal.abort()));
  assert.deepEqual([aborted.cancelled, aborted.nodes[0].cancelled], [true, true]);
  const [late] = await failedRuns(waiting(AbortSignal.timeout(1)));
  assert.deepEqual([late.cancelled, late.failedSeq], [undefined, 1]);
  const signal = AbortSignal.abort(new Error("deploying"));
  const [stopped] = await failedRuns(() => signal.throwIfAborted(), { signal });
  assert.equal(stopped.cancelled, true);
});

test("an error that is its own cause, or cannot be read, still ends the run", async (t) => {
  t.mock.method(console, "warn", () => {});
  const ring = new Error("ring");
  ring.cause = ring;
  const unreadable = Object.defineProperty(new Error(), "name", { get: () => assert.fail() });
  for (const error of [ring, unreadable]) {
    assert.equal((await failedRuns(failing(error)))[0].status, "failed");
  }
});
