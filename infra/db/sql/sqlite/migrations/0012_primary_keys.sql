-- The PostgreSQL migration of the same name describes these. SQLite adds a key only by copying.

ALTER TABLE run_counts RENAME TO rp_dag_unkeyed;
CREATE TABLE run_counts (
    opened INTEGER NOT NULL,
    kept INTEGER NOT NULL,
    judged INTEGER NOT NULL,
    strays INTEGER NOT NULL,
    id INTEGER PRIMARY KEY
) STRICT;
INSERT INTO run_counts SELECT *, rowid FROM rp_dag_unkeyed;
DROP TABLE rp_dag_unkeyed;

ALTER TABLE counts_complete RENAME TO rp_dag_unkeyed;
CREATE TABLE counts_complete (
    activity_since REAL NOT NULL,
    groups_since REAL NOT NULL,
    steps_since REAL NOT NULL,
    id INTEGER PRIMARY KEY
) STRICT;
INSERT INTO counts_complete SELECT *, rowid FROM rp_dag_unkeyed;
DROP TABLE rp_dag_unkeyed;

ALTER TABLE announced RENAME TO rp_dag_unkeyed;
CREATE TABLE announced (revision INTEGER NOT NULL, id INTEGER PRIMARY KEY) STRICT;
INSERT INTO announced SELECT *, rowid FROM rp_dag_unkeyed;
DROP TABLE rp_dag_unkeyed;

ALTER TABLE runtime_list RENAME TO rp_dag_unkeyed;
CREATE TABLE runtime_list (turned_away_at INTEGER, id INTEGER PRIMARY KEY) STRICT;
INSERT INTO runtime_list SELECT *, rowid FROM rp_dag_unkeyed;
DROP TABLE rp_dag_unkeyed;

ALTER TABLE pins RENAME TO rp_dag_unkeyed;
CREATE TABLE pins (
    tree_id TEXT NOT NULL,
    actor TEXT NOT NULL,
    at_ms INTEGER NOT NULL,
    reason TEXT,
    id INTEGER PRIMARY KEY
) STRICT;
INSERT INTO pins SELECT *, rowid FROM rp_dag_unkeyed;
DROP TABLE rp_dag_unkeyed;
CREATE INDEX pins_by_tree ON pins (tree_id);

ALTER TABLE trigger_events_set_aside RENAME TO rp_dag_unkeyed;
CREATE TABLE trigger_events_set_aside (
    set_aside_at_ms INTEGER NOT NULL,
    set_aside_by TEXT NOT NULL,
    fault TEXT NOT NULL,
    revision INTEGER NOT NULL,
    topic TEXT NOT NULL,
    trigger_id TEXT NOT NULL,
    actor TEXT NOT NULL,
    at_ms INTEGER NOT NULL,
    request_key TEXT,
    state BLOB NOT NULL,
    PRIMARY KEY (set_aside_at_ms, revision)
) STRICT;
INSERT INTO trigger_events_set_aside SELECT * FROM rp_dag_unkeyed;
DROP TABLE rp_dag_unkeyed;
CREATE TRIGGER trigger_events_set_aside_refuse_update BEFORE UPDATE ON trigger_events_set_aside
BEGIN SELECT RAISE(ABORT, 'trigger_events_set_aside is append-only'); END;
CREATE TRIGGER trigger_events_set_aside_refuse_delete BEFORE DELETE ON trigger_events_set_aside
BEGIN SELECT RAISE(ABORT, 'trigger_events_set_aside is append-only'); END;
-- REPLACE deletes a row without firing that trigger.
CREATE TRIGGER trigger_events_set_aside_refuse_replace BEFORE INSERT ON trigger_events_set_aside
WHEN EXISTS (
    SELECT 1 FROM trigger_events_set_aside
    WHERE set_aside_at_ms = NEW.set_aside_at_ms AND revision = NEW.revision
)
BEGIN SELECT RAISE(ABORT, 'trigger_events_set_aside is append-only'); END;
