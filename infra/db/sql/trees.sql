-- Pins, and taking runs out of the log by pruning or erasing.

-- name: tree_of_run
SELECT id, runs, EXISTS (SELECT 1 FROM pins WHERE pins.tree_id = trees.id) FROM trees
WHERE id = (SELECT tree_id FROM members WHERE run_id = :run_id);

-- name: delete_trees
DELETE FROM trees WHERE id IN :ids RETURNING runs;

-- name: delete_tree_changes
DELETE FROM tree_changes WHERE tree_id IN :ids;

-- name: add_erased_members
INSERT INTO members (run_id, state, tree_id, heard_at, record_commits, last_seq, largest_entry)
ROWS(text, text, text, float8, bigint, integer, integer);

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
WHERE run_id = :run_id AND NOT EXISTS (
    SELECT 1 FROM members WHERE run_id = :run_id AND record_commits > 0 AND state = 'kept'
);

-- name: blocked_ids
SELECT members.run_id, actor, at_ms, reason FROM members CROSS JOIN erasures
WHERE members.run_id IN :ids AND state || '' IN ('erasing', 'erased')
    AND erasures.run_id = members.run_id;

-- name: add_erasures
INSERT INTO erasures (run_id, actor, at_ms, reason) ROWS(text, text, bigint, text)
ON CONFLICT (run_id) DO UPDATE SET
    actor = excluded.actor, at_ms = excluded.at_ms, reason = excluded.reason;

-- name: unblock_ids
DELETE FROM members WHERE run_id IN :ids AND state = 'erased' AND NOT EXISTS (
    SELECT 1 FROM erasures WHERE erasures.run_id = members.run_id AND at_ms >= :before
);
