/** What is logged of an error, and in which node it began. */

import { types } from "node:util";
import { cut } from "./entries.js";
import type { Masker } from "./masking.js";
import type { Json } from "./values.js";

const MAX_LINKED_ERRORS = 100;
const MAX_STACKS = 10;
const MAX_TEXT_LENGTH = 8000;
const MAX_MASKED_LENGTH = 64_000; // It is masked before the cut, so a long secret is learned whole.

interface Origin {
  seq: number;
  at: number;
}

/** The errors that have ended nodes inside one scope. It keeps none of them alive. */
export class Origins {
  readonly #ofObjects = new WeakMap<object, Origin>();
  #lastPrimitive?: [unknown, Origin];

  set(error: unknown, origin: Origin): void {
    if (isObject(error)) this.#ofObjects.set(error, origin);
    else this.#lastPrimitive = [error, origin];
  }

  get(error: unknown): Origin | undefined {
    if (isObject(error)) return this.#ofObjects.get(error);
    const last = this.#lastPrimitive;
    return last && last[0] === error ? last[1] : undefined;
  }

  /** Where the error began or, if it only wraps others, where the earliest of those did. */
  trace(error: unknown): Origin | undefined {
    const wrapped = linkedTo(error).flatMap(([each]) => this.get(each) ?? []);
    return this.get(error) ?? wrapped.sort((a, b) => a.at - b.at)[0];
  }
}

/** An error as `TypeError: message`, or any other thrown value as data. */
export function describe(error: unknown, masker: Masker): Json {
  // This also learns the secrets in an error's members, which its message may quote.
  const { value } = masker.capture(error);
  if (!isError(error)) return value ?? String(error);
  return masked(headline(error), masker);
}

/** The error's stack, and then those of its causes and members. */
export function stackOf(error: unknown, masker: Masker): string | undefined {
  if (!isError(error)) return undefined;
  const linked = linkedTo(error);
  const stacks = linked.slice(0, MAX_STACKS).map(([each, relation]) => {
    if (!isError(each)) return relation + masked(JSON.stringify(describe(each, masker)), masker);
    return relation + masked(String(each.stack || headline(each)), masker);
  });
  if (linked.length > MAX_STACKS) stacks.push("More errors are left out");
  return stacks.join("\n");
}

/** Whether it was stopped from outside. A timeout is a failure, even if a signal delivered it. */
export function isCancellation(error: unknown, signal?: AbortSignal): boolean {
  const linked = linkedTo(error).map(([each]) => each);
  if (linked.some((each) => isError(each) && each.name === "TimeoutError")) return false;
  const isAbort = (each: unknown) =>
    (signal?.aborted === true && each === signal.reason) ||
    (isError(each) && (each.name === "AbortError" || each.name === "CanceledError"));
  const members = membersOf(error);
  return members.length ? members.every(isAbort) : isAbort(error);
}

/** The error and all that it wraps, each with the words that introduce it in a stack. */
function linkedTo(error: unknown): [unknown, string][] {
  const found = new Map([[error, ""]]);
  const add = (each: unknown, relation: string) => {
    if (!found.has(each) && found.size < MAX_LINKED_ERRORS) found.set(each, relation);
  };
  for (const each of found.keys()) {
    if (isError(each) && each.cause !== undefined) add(each.cause, "Caused by: ");
    for (const member of membersOf(each)) add(member, "Includes: ");
  }
  return [...found];
}

function membersOf(error: unknown): unknown[] {
  return error instanceof AggregateError && Array.isArray(error.errors) ? error.errors : [];
}

function headline(error: Error): string {
  // A subclass that sets no name of its own inherits "Error".
  const name = error.name === "Error" ? error.constructor.name || "Error" : error.name;
  return error.message ? `${name}: ${error.message}` : `${name}`;
}

function masked(text: string, masker: Masker): string {
  return cut(masker.hunt(masker.text(cut(text, MAX_MASKED_LENGTH)).value).value, MAX_TEXT_LENGTH);
}

function isError(value: unknown): value is Error {
  return types.isNativeError(value) || value instanceof Error;
}

function isObject(value: unknown): value is object {
  return Object(value) === value;
}
