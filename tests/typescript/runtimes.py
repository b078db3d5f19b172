"""A JavaScript runtime with a TriggerCache, which a test can watch and ask questions of."""

import json
import queue
import threading
from contextlib import contextmanager

from tests.typescript.programs import NODE

# A body of "wait" holds its callback until `release()`, and one of "fail" throws.
SOURCE = """
import { createInterface } from "node:readline";
import { LogWriter, TriggerCache } from "rp-dag-client";

const { logged, ...options } = JSON.parse(process.argv[2]);
const say = (value) => console.log(JSON.stringify(value));
let release;
const released = new Promise((resolve) => { release = resolve; });
let isFixed = false;
const log = logged ? new LogWriter() : undefined;
const cache = new TriggerCache(async (trigger, event) => {
  say({ trigger: trigger.name, body: event.text(), headers: event.headers });
  if (event.text() === "wait") await released;
  if (event.text().includes("fail") && !isFixed) throw new RangeError("a secret");
}, { log, ...options });

for await (const question of createInterface({ input: process.stdin })) {
  Promise.resolve(eval(question)).catch(String).then((answer = null) => say({ answer }));
}
await cache.close();
await log?.close();
"""


class Runtime:
    def __init__(self, process):
        self.process, self.firings, self._answers = process, [], queue.Queue()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    @property
    def bodies(self):
        return [firing["body"] for firing in self.firings]

    def ask(self, expression):
        """Its value, awaited, or the text of the error that it rejects with."""
        print(expression, file=self.process.stdin, flush=True)
        return self._answers.get(timeout=20)

    def end(self):
        """Closes the cache, checks that the process then ends by itself, and gives its warnings."""
        self.process.stdin.close()
        code, warnings = self.process.wait(15), self.process.stderr.read()
        assert code == 0, warnings
        self._reader.join()
        return warnings

    def _read(self):
        for line in map(json.loads, self.process.stdout):
            if "answer" in line:
                self._answers.put(line["answer"])
            else:
                self.firings.append(line)


@contextmanager
def runtime(programs, bus_url, *, starts=True, engine=NODE, **options):
    """`starts` is what `start()` must give. With None it is not called."""
    settings = json.dumps(options)
    with programs.running(SOURCE, settings, engine=engine, RP_DAG_BUS_URL=bus_url) as process:
        running = Runtime(process)
        if starts is not None:
            assert running.ask("cache.start(15000)") is starts
        yield running


def report_of(api, name):
    return next((r for r in api.get("/v1/runtimes")["items"] if r["name"] == name), {})
