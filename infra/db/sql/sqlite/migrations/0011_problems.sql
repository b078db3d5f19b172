-- The PostgreSQL migration of the same name describes these.

CREATE TABLE error_marks (
    group_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    actor TEXT NOT NULL,
    at_ms INTEGER NOT NULL,
    reason TEXT,
    until_ms REAL NOT NULL,
    returned_at REAL,
    PRIMARY KEY (group_id, kind)
) STRICT, WITHOUT ROWID;

ALTER TABLE workflow_counts ADD COLUMN slowest_step TEXT;
