/** The trials of bench/typescript.py. Each line of input names one, and gets its seconds back. */

import { randomBytes } from "node:crypto";
import { createInterface } from "node:readline";
import { setImmediate } from "node:timers/promises";
import { context } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import { BasicTracerProvider, BatchSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { LogWriter } from "rp-dag-client";

const log = new LogWriter();
const discarding = { export: (_spans, done) => done({ code: 0 }), shutdown: async () => {} };
const provider = new BasicTracerProvider({ spanProcessors: [new BatchSpanProcessor(discarding)] });
const tracer = provider.getTracer("bench");
context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());

const text = randomBytes(70).toString("hex");

/** CPU time. Neither side sends meanwhile, since the steps never yield to the event loop. */
async function cost(count, work) {
  const inputs = Array.from({ length: count }, (_, n) => ({ file: "a.pdf", n }));
  await Promise.all([log.flush(60_000), provider.forceFlush()]);
  const began = process.cpuUsage();
  await work(inputs);
  const { user, system } = process.cpuUsage(began);
  return (user + system) / 1e6;
}

function inSpan(name, attributes, work) {
  return tracer.startActiveSpan(name, { attributes }, async (span) => {
    try {
      span.setAttribute("result", await work());
    } finally {
      span.end();
    }
  });
}

const trials = {
  nodes: (count) =>
    cost(count, (inputs) =>
      log.run("w", async (run) => {
        for (const input of inputs) await run.node("step", async () => input.n, { input });
      }),
    ),

  spans: (count) =>
    cost(count, (inputs) =>
      inSpan("w", {}, async () => {
        for (const input of inputs) await inSpan("step", input, async () => input.n);
      }),
    ),

  async stored(runs, nodesPerRun) {
    const began = performance.now();
    for (let made = 0; made < runs; made++) {
      await log.run("workflows/a.js", async (run) => {
        for (let value = 0; value < nodesPerRun; value++) {
          await run.node("unpack", async () => ({ ok: true, value }), { input: { text } });
        }
      });
      await setImmediate();
    }
    if (!(await log.flush(60_000)) || log.counts.dropped || log.counts.rejected) {
      throw new Error("Steps were lost");
    }
    return (performance.now() - began) / 1000;
  },
};

for await (const line of createInterface(process.stdin)) {
  const [name, ...numbers] = line.split(" ");
  console.log(await trials[name](...numbers.map(Number)));
}
await log.close();
