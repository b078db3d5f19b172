-- Pins, and taking runs out of the log by pruning or erasing.

-- name: tree_of_run
SELECT id, runs, EXISTS (SELECT 1 FROM pins WHERE pins.tree_id = trees.id) FROM trees
WHERE id = (SELECT tree_id FROM members WHERE run_id = :run_id);

-- name: delete_trees
DELETE FROM trees WHERE id IN :ids RETURNING runs;

-- name: delete_tree_changes
DELETE FROM tree_changes WHERE tree_id IN :ids;

-- name: count_removed
UPDATE run_counts SET kept = kept - :runs;

-- name: hide_trees
UPDATE members SET state = :state, tree_id = '' WHERE tree_id IN :ids RETURNING run_id;

-- name: hide_members
UPDATE members SET state = 'pruning', tree_id = '' WHERE run_id IN :ids RETURNING record_commits;

-- name: count_pruned_children
UPDATE members SET pruned_children = pruned_children + lost.children FROM (
    SELECT parent_id, count(*) AS children FROM (
        SELECT parent_id, id FROM runs WHERE id IN :ids
        UNION SELECT run_id, child_id FROM nodes WHERE child_id IN :ids
    ) AS links GROUP BY parent_id
) AS lost WHERE run_id = lost.parent_id AND state = 'kept';

-- name: unlink_nodes
UPDATE nodes SET child_id = NULL WHERE child_id IN :ids;

-- name: unlink_earlier_entries
UPDATE earlier_entries SET child_id = NULL WHERE child_id IN :ids;

-- name: unlink_runs
UPDATE runs SET parent_id = NULL WHERE parent_id IN :ids;

-- name: hidden_among
SELECT run_id, state, last_seq, largest_entry FROM members
WHERE run_id IN :ids AND state || '' = :state;

-- name: delete_runs
DELETE FROM runs WHERE id IN :ids;

-- name: add_erased_members
INSERT INTO members (run_id, state, tree_id, heard_at, record_commits, last_seq, largest_entry)
ROWS(text, text, text, float8, bigint, integer, integer);

-- name: mark_erased
UPDATE members SET state = 'erased' WHERE run_id IN :ids;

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
