-- The projector: its turn, the runs that wait for it, their summaries, and deleting.

-- name: projector_state
SELECT turn, opened, judged, strays, journal_due = 1,
    EXISTS (SELECT 1 FROM pending_runs),
    EXISTS (SELECT 1 FROM members WHERE state IN ('pruning', 'erasing'))
FROM projector CROSS JOIN run_counts;

-- name: take_turn
UPDATE projector SET turn = turn + 1 WHERE turn = :turn RETURNING turn;

-- name: set_journal_due
UPDATE projector SET journal_due = :due;

-- name: pending_sizes
SELECT id, length(record_ids) + length(node_ids) FROM pending_runs ORDER BY id LIMIT :limit;

-- name: pending_at
SELECT id, record_ids, node_ids FROM pending_runs WHERE id IN :ids ORDER BY id;

-- name: all_pending
SELECT record_ids, node_ids FROM pending_runs;

-- name: delete_pending
DELETE FROM pending_runs WHERE id IN :ids;

-- name: counted_of_runs
SELECT run_id, counted FROM summaries WHERE run_id IN :ids;

-- name: delete_summaries
DELETE FROM summaries WHERE run_id IN :ids;

-- name: delete_labels
DELETE FROM labels WHERE run_id IN :ids;

-- name: delete_failures
DELETE FROM failures WHERE run_id IN :ids;

-- name: add_summaries
INSERT INTO summaries (run_id, start, set_aside, counted, error, text, publisher_id)
ROWS(text, float8, integer, text, text, text, text);

-- name: add_labels
INSERT INTO labels (label, start, run_id) ROWS(text, float8, text);

-- name: add_failures
INSERT INTO failures (run_id, start, error_group, failed_at, is_latest, handled, node, pattern)
ROWS(text, float8, text, float8, integer, integer, text, text);

-- name: member_total
SELECT count(*) FROM members;

-- name: tree_versions
SELECT id, version FROM trees;

-- name: kept_members
SELECT run_id, tree_id, heard_at, largest_entry, coalesce(workflow, ''), coalesce(status, '')
FROM members LEFT JOIN runs ON runs.id = members.run_id WHERE tree_id IN :ids;

-- name: failure_kinds
SELECT run_id, error_group FROM failures
WHERE run_id IN :ids AND (pattern IS NOT NULL OR error_group || '' = '');

-- name: pinned_trees
SELECT tree_id FROM pins;

-- name: stored_sizes
-- What a run takes on disk, roughly: its entries, its search text, and so much for each row.
SELECT run_id, CAST(
    600 + coalesce((SELECT length(entry) + least(length(entry), 70000) FROM runs WHERE id = run_id), 0)
    + (SELECT coalesce(sum(length(entry) + 120), 0) FROM nodes WHERE run_id = members.run_id)
    + (SELECT coalesce(sum(length(entry) + 120), 0) FROM earlier_entries WHERE run_id = members.run_id)
AS bigint) FROM members WHERE run_id IN :ids;

-- name: unchanged_trees
WITH wanted (tree_id, seen) AS (ROWS(text, bigint))
SELECT id FROM wanted CROSS JOIN trees
WHERE id = wanted.tree_id AND version = seen
    AND NOT EXISTS (SELECT 1 FROM pins WHERE pins.tree_id = trees.id);

-- name: note_pruned
UPDATE projector SET
    pruned_through = greatest(pruned_through, :heard_at),
    live_pruned_at = greatest(live_pruned_at, :live_pruned_at);

-- name: note_judged
UPDATE run_counts SET judged = :opened, strays = greatest(strays - :strays, 0);

-- name: note_kept
UPDATE projector SET oldest_heard_at = :oldest, kept_bytes = :size;

-- name: unchanged_members
WITH wanted (id, seen) AS (ROWS(text, float8))
SELECT run_id FROM wanted CROSS JOIN members
WHERE run_id = wanted.id AND heard_at = seen AND state = 'kept'
    AND NOT EXISTS (SELECT 1 FROM pins WHERE pins.tree_id = members.tree_id);

-- name: links_of_tree
SELECT nodes.run_id, child_id FROM members CROSS JOIN nodes
WHERE tree_id = :tree_id AND nodes.run_id = members.run_id AND child_id IS NOT NULL
UNION
SELECT parent_id, id FROM members CROSS JOIN runs
WHERE tree_id = :tree_id AND runs.id = members.run_id AND parent_id IS NOT NULL;

-- name: hidden_members
SELECT run_id, state, last_seq, largest_entry FROM members
WHERE state IN ('pruning', 'erasing') LIMIT :limit;

-- name: unblock_all_ids
DELETE FROM members WHERE tree_id = '' AND state = 'erased' AND NOT EXISTS (
    SELECT 1 FROM erasures WHERE erasures.run_id = members.run_id AND at_ms >= :before
);

-- name: expire_erasures
DELETE FROM erasures WHERE at_ms < :before
    AND run_id NOT IN (SELECT run_id FROM members WHERE state IN ('pruning', 'erasing'));
