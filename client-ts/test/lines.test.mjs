import assert from "node:assert/strict";
import { test } from "node:test";
import pino from "pino";
import { LogWriter, pinoStream } from "../dist/index.js";

test("a line goes to the node that is open, and the middle of many is counted", () => {
  const log = LogWriter.inMemory();
  log.run("w", (run) => {
    run.log("\x1b[31mbegun\x1b[0m", { order: 17 }, { level: "warning" });
    run.node("n", () => {
      for (let n = 0; n < 250; n++) run.log(`${n}`);
    });
  });
  const [{ logs, nodes }] = log.runs;
  assert.deepEqual([logs[0].message, logs[0].level], ["begun", "WARNING"]);
  assert.deepEqual(logs[0].fields, { order: 17 });
  const lines = nodes[0].logs.map((line) => line.omitted ?? line.message);
  assert.deepEqual(
    [lines.length, ...lines.slice(49, 52), lines[100]],
    [101, "49", 150, "200", "249"],
  );
});

test("pino's lines reach their own runs, masked, and still reach its output", async () => {
  const log = LogWriter.inMemory();
  const printed = [];
  const output = { write: (line) => printed.push(line) };
  const logger = pino({ name: "shop" }, pino.multistream([output, pinoStream()]));
  logger.info("outside any run");
  const charge = (order) => (run) =>
    run.node("charge", async () => {
      await null;
      logger.child({ order }).warn({ password: "correct-horse-9" }, "try %d", 2);
    });
  await Promise.all([log.run("w", charge(1)), log.run("w", charge(2))]);
  const lines = log.runs.flatMap((run) => run.nodes[0].logs);
  assert.deepEqual(
    lines.map(({ level, logger, message, fields }) => [level, logger, message, fields.order]),
    [1, 2].map((order) => ["WARNING", "shop", "try 2", order]),
  );
  assert.doesNotMatch(JSON.stringify(lines), /correct-horse-9/);
  assert.equal(printed.length, 3);
});
