-- Who erased, pinned, resolved, muted or snoozed. schema.sql describes these tables.

CREATE TABLE actions (
    id TEXT NOT NULL,
    part INTEGER NOT NULL,
    kind TEXT NOT NULL,
    actor TEXT NOT NULL,
    at_ms INTEGER NOT NULL,
    runs INTEGER,
    names INTEGER,
    planned_runs INTEGER,
    until_ms INTEGER,
    PRIMARY KEY (id, part)
) STRICT, WITHOUT ROWID;
CREATE INDEX actions_by_time ON actions (at_ms, id) WHERE part = 0;

CREATE TABLE action_details (
    action_id TEXT NOT NULL,
    part INTEGER NOT NULL,
    number INTEGER NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL,
    runs INTEGER,
    PRIMARY KEY (action_id, part, number)
) STRICT, WITHOUT ROWID;
CREATE INDEX action_details_by_workflow ON action_details (text) WHERE kind = 'workflow';
CREATE INDEX action_details_by_run ON action_details (text) WHERE kind = 'run';

CREATE TRIGGER actions_refuse_update BEFORE UPDATE ON actions
BEGIN SELECT RAISE(ABORT, 'actions are append-only'); END;
CREATE TRIGGER actions_refuse_delete BEFORE DELETE ON actions
BEGIN SELECT RAISE(ABORT, 'actions are append-only'); END;
CREATE TRIGGER actions_refuse_replace BEFORE INSERT ON actions
WHEN EXISTS (SELECT 1 FROM actions WHERE id = NEW.id AND part = NEW.part)
BEGIN SELECT RAISE(ABORT, 'actions are append-only'); END;
CREATE TRIGGER action_details_refuse_update
BEFORE UPDATE OF action_id, part, number, kind, runs ON action_details
BEGIN SELECT RAISE(ABORT, 'actions are append-only'); END;
CREATE TRIGGER action_details_refuse_new_text BEFORE UPDATE OF text ON action_details
WHEN NEW.text <> '<erased>'
BEGIN SELECT RAISE(ABORT, 'actions are append-only'); END;
CREATE TRIGGER action_details_refuse_delete BEFORE DELETE ON action_details
BEGIN SELECT RAISE(ABORT, 'actions are append-only'); END;
CREATE TRIGGER action_details_refuse_replace BEFORE INSERT ON action_details
WHEN EXISTS (
    SELECT 1 FROM action_details
    WHERE action_id = NEW.action_id AND part = NEW.part AND number = NEW.number
)
BEGIN SELECT RAISE(ABORT, 'actions are append-only'); END;

-- The erasures, pins and marks that are still stored become the first actions. The runs that one
-- request erased share their actor, time and reason. Their workflows are no longer known.
CREATE TABLE earlier_actions AS
SELECT 'earlier-' || row_number() OVER (ORDER BY at_ms, kind) AS id, found.* FROM (
    SELECT 'erase' AS kind, actor, at_ms, reason, count(*) AS runs,
        CAST(NULL AS bigint) AS until_ms, CAST(NULL AS text) AS about
    FROM erasures GROUP BY actor, at_ms, reason
    UNION ALL
    SELECT 'pin', actor, at_ms, reason, (SELECT runs FROM trees WHERE trees.id = tree_id),
        NULL, tree_id
    FROM pins
    UNION ALL
    SELECT CASE kind WHEN 'muted' THEN 'mute' ELSE 'resolve' END, actor, at_ms, reason, NULL,
        CASE kind WHEN 'muted' THEN CAST(until_ms AS bigint) END, group_id
    FROM error_marks
) AS found;

INSERT INTO actions (id, part, kind, actor, at_ms, runs, until_ms)
SELECT id, 0, kind, actor, at_ms, runs, until_ms FROM earlier_actions;

WITH pinned AS (
    SELECT earlier.id AS action_id, runs.id AS run_id, workflow, row_number() OVER (
        PARTITION BY earlier.id ORDER BY parent_id IS NOT NULL, started_at, runs.id
    ) AS place
    FROM earlier_actions AS earlier
    JOIN members ON tree_id = about JOIN runs ON runs.id = members.run_id
    WHERE kind = 'pin'
), marked AS (
    SELECT id AS action_id, about FROM earlier_actions WHERE kind IN ('mute', 'resolve')
)
INSERT INTO action_details (action_id, part, number, kind, text, runs)
SELECT action_id, 0, row_number() OVER (PARTITION BY action_id), kind, text, runs FROM (
    SELECT action_id, 'workflow' AS kind, workflow AS text, count(*) AS runs
    FROM pinned GROUP BY action_id, workflow
    UNION ALL SELECT action_id, 'run', run_id, NULL FROM pinned WHERE place = 1
    UNION ALL SELECT action_id, 'error_group', about, NULL FROM marked
    UNION ALL SELECT action_id, 'workflow', workflow, NULL FROM marked JOIN error_groups ON id = about
    UNION ALL SELECT id, 'reason', reason, NULL FROM earlier_actions WHERE reason <> ''
) AS found;

DROP TABLE earlier_actions;
