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
