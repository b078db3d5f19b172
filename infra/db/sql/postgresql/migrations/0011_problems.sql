-- What operators have said of error groups. It outlives a group, which may come back.
CREATE TABLE error_marks (
    group_id text COLLATE "C" NOT NULL,
    kind text NOT NULL,                -- resolved or muted
    actor text NOT NULL,
    at_ms bigint NOT NULL,
    reason text,
    until_ms float8 NOT NULL,          -- when the mute ends, or the last failure that is resolved
    returned_at float8,                -- the first failure after that
    PRIMARY KEY (group_id, kind)
);

-- JSON: the step that has slowed most, if any. It is kept here since it takes long to work out.
ALTER TABLE workflow_counts ADD COLUMN slowest_step text;
