-- name: counts_by_workflow
SELECT workflow, status, count(*) FROM runs WHERE started_at + 0 >= :since GROUP BY workflow, status;

-- name: durations
-- The median is the mean of the middle two; the 95th percentile is by nearest rank.
SELECT workflow,
    avg(duration) FILTER (WHERE place IN ((total + 1) / 2, (total + 2) / 2)),
    max(duration) FILTER (WHERE place = (total * 95 + 99) / 100)
FROM (
    SELECT workflow, ended_at - started_at AS duration,
        row_number() OVER (PARTITION BY workflow ORDER BY ended_at - started_at) AS place,
        count(*) OVER (PARTITION BY workflow) AS total
    FROM runs WHERE started_at >= :since AND status <> 'running' AND ended_at >= started_at
) AS ranked
GROUP BY workflow;

-- name: node_failures
SELECT workflow, name, count(*) FROM members CROSS JOIN runs CROSS JOIN nodes
WHERE saw_failure = 1 AND runs.id = members.run_id AND runs.started_at >= :since
    AND nodes.run_id = members.run_id AND state = 'failed'
GROUP BY workflow, name;

-- name: last_firings
WITH wanted (trigger_id) AS (ROWS(text))
SELECT wanted.trigger_id, started_at, id, status FROM wanted CROSS JOIN runs
WHERE id = (
    SELECT id FROM runs WHERE runs.trigger_id = wanted.trigger_id
    ORDER BY started_at DESC, id DESC LIMIT 1
);

-- name: totals
SELECT (SELECT coalesce(max(revision), 0) FROM trigger_events), announced.revision, opened, kept
FROM announced, run_counts;
