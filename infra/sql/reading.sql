-- name: tree_version
SELECT trees.id, trees.entries FROM members JOIN trees ON trees.id = members.tree_id
WHERE members.run_id = :run_id AND members.record_commits > 0;

-- name: links
SELECT run_id, seq, child_id FROM nodes WHERE run_id IN :ids AND child_id IS NOT NULL;

-- name: spans
-- One value a span, not a row a node: the driver's cost is by the row.
WITH span (position, run_id, first_seq, last_seq) AS (ROWS(integer, text, integer, integer))
SELECT position, (
    SELECT JOINED(entry) FROM (
        SELECT entry FROM nodes
        WHERE nodes.run_id = span.run_id AND seq BETWEEN span.first_seq AND span.last_seq
        ORDER BY seq
    ) AS ordered
) FROM span;

-- name: records
SELECT id, entry FROM runs WHERE id IN :ids;

-- name: list_runs
SELECT id, started_at, (SELECT largest_entry FROM members WHERE run_id = page.id)
FROM (
    SELECT id, started_at FROM runs WHERE {where}
    ORDER BY started_at DESC, id DESC LIMIT :limit OFFSET :offset
) AS page
ORDER BY started_at DESC, id DESC;

-- name: count_runs
SELECT count(*) FROM runs WHERE {where};

-- name: counts_by_workflow
SELECT workflow, status, count(*) FROM runs GROUP BY workflow, status;
