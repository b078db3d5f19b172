export { BusEvent, type StreamPlace, type Trigger } from "./events.js";
export { ApiError, type ServiceOptions, type Token } from "./http.js";
export type { LineOptions } from "./lines.js";
export {
  type Counts,
  type InMemoryLogWriter,
  LogWriter,
  type LogWriterOptions,
  type StoredRun,
} from "./log-writer.js";
export {
  type ChildOptions,
  currentRun,
  type Labels,
  type NodeOptions,
  type Run,
  type RunOptions,
} from "./runs.js";
export type { Outcome } from "./scopes.js";
export { pinoStream, type StepOptions, step } from "./steps.js";
export { TriggerCache, type TriggerCacheOptions } from "./triggers/cache.js";
export type { OnFire } from "./triggers/firings.js";
export type { InMemoryTriggerCache, TestTrigger } from "./triggers/in-memory.js";
export { ReplayError } from "./triggers/replay.js";
