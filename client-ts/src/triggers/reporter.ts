/** Tells the service what this runtime holds, one report at a time. */

import type { ApiError, Http } from "../http.js";
import { warn } from "../warn.js";
import { Changes } from "./waiting.js";

const CHECK_MS = 1000;
/** The service may forget a runtime that is unheard for an hour. */
const MAX_PERIOD_MS = 900_000;
/** Each total in a report, and the member that says when it last grew. */
const TIMES_OF_TOTALS = {
  heldBack: "lastHeldBackAt",
  droppedEvents: "lastDroppedEventAt",
  disconnections: "lastDisconnectedAt",
  droppedEntries: "lastDroppedEntryAt",
};

type Report = Record<string, unknown>;
type Description = Report & { bus: string; denied: string[]; leftOut: string[] };

const differ = (a: unknown, b: unknown) => JSON.stringify(a) !== JSON.stringify(b);

/** Sends the description when it has changed, and every `refreshMs` in any case. */
export class Reporter {
  readonly #changes = new Changes();
  readonly #looks = { begun: 0, sent: 0, isDue: false };
  readonly #path: string;
  #seen: Report = {};
  #hasWarned = false;

  constructor(
    private readonly http: Http,
    name: string,
    private readonly describe: () => Description,
  ) {
    this.#path = `/v1/runtimes/${encodeURIComponent(name)}`;
  }

  checkNow(): void {
    this.#looks.isDue = true;
    this.#changes.notify();
  }

  /** Resolves once the service has a report that is made after this call, or at `stop`. */
  reportNow(ms: number, stop: AbortSignal): Promise<boolean> {
    const { begun } = this.#looks;
    this.checkNow();
    return this.#changes.until(() => this.#looks.sent > begun, ms, stop);
  }

  /** Reports until `leave`, and then takes the runtime off the list. `stop` cuts that short. */
  async run(refreshMs: number, leave: AbortSignal, stop: AbortSignal): Promise<void> {
    const period = Math.min(refreshMs, MAX_PERIOD_MS);
    let sent: Report = {};
    let dueAt = 0;
    let listenedUntil: number | undefined;
    this.#seen = structuredClone(this.describe());
    for (;;) {
      await this.#changes.until(() => this.#looks.isDue, Math.min(CHECK_MS, period), leave);
      if (leave.aborted) break;
      this.#looks.isDue = false;
      this.#looks.begun += 1;
      const report: Report = { ...this.#look(), refreshSeconds: period / 1000 };
      // The service is told how long the connection that it last heard of went on working.
      if (sent.listeningSince && sent.listeningSince !== report.listeningSince) {
        report.listenedUntil = listenedUntil;
      } else if (report.bus === "up") {
        listenedUntil = Date.now();
      }
      if (differ(report, sent) || performance.now() >= dueAt) {
        if (!(await this.#send(report, stop))) continue;
        sent = report;
        dueAt = performance.now() + period;
      }
      this.#looks.sent = this.#looks.begun;
      this.#changes.notify();
    }
    // No report is under way now, so none can list the runtime again.
    await this.http.request("DELETE", this.#path, { signal: stop }).catch(() => {});
  }

  #look(): Report {
    const before = this.#seen;
    const now = structuredClone(this.describe());
    const seen: Report = { ...before, ...now };
    for (const [total, at] of Object.entries(TIMES_OF_TOTALS)) {
      if (differ(now[total], before[total])) seen[at] = Date.now();
    }
    if (now.disconnections !== before.disconnections) seen.listeningSince = undefined;
    // The bus has answered for the triggers, even if it refused some.
    const isAnswered = now.revision !== null || now.denied.length + now.leftOut.length > 0;
    if (now.bus === "up" && isAnswered) seen.listeningSince ??= Date.now();
    this.#seen = seen;
    return seen;
  }

  /** False if it is worth sending again soon. */
  async #send(report: Report, signal: AbortSignal): Promise<boolean> {
    try {
      const body = { ...report, sentAt: Date.now() };
      await this.http.request("PUT", this.#path, { body, signal });
    } catch (error) {
      const { status = 500, message } = error as ApiError;
      if (status >= 500) return false;
      // A token that only follows triggers is no mistake.
      if (status === 401 || status === 403 || this.#hasWarned) return true;
      this.#hasWarned = true;
      warn(`The service refuses this runtime's report: ${message}`);
    }
    return true;
  }
}
