-- Which problems were snoozed. Each new snooze deletes those that have ended.
CREATE TABLE snoozes (
    problem_id TEXT PRIMARY KEY,
    actor TEXT NOT NULL,
    at_ms INTEGER NOT NULL,
    reason TEXT,
    until_ms INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
