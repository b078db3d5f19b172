/** Runs and their nodes. */

export class Run {
  /** Whether it has ended as failed. */
  failed = false;

  constructor(readonly id: string) {}
}
