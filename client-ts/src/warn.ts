/** Tells the operator of a fault in the log. `process.emitWarning` would be lost at exit. */
export function warn(message: string): void {
  try {
    console.warn(`rp-dag-client: ${message}`);
  } catch {
    // A replaced console must not break the workflow.
  }
}

const warned = new Set<string>();

/** For fixed messages, which a loop could repeat without end. */
export function warnOnce(message: string): void {
  if (!warned.has(message)) warn(message);
  warned.add(message);
}

/** Runs code that reads what the program gave, which may throw from any getter. */
export function guarded<T>(what: string, read: () => T): T | undefined {
  try {
    return read();
  } catch {
    warnOnce(`${what} could not be read, and is left out of the log`);
    return undefined;
  }
}
