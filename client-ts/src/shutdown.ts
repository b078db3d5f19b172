/**
 * The package's one set of listeners for the end of the process.
 *
 * SIGINT is left alone, since any listener would keep Ctrl-C from stopping a busy loop.
 */

/** Each step must bound its own time. */
export interface ShutdownSteps {
  /** Ends work that would log more. It runs first, on a SIGTERM that the program does not handle. */
  stop?(): Promise<unknown>;
  /** Sends what is logged. It runs after every `stop`, and when the event loop has emptied. */
  flush?(): Promise<unknown>;
  /** The last chance, as after `process.exit()` or a crash, when nothing asynchronous can run. */
  flushSync?(): void;
  /** False leaves SIGTERM alone. */
  sigterm?: boolean;
}

const registered = new Set<ShutdownSteps>();
let isTerminating = false;

/** Runs the steps when the process ends. Gives a function that cancels them. */
export function onShutdown(steps: ShutdownSteps): () => void {
  registered.add(steps);
  listen();
  return () => {
    registered.delete(steps);
    listen();
  };
}

function listen(): void {
  process.off("beforeExit", beforeExit).off("exit", flushSync);
  if (registered.size) process.on("beforeExit", beforeExit).on("exit", flushSync);
  const isWanted = !isTerminating && [...registered].some((steps) => steps.sigterm !== false);
  if (!isWanted) process.off("SIGTERM", onSigterm);
  // It goes first, or a program's `once` listener would be gone before it could be counted.
  else if (!process.listeners("SIGTERM").includes(onSigterm)) {
    process.prependListener("SIGTERM", onSigterm);
  }
}

function all(step: "stop" | "flush"): Promise<unknown> {
  return Promise.allSettled([...registered].map(async (steps) => steps[step]?.()));
}

function beforeExit(): void {
  void all("flush");
}

function flushSync(): void {
  for (const steps of registered) steps.flushSync?.();
}

async function onSigterm(): Promise<void> {
  // Libraries such as signal-exit end the process only if theirs is the only listener.
  process.off("SIGTERM", onSigterm);
  if (process.listenerCount("SIGTERM") > 0) {
    // The program decides when to end, and `flush` or `flushSync` runs then.
    setImmediate(listen).unref();
    return;
  }
  isTerminating = true; // A second SIGTERM ends the process at once.
  const keepAlive = setInterval(() => {}, 1000);
  await all("stop");
  await all("flush");
  process.kill(process.pid, "SIGTERM");
  clearInterval(keepAlive);
}
