/** Each scenario as a JavaScript runtime plays it. runtime.py does the same in Python. */

import assert from "node:assert";
import { once } from "node:events";
import { currentRun, LogWriter, TriggerCache } from "rp-dag-client";

const log = new LogWriter({ exitTimeoutMs: 30_000 });

class DeclinedError extends Error {
  name = "DeclinedError";
}

/** Tells the test that this point is reached, and waits until it says to go on. */
async function pause() {
  console.log("paused");
  await once(process.stdin, "data");
}

const step = (run, name, result, input) => run.node(name, async () => result, { input });
const decline = (reason) => () => Promise.reject(new DeclinedError(reason));

const scenarios = {
  async nested(id) {
    const order = async (run) => {
      run.label({ customer: "acme", items: 2 });
      const fetch = async () => {
        run.log("Logged in with correct-horse-battery", { tries: 1 });
        await step(run, "parse", ["é", 1.5, null]);
        return { bytes: 1024 };
      };
      await run.node("fetch", fetch, { input: { from: "inbox" } });
      await assert.rejects(run.node("reserve", decline("try again")), DeclinedError);
      await step(run, "reserve", true);
      const pay = (child) => child.node("charge", decline("no funds"));
      await run.sub("pay", "pay.js", pay, { params: { cents: 250 } });
    };
    const params = { order: 17, password: "correct-horse-battery" };
    await assert.rejects(log.run("order.js", order, { id, params }), DeclinedError);
  },

  async outage(id) {
    const wait = async () => {
      assert(await log.flush(30_000));
      await pause();
      await step(currentRun(), "during", 1);
    };
    await log.run("order.js", (run) => run.node("wait", wait), { id });
    assert(!(await log.flush(500)));
    await pause();
  },

  async large(id) {
    const order = async (run) => {
      for (let n = 0; n < 1500; n++) await step(run, "copy", n, "x".repeat(1000));
    };
    await log.run("order.js", order, { id });
  },

  async killed(id) {
    const order = async (run) => {
      await step(run, "first", 1);
      await run.node("second", pause);
    };
    await log.run("order.js", order, { id });
  },

  recover: pause,

  delegate(id) {
    const order = (run) => run.delegate("résumé", console.log, { input: { width: 300 } });
    log.run("order.js", order, { id });
  },

  async take_up(parent) {
    await log.run("resize.js", (run) => step(run, "scale", 300), { parent });
  },

  async follow(queue, behaviour) {
    const callbacks = {
      async hang() {
        await step(currentRun(), "first", 1);
        await currentRun().node("second", () => log.flush(30_000).then(pause));
      },
      finish: (_trigger, event) => step(currentRun(), "first", event.json()),
    };
    const cache = new TriggerCache(callbacks[behaviour], { log, queue, stream: "SHOP" });
    await cache.start();
    await pause();
    await cache.close();
  },

  /** Prints the headers that its run would send with the next event. */
  async relay(script) {
    const execute = () => {
      console.log(...Object.entries(currentRun().headers()).map((pair) => pair.join("=")));
    };
    const cache = new TriggerCache(execute, { log, scripts: [script] });
    assert(await cache.start(30_000));
    await pause();
    await cache.close();
  },
};

const [name, ...rest] = process.argv.slice(2);
await scenarios[name](...rest);
await log.close();
process.stdin.destroy();
