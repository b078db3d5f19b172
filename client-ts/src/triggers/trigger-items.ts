/** A trigger as the service lists it. */

import type { Trigger } from "../events.js";

export type TriggerItem = Omit<Trigger, "params"> & {
  params?: Trigger["params"];
  enabled?: boolean;
  /** The token may not see the params, and a run without them would do other work. */
  paramsHidden?: boolean;
};

export function triggerFrom(item: TriggerItem): Trigger {
  const { id, name, topic, script, revision, params, owner, expect } = item;
  const optional = { ...(owner && { owner }), ...(expect && { expect }) };
  return { id, name, topic, script, revision, params: params ?? {}, ...optional };
}
