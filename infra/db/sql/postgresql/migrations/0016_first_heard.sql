ALTER TABLE members ADD COLUMN first_heard_at float8 NOT NULL DEFAULT 0;
-- A stored run's record came no later than its last entry. Taking that time makes no run look older
-- than it is, so the upgrade raises no problem.
UPDATE members SET first_heard_at = heard_at WHERE record_commits > 0;
