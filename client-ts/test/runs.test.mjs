import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { currentRun, LogWriter, step } from "../dist/index.js";

const shape = (run) => run.nodes.map((node) => [node.node, node.parentSeq, node.state]);

test("synchronous work gives its value at once", () => {
  const log = LogWriter.inMemory();
  const options = { id: "r", params: { n: 1 }, trigger: { id: "t", revision: 3, name: "x" } };
  const result = log.run("w.js", (run) => run.node("add", () => 2, { input: [1, 1] }), options);
  const [run] = log.runs;
  assert.equal(result, 2);
  assert.deepEqual([run.id, run.status, run.nodeCount, run.params], ["r", "done", 1, { n: 1 }]);
  assert.deepEqual(run.trigger, { id: "t", revision: 3 });
  assert.deepEqual([run.nodes[0].input, run.nodes[0].result], [[1, 1], 2]);
  assert.ok(Math.abs(run.startedAt - Date.now()) < 60_000 && run.endedAt >= run.startedAt);
});

test("nodes that run side by side each get their own children", async () => {
  const log = LogWriter.inMemory();
  await log.run("w", (run) => {
    const branch = (name, ms) =>
      run.node(name, async () => {
        await sleep(ms);
        run.node(`in ${name}`, () => {});
      });
    return Promise.all([branch("slow", 20), branch("quick", 0)]);
  });
  assert.deepEqual(shape(log.runs[0]), [
    ["slow", undefined, "done"],
    ["quick", undefined, "done"],
    ["in quick", 2, "done"],
    ["in slow", 1, "done"],
  ]);
});

test("a child run and its node name each other", async () => {
  const log = LogWriter.inMemory();
  await log.run("w", (run) => run.sub("index", "i.js", async () => currentRun().id));
  const [parent, child] = log.runs;
  const [node] = parent.nodes;
  assert.deepEqual([node.kind, node.childExecutionId, node.result], ["sub", child.id, child.id]);
  assert.deepEqual([child.parentExecutionId, child.parentNode], [parent.id, "index"]);
  assert.equal(currentRun(), undefined);
});

test("a lazy query is started once, inside its node", async () => {
  const log = LogWriter.inMemory();
  let started = 0;
  // biome-ignore lint/suspicious/noThenProperty: Query builders are such objects.
  const query = { then: (resolve) => resolve(++started) };
  assert.equal(await log.run("w", (run) => run.node("query", () => query)), 1);
  assert.deepEqual([started, log.runs[0].nodes[0].result], [1, 1]);
});

test("work that outlives its run is counted, and is not nested in a closed node", async () => {
  const log = LogWriter.inMemory();
  let late;
  log.run("w", (run) =>
    run.node("start", () => {
      late = sleep(1).then(() => run.node("late", () => {}));
    }),
  );
  await late;
  assert.equal(log.runs[0].nodeCount, 2);
  assert.deepEqual(shape(log.runs[0])[1], ["late", undefined, "done"]);
});

test("a step logs its arguments by name, keeps `this`, and works outside a run", () => {
  const log = LogWriter.inMemory();
  const account = {
    id: 7,
    login: step(function login(user, /* a, b */ { tries } = { tries: "1,)" }, password = "") {
      return [this.id, user, tries, password.length];
    }),
  };
  assert.deepEqual(account.login("ada"), [7, "ada", "1,)", 0]);
  log.run("w", () => account.login("ada", { tries: 2 }, "correct-horse-9"));
  const [{ node, input }] = log.runs[0].nodes;
  assert.deepEqual([node, input.user, input[1]], ["login", "ada", { tries: 2 }]);
  assert.ok("password" in input);
  assert.doesNotMatch(JSON.stringify(log.runs), /correct-horse-9/);
});

test("labels stay within the service's limits", (t) => {
  t.mock.method(console, "warn", () => {});
  const log = LogWriter.inMemory({ labels: { release: "1", zone: "a" } });
  const many = Object.fromEntries(Array.from({ length: 20 }, (_, n) => [`l${n}`, n]));
  const labels = { release: 2, ["x".repeat(65)]: 1, long: "y ".repeat(500) };
  log.run("w", (run) => run.label({ zone: null, ok: true, ...many }), { labels });
  const stored = log.runs[0].labels;
  assert.deepEqual([stored.release, stored.zone, stored.ok], ["2", undefined, "true"]);
  assert.deepEqual([Object.keys(stored).length, stored.long.length], [16, 256]);
});

test("nothing that it is given makes it throw", (t) => {
  t.mock.method(console, "warn", () => {});
  const log = LogWriter.inMemory();
  const { proxy, revoke } = Proxy.revocable({}, {});
  revoke();
  const options = { params: proxy, labels: proxy, trigger: proxy, event: proxy, parent: proxy };
  const work = (run) => {
    run.log(proxy, proxy, proxy);
    run.headers();
    return run.node(proxy, () => proxy, { input: proxy });
  };
  assert.ok(log.run(Symbol("w"), work, { ...options, id: "half \ud800" }) === proxy);
  assert.equal(log.runs[0].nodes[0].state, "done");
});

test("half a surrogate pair is mended, and text that only looks like one is kept", () => {
  const log = LogWriter.inMemory();
  log.run("a\ud83d \\ud83d 😀", () => {});
  assert.equal(log.runs[0].workflow, "a\ufffd \\ud83d 😀");
});

test("options that could never work are refused", () => {
  assert.throws(() => new LogWriter({ cacheUrl: "localhost:6379" }), /redis:\/\//);
  assert.throws(() => new LogWriter({ cacheUrl: "redis://c", url: "svc:8470" }), /http:\/\//);
  assert.throws(() => new LogWriter({ cacheUrl: "redis://c", maxEntries: 0 }), /maxEntries/);
});
