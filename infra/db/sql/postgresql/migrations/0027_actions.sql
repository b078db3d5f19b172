-- Who erased, pinned, resolved, muted or snoozed. schema.sql describes these tables.

CREATE TABLE actions (
    id text COLLATE "C" NOT NULL,
    part integer NOT NULL,
    kind text NOT NULL,
    actor text COLLATE "C" NOT NULL,
    at_ms bigint NOT NULL,
    runs bigint,
    names bigint,
    planned_runs bigint,
    until_ms bigint,
    PRIMARY KEY (id, part)
);
CREATE INDEX actions_by_time ON actions (at_ms, id) WHERE part = 0;

CREATE TABLE action_details (
    action_id text COLLATE "C" NOT NULL,
    part integer NOT NULL,
    number integer NOT NULL,
    kind text NOT NULL,
    text text COLLATE "C" NOT NULL,
    runs bigint,
    PRIMARY KEY (action_id, part, number)
);
CREATE INDEX action_details_by_workflow ON action_details (text) WHERE kind = 'workflow';
CREATE INDEX action_details_by_run ON action_details (text) WHERE kind = 'run';

CREATE FUNCTION refuse_action_rewrite() RETURNS trigger LANGUAGE plpgsql AS
$$ BEGIN RAISE EXCEPTION 'actions are append-only'; END $$;
CREATE TRIGGER actions_refuse_rewrite BEFORE UPDATE OR DELETE OR TRUNCATE ON actions
FOR EACH STATEMENT EXECUTE FUNCTION refuse_action_rewrite();
CREATE TRIGGER action_details_refuse_rewrite
BEFORE UPDATE OF action_id, part, number, kind, runs OR DELETE OR TRUNCATE ON action_details
FOR EACH STATEMENT EXECUTE FUNCTION refuse_action_rewrite();
CREATE TRIGGER action_details_refuse_new_text BEFORE UPDATE OF text ON action_details
FOR EACH ROW WHEN (NEW.text <> '<erased>') EXECUTE FUNCTION refuse_action_rewrite();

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
