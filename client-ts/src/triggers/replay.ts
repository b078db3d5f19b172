/** Finds the trigger and the event with which a logged run can be run again. */

import { BusEvent, type Trigger } from "../events.js";
import type { ApiError, Http } from "../http.js";
import type { Bus } from "./bus.js";
import { JetStream, NoStreamError } from "./jetstream.js";
import { type TriggerItem, triggerFrom } from "./trigger-items.js";

/** A run cannot be replayed, for the reason given. The callback was not called. */
export class ReplayError extends Error {
  override name = "ReplayError";
}

interface LoggedRun {
  status: string;
  parentExecutionId?: string;
  trigger?: { id?: string };
  cause?: { topic?: string; stream?: string; sequence?: number };
  event?: Record<string, unknown>;
}

/** It rejects with an error whose message is the reason. */
export async function firingOf(
  runId: string,
  http: Http,
  bus: Bus | undefined,
  canRun: (script: string) => boolean,
): Promise<[Trigger, BusEvent]> {
  const read = <T>(path: string, id: string, why: (status?: number) => string) =>
    http.request<T>("GET", `${path}/${encodeURIComponent(id)}`).then(
      ({ body }) => body,
      ({ status, message }: ApiError) => Promise.reject(new Error(`${why(status)} (${message})`)),
    );
  const run = await read<LoggedRun>("/v1/executions", runId, (status) =>
    status === 401 || status === 403 ? "the token may not read it" : "it cannot be read",
  );
  if (run.status === "running") throw new Error("it is still running");
  if (!run.trigger?.id) {
    const parent = run.parentExecutionId;
    throw new Error(parent ? `it is a child of run "${parent}"` : "no trigger fired it");
  }
  const item = await read<TriggerItem>("/v1/triggers", run.trigger.id, (status) =>
    status === 404 || status === 410 ? "its trigger is gone" : "its trigger cannot be read",
  );
  if (!item.enabled) throw new Error(`its trigger "${item.name}" is disabled`);
  if (item.paramsHidden) throw new Error("the token does not see its trigger's params");
  if (!canRun(item.script)) {
    throw new Error(`its trigger's script "${item.script}" is not in the cache's scripts`);
  }
  return [triggerFrom(item), await eventOf(run, bus)];
}

async function eventOf({ cause, event: copy }: LoggedRun, bus?: Bus): Promise<BusEvent> {
  if (!cause?.topic || !copy) throw new Error("it was logged without its event");
  const { topic, stream, sequence } = cause;
  const place =
    stream && sequence ? { stream, sequence, storedAt: Number(copy.storedAt) } : undefined;
  let noOriginal = "the event came through no stream";
  if (place && bus) {
    noOriginal = `the stream ${stream} no longer holds the event`;
    try {
      const event = await bus.useAny((to) => new JetStream(to, place.stream).storedEvent(place));
      // A stream that was made again has other events under the same numbers.
      if (event?.place?.storedAt === place.storedAt && event.data.length === copy.size)
        return event;
    } catch (error) {
      if (!(error instanceof NoStreamError)) {
        noOriginal = `the stream ${stream} cannot be read (${(error as Error).message})`;
      }
    }
  }
  if (copy.exact !== true) {
    throw new Error(`the logged copy of its event was masked or cut, and ${noOriginal}`);
  }
  const text = copy.format === "json" ? copy.text : copy.data;
  if (typeof text !== "string" || !copy.headers || typeof copy.headers !== "object") {
    throw new Error("the logged copy of its event is not in the documented form");
  }
  const data = Buffer.from(text, copy.format === "binary" ? "latin1" : "utf8");
  return new BusEvent(topic, data, copy.headers as Record<string, string>, place);
}
