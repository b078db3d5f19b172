export { BusEvent, type StreamPlace, type Trigger } from "./events.js";
