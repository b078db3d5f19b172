-- name: select_trees
-- Whether a tree is running: a small one is searched, and a large one looked for among running runs.
SELECT heard_at, id, runs, version, CASE WHEN runs < 200 THEN (
    SELECT 1 FROM members
    WHERE members.tree_id = trees.id
        AND (SELECT status FROM runs WHERE runs.id = members.run_id) = 'running'
    LIMIT 1
) ELSE (
    SELECT 1 FROM runs AS open_runs
    WHERE status = 'running' AND (SELECT tree_id FROM members WHERE run_id = open_runs.id) = trees.id
    ORDER BY started_at LIMIT 1
) END IS NOT NULL, (SELECT 1 FROM pins WHERE pins.tree_id = trees.id LIMIT 1) IS NOT NULL
FROM trees WHERE {which} ORDER BY {order} LIMIT :limit;

-- name: abandoned_trees
SELECT heard_at, id, runs, version, false, false FROM trees
WHERE runs = 0 AND heard_at < :before LIMIT :limit;

-- name: held_runs
SELECT CAST(coalesce(sum(runs), 0) AS bigint) FROM trees WHERE {which};

-- name: hold_trees
UPDATE trees SET hold = :hold WHERE id IN :ids;

-- name: release_trees
UPDATE trees SET hold = 0 WHERE hold = :hold AND heard_at < :before;

-- name: release_samples
UPDATE trees SET hold = 0 WHERE hold > 0 AND heard_at < :before;

-- name: kinds_in_trees
SELECT tree_id,
    (SELECT '=' || workflow FROM runs WHERE runs.id = members.run_id),
    (SELECT '!' || error_group FROM failures WHERE failures.run_id = members.run_id)
FROM members WHERE tree_id IN :ids;

-- name: samples_of_kinds
SELECT kind, rank, (SELECT heard_at FROM trees WHERE id = tree_id AND hold + 0 > 0), tree_id
FROM samples WHERE kind IN :kinds;

-- name: delete_samples_of_kinds
DELETE FROM samples WHERE kind IN :kinds;

-- name: delete_samples
DELETE FROM samples WHERE tree_id IN :ids;

-- name: add_samples
INSERT INTO samples (kind, tree_id, rank) ROWS(text, text, integer);

-- name: rank_trees
UPDATE trees SET hold = coalesce((SELECT min(rank) FROM samples WHERE tree_id = trees.id), 0)
WHERE id IN :ids;

-- name: delete_members
DELETE FROM members WHERE tree_id IN :ids RETURNING run_id;

-- name: delete_nodes
DELETE FROM nodes WHERE run_id IN :ids;

-- name: delete_runs
DELETE FROM runs WHERE id IN :ids;

-- name: delete_trees
DELETE FROM trees WHERE id IN :ids;

-- name: delete_tree_changes
DELETE FROM tree_changes WHERE tree_id IN :ids;

-- name: count_pruned
UPDATE run_counts SET kept = kept - :runs;

-- name: pin_of_run
SELECT actor, at_ms, reason FROM pins
WHERE tree_id = (SELECT tree_id FROM members WHERE run_id = :run_id)
ORDER BY at_ms, actor LIMIT 1;

-- name: pinned_runs
SELECT CAST(coalesce(sum(runs), 0) AS bigint) FROM trees WHERE id IN (SELECT tree_id FROM pins);

-- name: add_pin
INSERT INTO pins (tree_id, actor, at_ms, reason) ROWS(text, text, bigint, text);

-- name: move_pins
UPDATE pins SET tree_id = :survivor WHERE tree_id IN :ids;

-- name: delete_pins
DELETE FROM pins WHERE tree_id IN :ids;

-- name: erasure_of_run
SELECT actor, at_ms, reason FROM erasures
WHERE run_id = :run_id AND NOT EXISTS (SELECT 1 FROM runs WHERE id = :run_id);

-- name: blocked_ids
SELECT members.run_id, actor, at_ms, reason FROM members CROSS JOIN erasures
WHERE members.run_id IN :ids AND tree_id || '' = '' AND erasures.run_id = members.run_id;

-- name: add_erasures
INSERT INTO erasures (run_id, actor, at_ms, reason) ROWS(text, text, bigint, text)
ON CONFLICT (run_id) DO UPDATE SET
    actor = excluded.actor, at_ms = excluded.at_ms, reason = excluded.reason;

-- name: unblock_ids
DELETE FROM members WHERE run_id IN :ids AND tree_id || '' = '' AND heard_at < :before;

-- name: unblock_all_ids
DELETE FROM members WHERE tree_id = '' AND heard_at < :before;

-- name: expire_erasures
DELETE FROM erasures WHERE at_ms < :before;
