/** Waits that have a limit, never reject, and leave no timer behind. */

const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Whether the promise was fulfilled within `ms`, and before the signal. */
export function within(promise: Promise<unknown>, ms: number, signal?: AbortSignal) {
  return new Promise<boolean>((resolve) => {
    const end = (isFulfilled: boolean) => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", giveUp);
      resolve(isFulfilled);
    };
    const giveUp = () => end(false);
    const timer = setTimeout(giveUp, Math.max(0, Math.min(ms, LONGEST_TIMER_MS)));
    signal?.addEventListener("abort", giveUp);
    promise.then(() => end(true), giveUp);
    if (signal?.aborted) giveUp();
  });
}

export const pause = (ms: number, signal?: AbortSignal) =>
  within(new Promise(() => {}), ms, signal);

/** Lets one task wait for a state that another brings about and then announces with `notify`. */
export class Changes {
  readonly #checks = new Set<() => void>();

  notify(): void {
    for (const check of this.#checks) check();
  }

  /** Whether the state was reached within `ms`, and before the signal. */
  async until(isReached: () => unknown, ms = Infinity, signal?: AbortSignal): Promise<boolean> {
    if (isReached()) return true;
    let check = () => {};
    const reached = new Promise<void>((resolve) => {
      check = () => isReached() && resolve();
    });
    this.#checks.add(check);
    return within(reached, ms, signal).finally(() => this.#checks.delete(check));
  }
}
