-- The PostgreSQL migration of the same name describes these tables.


DROP TABLE samples;
CREATE TABLE projector (
    id INTEGER PRIMARY KEY,
    turn INTEGER NOT NULL,
    journal_due INTEGER NOT NULL,
    pruned_through REAL NOT NULL,
    live_pruned_at REAL NOT NULL,
    oldest_heard_at REAL NOT NULL,
    kept_bytes INTEGER NOT NULL
) STRICT;
INSERT INTO projector
SELECT 1, 0, 1, CASE WHEN opened > kept THEN coalesce(
    (SELECT min(heard_at) FROM trees WHERE hold = 0 AND runs > 0), (SELECT max(heard_at) FROM trees), 0
) ELSE 0 END, 0, 0, 0 FROM run_counts;
UPDATE counts_complete SET
    activity_since = min(activity_since, coalesce((SELECT max(heard_at) FROM trees), activity_since)),
    groups_since = min(groups_since, coalesce((SELECT max(heard_at) FROM trees), groups_since));
ALTER TABLE counts_complete ADD COLUMN steps_since REAL NOT NULL DEFAULT 0;
UPDATE counts_complete SET steps_since = (SELECT pruned_through FROM projector);
DROP INDEX trees_by_age;
DROP INDEX trees_by_rank;
DROP INDEX trees_by_runs;
DROP INDEX trees_without_runs;
ALTER TABLE trees DROP COLUMN hold;
ALTER TABLE trees DROP COLUMN heard_at;

ALTER TABLE run_counts ADD COLUMN judged INTEGER NOT NULL DEFAULT 0;
ALTER TABLE run_counts ADD COLUMN strays INTEGER NOT NULL DEFAULT 0;
UPDATE run_counts SET judged = opened;

ALTER TABLE trees ADD COLUMN stamp INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tree_changes ADD COLUMN stamp INTEGER NOT NULL DEFAULT 0;

CREATE TABLE earlier_entries (
    run_id TEXT NOT NULL,
    seq INTEGER NOT NULL,
    started_at REAL NOT NULL,
    name TEXT NOT NULL,
    state TEXT NOT NULL,
    ended_at REAL,
    child_id TEXT,
    entry BLOB NOT NULL,
    PRIMARY KEY (run_id, seq, started_at)
) STRICT;

CREATE TABLE pruned_attempts (
    number INTEGER PRIMARY KEY,
    first_start REAL NOT NULL,
    last_start REAL NOT NULL,
    at REAL NOT NULL,
    fingerprints TEXT NOT NULL
) STRICT;
CREATE INDEX pruned_attempts_by_start ON pruned_attempts (last_start, first_start);

CREATE TABLE last_runs (
    key TEXT PRIMARY KEY,
    started_at REAL NOT NULL,
    run_id TEXT NOT NULL,
    outcome TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE counts (
    series TEXT NOT NULL,
    key TEXT NOT NULL,
    span INTEGER NOT NULL,
    quarter INTEGER NOT NULL,
    name TEXT NOT NULL,
    done INTEGER NOT NULL,
    failed INTEGER NOT NULL,
    cancelled INTEGER NOT NULL,
    handled INTEGER NOT NULL DEFAULT 0,
    running INTEGER NOT NULL DEFAULT 0,
    kept INTEGER NOT NULL DEFAULT 0,
    kept_failed INTEGER NOT NULL DEFAULT 0,
    durations BLOB NOT NULL DEFAULT x'',
    touched_at REAL NOT NULL,
    PRIMARY KEY (series, key, span, quarter, name)
) STRICT, WITHOUT ROWID;

INSERT INTO counts (series, key, span, quarter, name, done, failed, cancelled, touched_at)
WITH changes (series, key, quarter, name, done, failed, cancelled, touched_at) AS (
    SELECT 'runs', key, quarter, '', done, failed, cancelled, touched_at FROM activity
    UNION ALL
    SELECT 'errors', '', quarter, group_id, 0, failures, 0, touched_at FROM group_counts
    UNION ALL
    SELECT 'runs', CASE WHEN apart = 1 THEN counted_for ELSE '' END, CAST(start / 900000 AS INTEGER), '',
        -CAST(outcome = 'done' AS INTEGER), -CAST(outcome = 'failed' AS INTEGER),
        -CAST(outcome = 'cancelled' AS INTEGER), 0
    FROM summaries CROSS JOIN (SELECT 0 AS apart UNION ALL SELECT 1) AS both_keys
    WHERE apart = 0 OR counted_for <> ''
    UNION ALL
    SELECT 'errors', '', CAST(failed_at / 900000 AS INTEGER), error_group, 0, -1, 0, 0 FROM failures
    WHERE pattern IS NOT NULL
), pruned AS (
    SELECT series, key, name, max(touched_at) AS touched_at,
        min(quarter, CAST((max(touched_at) + 300000) / 900000 AS INTEGER)) AS quarter,
        max(sum(done), 0) AS done, max(sum(failed), 0) AS failed,
        max(sum(cancelled), 0) AS cancelled
    FROM changes GROUP BY series, key, changes.quarter, name
)
SELECT series, key, span, quarter - quarter % span, name,
    sum(done), sum(failed), sum(cancelled), max(touched_at)
FROM pruned CROSS JOIN (SELECT 1 AS span UNION ALL SELECT 96) AS spans
WHERE done + failed + cancelled > 0 GROUP BY 1, 2, 3, 4, 5;
DROP TABLE activity;
DROP TABLE group_counts;

ALTER TABLE error_groups ADD COLUMN former INTEGER NOT NULL DEFAULT 0;
UPDATE error_groups SET
    former = 1,
    failures = max(failures - (
        SELECT count(*) FROM failures WHERE error_group = error_groups.id AND pattern IS NOT NULL
    ), 0),
    first_seen_at = min(first_seen_at, touched_at + 300000),
    last_seen_at = min(last_seen_at, touched_at + 300000);

ALTER TABLE summaries ADD COLUMN counted TEXT NOT NULL DEFAULT '[]';
UPDATE summaries SET counted = '[[' || printf('%!.17g', start) || ',"' || outcome || '","",[]]]';
ALTER TABLE summaries DROP COLUMN outcome;
ALTER TABLE summaries DROP COLUMN counted_for;

ALTER TABLE summaries ADD COLUMN set_aside INTEGER NOT NULL DEFAULT 0;
CREATE INDEX summaries_set_aside ON summaries (set_aside) WHERE set_aside = 1;
ALTER TABLE summaries ADD COLUMN publisher_id TEXT;
CREATE INDEX summaries_by_publisher ON summaries (publisher_id) WHERE publisher_id IS NOT NULL;

CREATE TABLE run_failures (
    run_id TEXT NOT NULL,
    error_group TEXT NOT NULL,
    start REAL NOT NULL,
    failed_at REAL NOT NULL,
    is_latest INTEGER NOT NULL,
    handled INTEGER NOT NULL,
    node TEXT,
    pattern TEXT,
    PRIMARY KEY (run_id, error_group)
) STRICT, WITHOUT ROWID;
INSERT INTO run_failures
SELECT run_id, coalesce(error_group, ''), start, failed_at, 1, 0, node, pattern FROM failures
WHERE cancelled = 1 OR error_group IS NOT NULL;
DROP TABLE failures;
ALTER TABLE run_failures RENAME TO failures;
CREATE INDEX failures_by_group ON failures (error_group, start, run_id);
CREATE INDEX failures_by_time ON failures (failed_at);

-- With AUTOINCREMENT, so that a reader never takes a later commit for one that it waits for.
DROP TABLE pending_runs;
CREATE TABLE pending_runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    record_ids TEXT NOT NULL,
    node_ids TEXT NOT NULL,
    at REAL NOT NULL
) STRICT;
INSERT INTO pending_runs (record_ids, node_ids, at)
SELECT group_concat(id, char(10)), '', (SELECT max(heard_at) FROM members) FROM (
    SELECT id, (row_number() OVER (ORDER BY started_at, id)) / 500 AS part FROM runs
) AS numbered GROUP BY part ORDER BY part;

-- From now on SQLite overwrites what it frees. This overwrites the pages that were freed before.
CREATE TABLE overwritten (zeros BLOB);
INSERT INTO overwritten
WITH RECURSIVE pages (number) AS (
    SELECT freelist_count FROM pragma_freelist_count UNION ALL
    SELECT number - 1 FROM pages WHERE number > 1
)
SELECT zeroblob((SELECT page_size FROM pragma_page_size) - 100) FROM pages;
DROP TABLE overwritten;
