export function warn(message: string): void {
  process.emitWarning(message, "RpDagWarning");
}
