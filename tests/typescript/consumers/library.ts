/** What the type checker must make of the package. It is never run. */

import { currentRun, LogWriter, step, TriggerCache } from "rp-dag-client";

const log = new LogWriter({ labels: { release: "2.4.0" } });
const measure = step(async function measure(url: string) {
  return url.length;
});

export const later: Promise<number> = log.run("a.js", (run) =>
  run.sub("index", "index.js", (child) => child.node("measure", () => measure("a.pdf"))),
);
export const atOnce: string = log.run("a.js", (run) => run.node("name", () => run.id));

export const cache = new TriggerCache(
  (trigger, event) => currentRun()?.label({ [trigger.name]: event.json<{ order: 1 }>().order }),
  { log, queue: "shop", stream: "SHOP", scripts: ["a.js"] },
);

// @ts-expect-error A step keeps its function's parameters.
measure(17);
// @ts-expect-error A run gives back what its callback does.
export const wrong: Promise<string> = log.run("a.js", async () => 17);
