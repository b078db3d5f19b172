-- The projector's writes to the counts.

-- name: cells_at
WITH wanted (of_series, of_key, of_span, of_quarter, of_name)
    AS (ROWS(text, text, integer, bigint, text))
SELECT series, key, span, quarter, name,
    done, failed, cancelled, handled, running, kept, kept_failed, durations
FROM wanted CROSS JOIN counts
WHERE series = of_series AND key = of_key AND span = of_span AND quarter = of_quarter
    AND name = of_name;

-- name: put_cells
INSERT INTO counts (
    series, key, span, quarter, name,
    done, failed, cancelled, handled, running, kept, kept_failed, durations, touched_at
)
ROWS(text, text, integer, bigint, text, bigint, bigint, bigint, bigint, bigint, bigint, bigint, bytea, float8)
ON CONFLICT (series, key, span, quarter, name) DO UPDATE SET
    done = excluded.done, failed = excluded.failed, cancelled = excluded.cancelled,
    handled = excluded.handled, running = excluded.running, kept = excluded.kept,
    kept_failed = excluded.kept_failed, durations = excluded.durations,
    touched_at = greatest(counts.touched_at, excluded.touched_at);

-- name: delete_cells
WITH wanted (series, key, span, quarter, name) AS (ROWS(text, text, integer, bigint, text))
DELETE FROM counts WHERE (series, key, span, quarter, name) IN (SELECT * FROM wanted);

-- name: name_total
SELECT count(*) FROM counts WHERE series = :series AND key = :key AND span = 0;

-- name: counted_workflows
SELECT key, has_metric FROM workflow_counts WHERE key IN :keys;

-- name: counted_workflow_total
SELECT count(*), count(*) FILTER (WHERE has_metric = 1) FROM workflow_counts WHERE key <> '';

-- name: add_to_workflows
INSERT INTO workflow_counts (key, has_metric, done, failed, cancelled, touched_at)
ROWS(text, integer, bigint, bigint, bigint, float8)
ON CONFLICT (key) DO UPDATE SET
    done = workflow_counts.done + excluded.done,
    failed = workflow_counts.failed + excluded.failed,
    cancelled = workflow_counts.cancelled + excluded.cancelled,
    touched_at = excluded.touched_at;

-- name: groups_first_seen
SELECT id, first_seen_at FROM error_groups WHERE id IN :ids;

-- name: add_to_groups
INSERT INTO error_groups (
    id, workflow, first_seen_at, last_seen_at, first_trigger, failures, touched_at
)
ROWS(text, text, float8, float8, text, bigint, float8)
ON CONFLICT (id) DO UPDATE SET
    workflow = coalesce(nullif(excluded.workflow, ''), error_groups.workflow),
    failures = error_groups.failures + excluded.failures,
    first_trigger = CASE WHEN excluded.first_seen_at < error_groups.first_seen_at
        THEN excluded.first_trigger ELSE error_groups.first_trigger END,
    first_seen_at = least(error_groups.first_seen_at, excluded.first_seen_at),
    last_seen_at = greatest(error_groups.last_seen_at, excluded.last_seen_at),
    touched_at = excluded.touched_at;

-- name: delete_empty_groups
-- A former one stays until it expires, since its successors take their first sighting from it.
DELETE FROM error_groups WHERE id IN :ids AND failures <= 0 AND former = 0;

-- name: former_groups
SELECT id, workflow, first_seen_at, last_seen_at, first_trigger, failures,
    EXISTS (SELECT 1 FROM failures WHERE error_group = error_groups.id AND pattern IS NOT NULL)
FROM error_groups WHERE id IN :ids AND former = 1;

-- name: add_last_runs
INSERT INTO last_runs (key, started_at, run_id, outcome) ROWS(text, float8, text, text)
ON CONFLICT (key) DO UPDATE SET
    started_at = excluded.started_at, run_id = excluded.run_id, outcome = excluded.outcome
WHERE (excluded.started_at, excluded.run_id) >= (last_runs.started_at, last_runs.run_id);

-- name: last_fingerprint
SELECT coalesce(max(number), 0) FROM fingerprints;

-- name: add_fingerprints
INSERT INTO fingerprints (number, start_second, digest, pruned_at)
ROWS(bigint, bigint, bigint, bigint);

-- name: delete_fingerprints
DELETE FROM fingerprints WHERE number <= :through;

-- name: pruned_among
-- Fingerprints from before schema 14 have -1 for their start, which was not stored.
WITH wanted (of_second, of_digest) AS (ROWS(bigint, bigint))
SELECT of_second, of_digest FROM wanted
WHERE (
    SELECT 1 FROM fingerprints WHERE start_second IN (of_second, -1) AND digest = of_digest LIMIT 1
) = 1;

-- name: stale_cells
SELECT series, key, span, quarter, name FROM counts WHERE touched_at < :before LIMIT :limit;

-- name: surplus_groups
SELECT id, last_seen_at FROM error_groups ORDER BY touched_at DESC, last_seen_at DESC
LIMIT :limit OFFSET :kept;

-- name: cells_of_groups
SELECT series, key, span, quarter, name,
    done, failed, cancelled, handled, running, kept, kept_failed, durations
FROM counts WHERE series = 'errors' AND key = '' AND name IN :ids;

-- name: delete_groups
DELETE FROM error_groups WHERE id IN :ids;

-- name: note_counts_size
UPDATE counts_complete SET size_bytes = :size;

-- name: mark_counts_lost
UPDATE counts_complete SET
    activity_since = greatest(activity_since, :runs), groups_since = greatest(groups_since, :errors);

-- name: expire_groups
DELETE FROM error_groups WHERE touched_at < :before;

-- name: expire_workflows
DELETE FROM workflow_counts WHERE touched_at < :before AND key <> '';

-- name: expire_error_marks
-- A mark goes with its group, except that a mute holds until its end in case the error returns.
DELETE FROM error_marks
WHERE (kind = 'resolved' OR until_ms <= :now)
    AND NOT EXISTS (SELECT 1 FROM error_groups WHERE id = group_id);

-- name: expire_fingerprints
DELETE FROM fingerprints
WHERE number < (SELECT min(number) FROM fingerprints) + :limit AND pruned_at < :before
RETURNING number;

-- name: expire_last_runs
DELETE FROM last_runs WHERE (started_at, key) <= (
    SELECT started_at, key FROM last_runs ORDER BY 1 DESC, 2 DESC LIMIT 1 OFFSET :kept
);
