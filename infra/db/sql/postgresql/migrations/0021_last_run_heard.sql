ALTER TABLE last_runs ADD COLUMN first_heard_at float8 NOT NULL DEFAULT 0;
-- Until now a run's own start decided what was overdue, so the upgrade changes no problem.
UPDATE last_runs SET first_heard_at = started_at;
