/** Ways to log to the current run from code that does not hold it. */

import { currentRun } from "./runs.js";
import type { Outcome } from "./scopes.js";
import { guarded } from "./warn.js";

const COMMENT_OR_STRING = /\/\*.*?\*\/|\/\/[^\n]*|(["'`])(?:\\.|(?!\1)[^\\])*\1/gs;
const PINO_LEVELS = ["TRACE", "DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"];

export interface StepOptions<A> {
  /** The node's name. The default is the function's. */
  name?: string;
  /** Gives what to log as the input. The default is each argument under its parameter's name. */
  input?: (...args: A & unknown[]) => unknown;
}

/** Wraps a function so that each call is a node of the current run. Outside a run it only calls. */
export function step<This, A extends unknown[], R>(
  work: (this: This, ...args: A) => R,
  options: StepOptions<A> = {},
): (this: This, ...args: A) => Outcome<R> {
  const name = options.name ?? (work.name || "step");
  const names = parameterNames(work.toString());
  const named = (...args: A) =>
    args.length ? Object.fromEntries(args.map((arg, i) => [names[i] ?? i, arg])) : undefined;
  const inputOf = options.input ?? named;
  function logged(this: This, ...args: A): Outcome<R> {
    const run = currentRun();
    if (!run) return work.apply(this, args) as Outcome<R>;
    const input = guarded("A step's input", () => inputOf(...args));
    return run.node(name, () => work.apply(this, args), { input });
  }
  // Frameworks such as Express tell callbacks apart by their length.
  return Object.defineProperties(logged, { name: { value: name }, length: { value: work.length } });
}

/** Masking needs the names, to tell a `password` from a `user`. A pattern has none. */
function parameterNames(source: string): (string | undefined)[] {
  const code = source.replace(COMMENT_OR_STRING, "");
  const single = /^(?:async\s+)?([\w$]+)\s*=>/.exec(code);
  if (single) return [single[1]];
  const parameters = [""];
  let depth = 0;
  for (const character of code.slice(code.indexOf("(") + 1)) {
    if ("([{".includes(character)) depth++;
    else if (")]}".includes(character) && --depth < 0) break;
    if (character === "," && !depth) parameters.push("");
    else parameters[parameters.length - 1] += character;
  }
  return parameters.map((parameter) => /^\s*([\w$]+)/.exec(parameter)?.[1]);
}

/**
 * A destination for pino that adds each line, with its fields, to the current node or run.
 *
 * ```ts
 * const logger = pino({}, pino.multistream([process.stdout, pinoStream()]));
 * ```
 */
export function pinoStream(): { write(line: string): void } {
  return {
    write(line) {
      const run = currentRun();
      if (!run) return;
      guarded("A line from pino", () => {
        const {
          level,
          msg = "",
          name,
          time: _t,
          pid: _p,
          hostname: _h,
          ...rest
        } = JSON.parse(line);
        run.log(msg, Object.keys(rest).length ? rest : undefined, {
          level: typeof level === "string" ? level : PINO_LEVELS[Math.floor(level / 10) - 1],
          logger: name,
        });
      });
    },
  };
}
