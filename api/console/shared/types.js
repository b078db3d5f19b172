// The shapes that the console reads. /openapi.json describes them in full.

/**
 * @typedef {{code: string, message: string}} Notice
 * @typedef {{every?: string, schedule?: string, timezone?: string, grace?: string,
 *   within?: string}} Expect
 * @typedef {{triggerId: string, nextDueAt: number}} NextRun
 * @typedef {{id: string, name: string, topic: string, script: string, params?: object,
 *   enabled: boolean, owner?: string | null, expect?: Expect | null,
 *   revision: number, warnings?: Notice[], paramsHidden?: boolean}} Trigger
 * @typedef {{name: string, script: string, brief?: string, description?: string,
 *   parameters?: {required?: string[], properties?: Record<string, any>}}} Workflow
 * @typedef {{field: string, before: unknown, after: unknown, unchangedKeys?: number,
 *   members?: {path: string, before: string | null, after: string | null}[]}} FieldChange
 * @typedef {{type: string, triggerId: string, name: string, owner?: string,
 *   changes: FieldChange[]}} Change
 * @typedef {Change & {revision: number, at: string, actor: string, reason: string | null,
 *   reasonHidden?: boolean, before?: Trigger | null, after?: Trigger | null}} Edit
 * @typedef {{startedAt: number, endedAt?: number | null, error?: unknown,
 *   derived: Record<string, any>}} Entry
 * @typedef {Entry & {id: string, workflow: string, status: string, params?: unknown,
 *   labels?: unknown, parentExecutionId?: string, trigger?: {id: string, revision: number}}} Run
 * @typedef {Entry & {seq: number, node: string, state: string, depth: number,
 *   executionId: string, childExecutionId?: string, kind?: string, parentSeq?: number}} Row
 * @typedef {{code: string, executionId: string, seq: number | null, message: string}} Hole
 * @typedef {{verdict: string, holes: Hole[], holeCounts: Record<string, number>, rows: number,
 *   runs: number, failedNodes: number, firstAt: number, lastAt: number,
 *   lastHeardAt: number}} TreeFacts
 * @typedef {{execution: Run, rows: Row[], offset: number, totalRows: number,
 *   derived: TreeFacts}} TreePage
 * @typedef {{workflow: string, total: number, failed: number, failureRate: number | null,
 *   done: number, kept: number, keptUnhandled: number, timed: number,
 *   cancelled: number, handled: number, medianMs: number | null, p95Ms: number | null,
 *   otherRuns?: number,
 *   failingNodes: {node: string, failures: number}[]}} Figures
 * @typedef {{partial: boolean, completeSince: number | null, setAside?: number,
 *   ownerUnknown?: number}} Completeness
 * @typedef {{id: string, rootId: string, runs: number, pinned: boolean, needsWholeTree: boolean,
 *   erased: boolean, changed: boolean, caused: string[], causedRuns: number}} Erasure
 * @typedef {Record<string, string | number | boolean | string[] | null | undefined>} Query
 * @typedef {{id: string, query: URLSearchParams, signal: AbortSignal}} Visit
 */

export {};
