-- A scoped list or count may filter by both workflow and status. Either index now answers that alone.

DROP INDEX runs_by_status;
CREATE INDEX runs_by_status ON runs (status, started_at, id, workflow);
DROP INDEX runs_by_workflow;
CREATE INDEX runs_by_workflow ON runs (workflow, started_at, id, status);
