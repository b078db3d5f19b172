-- Which problems were snoozed. Each new snooze deletes those that have ended.
CREATE TABLE snoozes (
    problem_id text COLLATE "C" PRIMARY KEY,
    actor text NOT NULL,
    at_ms bigint NOT NULL,
    reason text,
    until_ms bigint NOT NULL
);
