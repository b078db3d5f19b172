-- Writers lock rows in the order of this file, sorted within each table, so they cannot deadlock.

-- name: upsert_members
INSERT INTO members (run_id, tree_id, heard_at, record_commits, last_seq, largest_entry)
ROWS(text, text, float8, bigint, integer, integer)
ON CONFLICT (run_id) DO UPDATE SET
    heard_at = greatest(members.heard_at, excluded.heard_at),
    record_commits = members.record_commits + excluded.record_commits,
    last_seq = greatest(members.last_seq, excluded.last_seq),
    largest_entry = greatest(members.largest_entry, excluded.largest_entry)
RETURNING run_id, tree_id, record_commits, state;

-- name: upsert_runs
-- A rewrite within one attempt; a replayed 'running' entry does not reopen what has ended.
-- What this passes over is decided by domain/log/attempts.py.
INSERT INTO runs (
    id, workflow, status, started_at, ended_at, parent_id, parent_node, trigger_id, node_count,
    entry
)
ROWS(text, text, text, float8, float8, text, text, text, integer, bytea)
ON CONFLICT (id) DO UPDATE SET
    workflow = excluded.workflow, status = excluded.status,
    ended_at = excluded.ended_at, parent_id = excluded.parent_id,
    parent_node = excluded.parent_node, trigger_id = excluded.trigger_id,
    node_count = excluded.node_count, entry = excluded.entry
WHERE excluded.started_at = runs.started_at
    AND (excluded.status <> 'running' OR runs.status = 'running');

-- name: upsert_nodes
INSERT INTO nodes (run_id, seq, name, state, started_at, ended_at, parent_seq, child_id, entry)
ROWS(text, integer, text, text, float8, float8, integer, text, bytea)
ON CONFLICT (run_id, seq) DO UPDATE SET
    name = excluded.name, state = excluded.state, ended_at = excluded.ended_at,
    parent_seq = excluded.parent_seq, child_id = excluded.child_id, entry = excluded.entry
WHERE excluded.started_at = nodes.started_at
    AND (excluded.state <> 'running' OR nodes.state = 'running');

-- name: add_pending
INSERT INTO pending_runs (record_ids, node_ids, at) ROWS(text, text, float8);

-- name: move_members
WITH moved (old_id, new_id) AS (ROWS(text, text))
UPDATE members SET tree_id = moved.new_id FROM moved WHERE members.tree_id = moved.old_id;

-- name: trees_by_size
SELECT id, runs, version FROM trees WHERE id IN :ids ORDER BY version DESC;

-- name: upsert_trees
INSERT INTO trees (id, runs, version, stamp)
ROWS(text, bigint, bigint, bigint)
ON CONFLICT (id) DO UPDATE SET
    runs = trees.runs + excluded.runs,
    version = trees.version + excluded.version,
    stamp = excluded.stamp
RETURNING id, version;

-- name: add_tree_changes
INSERT INTO tree_changes (tree_id, version, entries, stamp, written)
ROWS(text, bigint, bigint, bigint, text);

-- name: forget_tree_changes
DELETE FROM tree_changes WHERE tree_id = :tree_id AND version < :before;

-- name: count_opened
UPDATE run_counts SET opened = opened + :runs, kept = kept + :runs, strays = strays + :strays
RETURNING kept + strays, opened - judged + strays;
