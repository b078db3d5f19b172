-- name: append_events
INSERT INTO trigger_events (revision, topic, trigger_id, actor, at_ms, request_key, state)
ROWS(bigint, text, text, text, bigint, text, bytea);

-- name: events_between
SELECT revision, topic, trigger_id, actor, at_ms, request_key, state FROM trigger_events
WHERE revision > :after AND revision <= :through
ORDER BY revision LIMIT :limit;

-- name: events_before_the_first
SELECT revision, topic, trigger_id, actor, at_ms, request_key, state FROM trigger_events
WHERE revision < 1 ORDER BY revision;

-- name: event_links
-- Enough of each event to follow the chain: its start, with the trigger's id, and both hashes.
SELECT revision, trigger_id, substr(state, 1, 160),
    substr(state, length(state) - 139, 64), substr(state, length(state) - 65, 64)
FROM trigger_events WHERE revision > :after AND revision <= :through ORDER BY revision;

-- name: event_hash
SELECT substr(state, length(state) - 65, 64) FROM trigger_events WHERE revision = :revision;

-- name: event_of_request
SELECT revision, topic, trigger_id, actor, at_ms, request_key, state FROM trigger_events
WHERE request_key = :request_key;

-- name: last_event_by_time
SELECT revision, topic, trigger_id, actor, at_ms, request_key, state FROM trigger_events
WHERE at_ms <= :instant ORDER BY at_ms DESC, revision DESC LIMIT 1;

-- name: head_revision
SELECT coalesce(max(revision), 0) FROM trigger_events;

-- name: last_event_of_each_trigger
SELECT revision, topic, trigger_id, actor, at_ms, request_key, state FROM trigger_events
WHERE revision IN (
    SELECT max(revision) FROM trigger_events WHERE revision + 0 <= :revision GROUP BY trigger_id
)
ORDER BY revision;

-- name: triggers_changed_since
SELECT trigger_id FROM trigger_events WHERE revision > :revision
GROUP BY trigger_id ORDER BY max(revision) DESC LIMIT :limit;

-- name: announced
SELECT revision FROM announced;

-- name: mark_announced
UPDATE announced SET revision = :revision
WHERE revision < :revision OR revision > (SELECT coalesce(max(revision), 0) FROM trigger_events);

-- name: copy_events_aside
INSERT INTO trigger_events_set_aside
SELECT CAST(:at_ms AS bigint), CAST(:actor AS text), CAST(:fault AS text),
    revision, topic, trigger_id, actor, at_ms, request_key, state
FROM trigger_events WHERE revision >= :first OR revision < 1;

-- name: delete_events_set_aside
DELETE FROM trigger_events WHERE revision >= :first OR revision < 1;

-- name: count_set_aside
SELECT count(*) FROM trigger_events_set_aside;
