-- Attempts, one table of counts, and a projector. It summarises every kept run again.

-- So that they can be updated while a publication covers them. They have no primary key yet.
ALTER TABLE run_counts REPLICA IDENTITY FULL;
ALTER TABLE counts_complete REPLICA IDENTITY FULL;

-- Retention now reads `members`, and marks nothing.
DROP TABLE samples;
CREATE TABLE projector (
    id integer PRIMARY KEY,            -- one row
    turn bigint NOT NULL,              -- raised by each of its writes; a stale projector's fails
    journal_due integer NOT NULL,      -- 1 while erased text may be left in SQLite's log
    pruned_through float8 NOT NULL,    -- every tree that was heard from later is kept
    live_pruned_at float8 NOT NULL,    -- when live work last passed its ceiling; 0 for never
    oldest_heard_at float8 NOT NULL,   -- these two are as of retention's last pass
    kept_bytes bigint NOT NULL
);
INSERT INTO projector
SELECT 1, 0, 0, CASE WHEN opened > kept THEN coalesce(
    (SELECT min(heard_at) FROM trees WHERE hold = 0 AND runs > 0), (SELECT max(heard_at) FROM trees), 0
) ELSE 0 END, 0, 0, 0 FROM run_counts;
UPDATE counts_complete SET
    activity_since = least(activity_since, coalesce((SELECT max(heard_at) FROM trees), activity_since)),
    groups_since = least(groups_since, coalesce((SELECT max(heard_at) FROM trees), groups_since));
-- The steps of runs that are already pruned were never counted.
ALTER TABLE counts_complete ADD COLUMN steps_since float8 NOT NULL DEFAULT 0;
UPDATE counts_complete SET steps_since = (SELECT pruned_through FROM projector);
DROP INDEX trees_by_age;
DROP INDEX trees_by_rank;
DROP INDEX trees_by_runs;
DROP INDEX trees_without_runs;
ALTER TABLE trees DROP COLUMN hold;
ALTER TABLE trees DROP COLUMN heard_at;

-- What `opened` was at retention's last pass, and the runs of which only nodes have come since.
ALTER TABLE run_counts ADD COLUMN judged bigint NOT NULL DEFAULT 0;
ALTER TABLE run_counts ADD COLUMN strays bigint NOT NULL DEFAULT 0;
UPDATE run_counts SET judged = opened;

-- Random, and new with each commit, so that a version cannot come twice.
ALTER TABLE trees ADD COLUMN stamp bigint NOT NULL DEFAULT 0;
ALTER TABLE tree_changes ADD COLUMN stamp bigint NOT NULL DEFAULT 0;

-- Entries that had ended, of attempts that a later use of the run's id has replaced.
CREATE TABLE earlier_entries (
    run_id text COLLATE "C" NOT NULL,
    seq integer NOT NULL,              -- 0 for the run's record, whose name is its workflow
    started_at float8 NOT NULL,
    name text COLLATE "C" NOT NULL,
    state text COLLATE "C" NOT NULL,
    ended_at float8,
    child_id text COLLATE "C",
    entry bytea NOT NULL,
    PRIMARY KEY (run_id, seq, started_at)
);

-- Fingerprints of the attempts that one slice of pruning deleted, so that a replay counts once.
CREATE TABLE pruned_attempts (
    number bigint PRIMARY KEY,         -- of its last fingerprint, among all that were ever stored
    first_start float8 NOT NULL,
    last_start float8 NOT NULL,
    at float8 NOT NULL,
    fingerprints text NOT NULL
);
CREATE INDEX pruned_attempts_by_start ON pruned_attempts (last_start, first_start);

-- The latest run of each workflow (= and its name) and trigger (! and its id), kept or not.
CREATE TABLE last_runs (
    key text COLLATE "C" PRIMARY KEY,
    started_at float8 NOT NULL,
    run_id text COLLATE "C" NOT NULL,
    outcome text NOT NULL
);

-- projections/counts/tally.py describes the columns.
CREATE TABLE counts (
    series text COLLATE "C" NOT NULL,
    key text COLLATE "C" NOT NULL,
    span integer NOT NULL,
    quarter bigint NOT NULL,
    name text COLLATE "C" NOT NULL,
    done bigint NOT NULL,
    failed bigint NOT NULL,
    cancelled bigint NOT NULL,
    handled bigint NOT NULL DEFAULT 0,
    running bigint NOT NULL DEFAULT 0,
    kept bigint NOT NULL DEFAULT 0,
    kept_failed bigint NOT NULL DEFAULT 0,
    durations bytea NOT NULL DEFAULT '',
    touched_at float8 NOT NULL,        -- it expires 30 days after this, by rp-dag's clock
    PRIMARY KEY (series, key, span, quarter, name)
);

-- Only the pruned runs' counts are carried over. The projector adds those of the kept runs.
-- What a runtime's clock put in the future moves to when it was counted.
INSERT INTO counts (series, key, span, quarter, name, done, failed, cancelled, touched_at)
WITH changes (series, key, quarter, name, done, failed, cancelled, touched_at) AS (
    SELECT 'runs', key, quarter, '', done, failed, cancelled, touched_at FROM activity
    UNION ALL
    SELECT 'errors', '', quarter, group_id, 0, failures, 0, touched_at FROM group_counts
    UNION ALL
    SELECT 'runs', CASE WHEN apart = 1 THEN counted_for ELSE '' END, CAST(floor(start / 900000) AS bigint), '',
        -CAST(outcome = 'done' AS integer), -CAST(outcome = 'failed' AS integer),
        -CAST(outcome = 'cancelled' AS integer), 0
    FROM summaries CROSS JOIN (SELECT 0 AS apart UNION ALL SELECT 1) AS both_keys
    WHERE apart = 0 OR counted_for <> ''
    UNION ALL
    SELECT 'errors', '', CAST(floor(failed_at / 900000) AS bigint), error_group, 0, -1, 0, 0 FROM failures
    WHERE pattern IS NOT NULL
), pruned AS (
    SELECT series, key, name, max(touched_at) AS touched_at,
        least(quarter, CAST(floor((max(touched_at) + 300000) / 900000) AS bigint)) AS quarter,
        greatest(sum(done), 0) AS done, greatest(sum(failed), 0) AS failed,
        greatest(sum(cancelled), 0) AS cancelled
    FROM changes GROUP BY series, key, changes.quarter, name
)
SELECT series, key, span, quarter - quarter % span, name,
    sum(done), sum(failed), sum(cancelled), max(touched_at)
FROM pruned CROSS JOIN (SELECT 1 AS span UNION ALL SELECT 96) AS spans
WHERE done + failed + cancelled > 0 GROUP BY 1, 2, 3, 4, 5;
DROP TABLE activity;
DROP TABLE group_counts;

-- 1 if its pattern was made by earlier rules, so that its failures may now have another group.
ALTER TABLE error_groups ADD COLUMN former integer NOT NULL DEFAULT 0;
UPDATE error_groups SET
    former = 1,
    failures = greatest(failures - (
        SELECT count(*) FROM failures WHERE error_group = error_groups.id AND pattern IS NOT NULL
    ), 0),
    first_seen_at = least(first_seen_at, touched_at + 300000),
    last_seen_at = least(last_seen_at, touched_at + 300000);

-- JSON: for each attempt, what it has added to `counts`.
ALTER TABLE summaries ADD COLUMN counted text NOT NULL DEFAULT '[]';
UPDATE summaries SET counted = '[[' || start || ',"' || outcome || '","",[]]]';
ALTER TABLE summaries DROP COLUMN outcome;
ALTER TABLE summaries DROP COLUMN counted_for;
-- 1 if summarising its tree failed or took too long.
ALTER TABLE summaries ADD COLUMN set_aside integer NOT NULL DEFAULT 0;
CREATE INDEX summaries_set_aside ON summaries (set_aside) WHERE set_aside = 1;
-- The run that published the event which fired this one.
ALTER TABLE summaries ADD COLUMN publisher_id text COLLATE "C";
CREATE INDEX summaries_by_publisher ON summaries (publisher_id) WHERE publisher_id IS NOT NULL;

-- One row for each error group in which an attempt of a kept run failed. Empty: it was cancelled.
CREATE TABLE run_failures (
    run_id text COLLATE "C" NOT NULL,
    error_group text COLLATE "C" NOT NULL,
    start float8 NOT NULL,             -- of the run's latest attempt
    failed_at float8 NOT NULL,
    is_latest integer NOT NULL,
    handled integer NOT NULL,
    -- Only where the failure began. A group's text is here so that it goes with its last run.
    node text,
    pattern text,
    PRIMARY KEY (run_id, error_group)
);
INSERT INTO run_failures
SELECT run_id, coalesce(error_group, ''), start, failed_at, 1, 0, node, pattern FROM failures
WHERE cancelled = 1 OR error_group IS NOT NULL;
DROP TABLE failures;
ALTER TABLE run_failures RENAME TO failures;
CREATE INDEX failures_by_group ON failures (error_group, start, run_id);
CREATE INDEX failures_by_time ON failures (failed_at);

DELETE FROM pending_runs;
ALTER TABLE pending_runs ADD COLUMN at float8 NOT NULL;
INSERT INTO pending_runs (record_ids, node_ids, at)
SELECT string_agg(id, E'\n'), '', (SELECT max(heard_at) FROM members) FROM (
    SELECT id, (row_number() OVER (ORDER BY started_at, id)) / 500 AS part FROM runs
) AS numbered GROUP BY part ORDER BY part;
