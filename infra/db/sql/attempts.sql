-- Entries of a run id's earlier attempts. A seq of 0 stands for the run's own record.

-- name: stored_starts
WITH wanted (run_id, seq) AS (ROWS(text, integer))
SELECT run_id, seq, CASE WHEN seq = 0
    THEN (SELECT started_at FROM runs WHERE id = wanted.run_id)
    ELSE (SELECT started_at FROM nodes WHERE run_id = wanted.run_id AND seq = wanted.seq) END
FROM wanted;

-- name: add_earlier_entries
INSERT INTO earlier_entries (
    run_id, seq, name, state, started_at, ended_at, parent_seq, child_id, entry
)
ROWS(text, integer, text, text, float8, float8, integer, text, bytea)
ON CONFLICT (run_id, seq, started_at) DO UPDATE SET
    name = excluded.name, state = excluded.state, ended_at = excluded.ended_at,
    parent_seq = excluded.parent_seq, child_id = excluded.child_id, entry = excluded.entry;

-- name: copy_to_earlier_entries
WITH wanted (run_id, seq) AS (ROWS(text, integer))
INSERT INTO earlier_entries (
    run_id, seq, name, state, started_at, ended_at, parent_seq, child_id, entry
)
SELECT id, 0, workflow, status, started_at, ended_at, NULL, NULL, entry
FROM wanted CROSS JOIN runs
WHERE runs.id = wanted.run_id AND wanted.seq = 0 AND status || '' <> 'running'
UNION ALL
SELECT nodes.run_id, nodes.seq, name, state, started_at, ended_at, parent_seq, child_id, entry
FROM wanted CROSS JOIN nodes
WHERE nodes.run_id = wanted.run_id AND nodes.seq = wanted.seq AND state <> 'running';

-- name: delete_runs_at
WITH wanted (run_id, seq) AS (ROWS(text, integer))
DELETE FROM runs WHERE id IN (SELECT run_id FROM wanted WHERE seq = 0);

-- name: delete_nodes_at
WITH wanted (run_id, seq) AS (ROWS(text, integer))
DELETE FROM nodes WHERE (run_id, seq) IN (SELECT run_id, seq FROM wanted);

-- name: mark_reused
UPDATE runs SET reused = 1 WHERE id IN :ids;

-- name: forget_earlier_entries
DELETE FROM earlier_entries WHERE run_id = :run_id AND started_at < :before;
