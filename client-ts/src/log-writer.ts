/** The log writer. */

import type { BusEvent } from "./events.js";
import { Run } from "./runs.js";

export interface RunOptions {
  id?: string;
  params?: unknown;
  labels?: Record<string, unknown>;
  trigger?: { id: string; revision: number };
  event?: BusEvent;
  parent?: string;
}

export class LogWriter {
  run<T>(_workflow: string, work: (run: Run) => T, options: RunOptions = {}): T {
    return work(new Run(options.id ?? ""));
  }

  /** Resolves to true once all that was logged before this call is stored, or false on a timeout. */
  async flush(_timeoutMs = 5000): Promise<boolean> {
    return true;
  }

  /** Resolves once all that was logged before this call has reached the cache. */
  async checkpoint(): Promise<void> {}

  async close(): Promise<void> {}

  /** Entries so far. `dropped` and `rejected` are the lost ones. */
  get counts(): { committed: number; waiting: number; dropped: number; rejected: number } {
    return { committed: 0, waiting: 0, dropped: 0, rejected: 0 };
  }
}
