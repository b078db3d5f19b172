-- What the list of problems needs beyond the counts.

-- name: group_last_seen
SELECT last_seen_at FROM error_groups WHERE id = :id;

-- name: put_error_mark
INSERT INTO error_marks (group_id, kind, actor, at_ms, reason, until_ms)
ROWS(text, text, text, bigint, text, float8)
ON CONFLICT (group_id, kind) DO UPDATE SET
    actor = excluded.actor, at_ms = excluded.at_ms, reason = excluded.reason,
    until_ms = excluded.until_ms, returned_at = NULL;

-- name: delete_error_mark
DELETE FROM error_marks WHERE group_id = :id AND kind = :kind;

-- name: error_marks
SELECT group_id, kind, actor, at_ms, reason, until_ms, returned_at FROM error_marks;

-- name: note_returns
WITH seen (id, at) AS (ROWS(text, float8))
UPDATE error_marks SET returned_at = (SELECT min(at) FROM seen WHERE id = group_id AND at > until_ms)
WHERE kind = 'resolved' AND returned_at IS NULL AND group_id IN (SELECT id FROM seen);

-- name: slowest_steps
SELECT key, slowest_step FROM workflow_counts WHERE slowest_step IS NOT NULL;

-- name: set_slowest_step
UPDATE workflow_counts SET slowest_step = nullif(:step, '') WHERE key = :key;
