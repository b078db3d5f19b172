-- name: descendants
-- CROSS JOIN fixes the join order, which keeps SQLite from building an index for each call.
WITH RECURSIVE reached (id) AS (
    SELECT value FROM json_each(:ids)
    UNION
    SELECT child_id FROM reached CROSS JOIN nodes INDEXED BY nodes_with_child
    ON nodes.run_id = reached.id AND child_id IS NOT NULL
    UNION
    SELECT runs.id FROM reached CROSS JOIN runs INDEXED BY runs_by_parent
    ON runs.parent_id = reached.id
)
SELECT run_id, heard_at, last_seq, largest_entry,
    status, started_at, ended_at, parent_id, parent_node, node_count, reused
FROM reached CROSS JOIN members ON members.run_id = reached.id
LEFT JOIN runs ON runs.id = reached.id;

-- name: counts_by_day
SELECT CAST(started_at AS INTEGER) / 86400000 AS day, status, count(*) FROM runs
WHERE started_at >= :since
    AND id NOT IN (SELECT run_id FROM members WHERE state IN ('pruning', 'erasing'))
GROUP BY day, status;

-- name: latest_failures
WITH wanted (id) AS (ROWS(text))
SELECT wanted.id, run_id, start, node, pattern FROM wanted CROSS JOIN failures
WHERE error_group || '' = wanted.id AND run_id IN (
    SELECT run_id FROM failures AS own WHERE error_group = wanted.id AND pattern IS NOT NULL
        AND (SELECT state FROM members WHERE members.run_id = own.run_id) = 'kept'
    ORDER BY start DESC, run_id DESC LIMIT 3
);

-- name: nodes_maybe_named
SELECT run_id, seq, name FROM nodes WHERE run_id IN :ids
    AND (strpos(lower(name), :part) > 0 OR length(CAST(name AS BLOB)) > length(name));
