/**
 * The last flush after `process.exit()` or a crash. The event loop will not turn again, so the
 * writer waits for a child process that runs this file and reads the entries from its input.
 */

import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { Http } from "./http.js";
import { Queue } from "./queue.js";
import { Sender } from "./sender.js";
import { Staging } from "./staging.js";

const FLAG = "--rp-dag-exit-flush";

export interface Handover {
  cacheUrl: string;
  url: string;
  token: string;
  ttlSeconds: number;
  timeoutMs: number;
  entries: [key: string, text: string][];
}

/** Gives whether all the entries were committed. */
export function flushInChild(handover: Handover): boolean {
  const file = fileURLToPath(import.meta.url);
  // In a bundle this code is a part of the program's own file, which must not run a second time.
  if (!file.endsWith("exit-flush.js") || !existsSync(file)) return false;
  const { status } = spawnSync(process.execPath, [file, FLAG], {
    input: JSON.stringify(handover),
    // The program's preloaded modules must not run again either.
    env: { ...process.env, NODE_OPTIONS: "" },
    stdio: ["pipe", "ignore", "ignore"],
    timeout: Math.ceil(handover.timeoutMs) || 1,
    killSignal: "SIGKILL",
  });
  return status === 0;
}

async function send(handover: Handover): Promise<never> {
  const queue = new Queue(Infinity, Infinity);
  const staging = new Staging(handover.cacheUrl, handover.ttlSeconds);
  const sender = new Sender(queue, staging, new Http(handover));
  for (const [key, text] of handover.entries) {
    const size = text.length;
    queue.put({
      key,
      size,
      isOpen: false,
      isEssential: true,
      render: () => text,
      dropPayloads() {},
    });
  }
  process.exit((await sender.flush(handover.timeoutMs)) && !sender.rejected ? 0 : 1);
}

if (process.argv[2] === FLAG) void send(JSON.parse(readFileSync(0, "utf8")));
