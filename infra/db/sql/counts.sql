-- Reading the counts. The projector's writes to them are in counting.sql.

-- name: counts_complete
SELECT activity_since, groups_since, greatest(steps_since, activity_since) FROM counts_complete;

-- name: workflow_keys
SELECT key FROM workflow_counts WHERE key <> '';

-- name: runs_ended
SELECT key, done, failed, cancelled FROM workflow_counts WHERE has_metric = 1 ORDER BY key;

-- name: cells_between
WITH wanted (of_series, of_key, of_span, first, last) AS (ROWS(text, text, integer, bigint, bigint))
SELECT series, key, span, quarter, name,
    done, failed, cancelled, handled, running, kept, kept_failed, durations
FROM wanted CROSS JOIN counts
WHERE series = of_series AND key = of_key AND span = of_span AND quarter BETWEEN first AND last;

-- name: unmerged_days
-- An hour spans 4 quarters, and a day 96.
SELECT quarter / 96, name, max(touched_at) FROM counts
WHERE series = 'steps' AND key = :key AND span = 4 AND quarter < :before
GROUP BY 1, 2 HAVING count(*) >= :fewest;

-- name: estimated_counts_size
-- The numbers are what a row takes in SQLite, beyond its names and its histogram.
SELECT (SELECT coalesce(sum(length(key) + length(name) + length(durations) + 50), 0) FROM counts)
    + 50 * coalesce(
        (SELECT max(number) FROM fingerprints) - (SELECT min(number) FROM fingerprints) + 1, 0
    );

-- name: counted_between
SELECT counted FROM summaries WHERE start >= :since AND start < :before LIMIT :limit;

-- name: groups_seen
SELECT id, workflow, first_seen_at, last_seen_at, first_trigger, failures FROM error_groups
WHERE last_seen_at >= :since AND first_seen_at <= :until;

-- name: kept_failures_between
SELECT error_group || '', count(*), count(*) FILTER (WHERE handled = 1) FROM failures
WHERE failed_at >= :since AND failed_at < :before AND pattern IS NOT NULL GROUP BY 1;

-- name: last_runs
SELECT key, started_at, run_id, outcome FROM last_runs WHERE key IN :keys;

-- name: runs_set_aside
SELECT count(*) FROM summaries WHERE set_aside = 1;
