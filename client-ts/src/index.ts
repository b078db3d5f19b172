export { BusEvent, type StreamPlace, type Trigger } from "./events.js";
export { ApiError, type ServiceOptions, type Token } from "./http.js";
export { LogWriter, type RunOptions } from "./log-writer.js";
export type { Run } from "./runs.js";
