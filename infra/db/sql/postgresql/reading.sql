-- name: descendants
WITH RECURSIVE reached (id) AS (
    SELECT run_id FROM members WHERE run_id IN :ids
    UNION
    SELECT child.id FROM reached, LATERAL (
        SELECT child_id FROM nodes WHERE nodes.run_id = reached.id AND child_id IS NOT NULL
        UNION ALL
        SELECT runs.id FROM runs WHERE runs.parent_id = reached.id
    ) AS child (id)
)
SELECT run_id, heard_at, last_seq, largest_entry,
    status, started_at, ended_at, parent_id, parent_node, node_count, reused
-- OFFSET 0 forces index lookups; the planner expects too many rows and would scan both tables.
FROM reached, LATERAL (SELECT * FROM members WHERE run_id = reached.id OFFSET 0) AS member
LEFT JOIN LATERAL (
    SELECT status, started_at, ended_at, parent_id, parent_node, node_count, reused
    FROM runs WHERE id = member.run_id OFFSET 0
) AS run ON true;

-- name: counts_by_day
SELECT CAST(floor(started_at / 86400000) AS bigint) AS day, status, count(*) FROM runs
WHERE started_at >= :since
    AND id NOT IN (SELECT run_id FROM members WHERE state IN ('pruning', 'erasing'))
GROUP BY day, status;

-- name: latest_failures
WITH wanted (id) AS (ROWS(text))
SELECT wanted.id, run_id, start, node, pattern FROM wanted, LATERAL (
    SELECT * FROM failures AS own WHERE error_group = wanted.id AND pattern IS NOT NULL
        AND (SELECT state FROM members WHERE members.run_id = own.run_id) = 'kept'
    ORDER BY start DESC, run_id DESC LIMIT 3
) AS latest;

-- name: nodes_maybe_named
SELECT run_id, seq, name FROM nodes
WHERE run_id IN :ids AND (strpos(lower(name), :part) > 0 OR octet_length(name) > length(name));
