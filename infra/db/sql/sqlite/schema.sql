-- Today's schema on SQLite, for reading. The service never runs this file: it builds the same
-- structure from migrations/, and tests/databases/test_schema.py checks that the two agree.
--
-- Times are epoch milliseconds.


-- Triggers

-- The trigger history, with one event in each row. `state` is the event itself, and the other
-- columns are copies for queries.
CREATE TABLE trigger_events (
    revision INTEGER PRIMARY KEY,
    topic TEXT NOT NULL,             -- The kind of event: created, updated or deleted.
    trigger_id TEXT NOT NULL,
    actor TEXT NOT NULL,
    at_ms INTEGER NOT NULL,
    request_key TEXT,                -- A hash of the actor and their Idempotency-Key.
    state BLOB NOT NULL
) STRICT;
CREATE INDEX trigger_events_by_trigger ON trigger_events (trigger_id, revision);
CREATE INDEX trigger_events_by_actor ON trigger_events (actor, revision);
CREATE INDEX trigger_events_by_time ON trigger_events (at_ms, revision);
CREATE UNIQUE INDEX trigger_events_by_request ON trigger_events (request_key)
WHERE request_key IS NOT NULL;

-- The database refuses to change or delete an event.
CREATE TRIGGER trigger_events_refuse_update BEFORE UPDATE ON trigger_events
BEGIN SELECT RAISE(ABORT, 'trigger_events is append-only'); END;
CREATE TRIGGER trigger_events_refuse_delete BEFORE DELETE ON trigger_events
BEGIN SELECT RAISE(ABORT, 'trigger_events is append-only'); END;
CREATE TRIGGER trigger_events_refuse_replace BEFORE INSERT ON trigger_events
WHEN EXISTS (SELECT 1 FROM trigger_events WHERE revision = NEW.revision)
BEGIN SELECT RAISE(ABORT, 'trigger_events is append-only'); END;

-- An event is accepted only on top of its predecessor. `state` ends with
-- "previous_hash":"<64 digits>","hash":"<64 digits>"}. The hashes are read by position, because
-- PostgreSQL's JSON functions refuse some text that an event may hold.
CREATE TRIGGER trigger_events_refuse_gap_or_fork BEFORE INSERT ON trigger_events
-- A revision that is taken is left to trigger_events_refuse_replace.
WHEN NOT EXISTS (SELECT 1 FROM trigger_events WHERE revision = NEW.revision)
AND substr(NEW.state, length(NEW.state) - 139, 64) IS NOT (
    CASE WHEN NEW.revision = 1 THEN CAST(hex(zeroblob(32)) AS BLOB) ELSE coalesce((
        SELECT substr(state, length(state) - 65, 64) FROM trigger_events
        WHERE revision = NEW.revision - 1
    ), 'none') END
)
BEGIN SELECT RAISE(ABORT, 'an event must follow its predecessor'); END;

-- The rows that `rp-dag history repair` took out of the history, exactly as they were.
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
CREATE TRIGGER trigger_events_set_aside_refuse_update BEFORE UPDATE ON trigger_events_set_aside
BEGIN SELECT RAISE(ABORT, 'trigger_events_set_aside is append-only'); END;
CREATE TRIGGER trigger_events_set_aside_refuse_delete BEFORE DELETE ON trigger_events_set_aside
BEGIN SELECT RAISE(ABORT, 'trigger_events_set_aside is append-only'); END;
CREATE TRIGGER trigger_events_set_aside_refuse_replace BEFORE INSERT ON trigger_events_set_aside
WHEN EXISTS (
    SELECT 1 FROM trigger_events_set_aside
    WHERE set_aside_at_ms = NEW.set_aside_at_ms AND revision = NEW.revision
)
BEGIN SELECT RAISE(ABORT, 'trigger_events_set_aside is append-only'); END;

-- Its one row holds the latest revision that reached the bus.
CREATE TABLE announced (
    id INTEGER PRIMARY KEY,
    revision INTEGER NOT NULL
) STRICT;

-- Each runtime's last report of the triggers that it holds.
CREATE TABLE runtimes (
    name TEXT PRIMARY KEY,
    heard_at INTEGER NOT NULL,
    report TEXT NOT NULL,            -- JSON.
    truncated INTEGER NOT NULL       -- 1 if the report's lists were cut.
) STRICT;

-- When each runtime listened, and for what. `span` is a `Span` of domain/triggers/listening.py as
-- JSON. The rows outlast their runtimes, and each new one prunes those that ended first.
CREATE TABLE runtime_spans (
    name TEXT NOT NULL,
    number INTEGER NOT NULL,
    until_ms INTEGER NOT NULL,
    span TEXT NOT NULL,
    PRIMARY KEY (name, number)
) STRICT;

-- Its one row says when a report was last refused because the list was full.
CREATE TABLE runtime_list (
    id INTEGER PRIMARY KEY,
    turned_away_at INTEGER
) STRICT;


-- The log, as commits write it

-- In `runs`, `nodes` and `earlier_entries`, `entry` is the runtime's JSON, byte for byte, and the
-- other columns are copies for queries.
CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    workflow TEXT NOT NULL,
    status TEXT NOT NULL,
    started_at REAL NOT NULL,
    ended_at REAL,
    parent_id TEXT,
    parent_node TEXT,
    trigger_id TEXT,
    node_count INTEGER,
    -- 1 once the id has come with two different starts.
    reused INTEGER NOT NULL DEFAULT 0,
    entry BLOB NOT NULL
) STRICT;
CREATE INDEX runs_by_start ON runs (started_at, id);
CREATE INDEX runs_by_parent ON runs (parent_id) WHERE parent_id IS NOT NULL;
-- The last column of these two lets a scoped list filter by status without reading the table.
CREATE INDEX runs_by_status ON runs (status, started_at, id, workflow);
CREATE INDEX runs_by_workflow ON runs (workflow, started_at, id, status);
CREATE INDEX runs_by_trigger ON runs (trigger_id, started_at, id) WHERE trigger_id IS NOT NULL;
CREATE INDEX runs_by_duration ON runs ((ended_at - started_at)) WHERE ended_at IS NOT NULL;

CREATE TABLE nodes (
    run_id TEXT NOT NULL,
    seq INTEGER NOT NULL,
    name TEXT NOT NULL,
    state TEXT NOT NULL,
    started_at REAL NOT NULL,
    ended_at REAL,
    child_id TEXT,
    parent_seq INTEGER,              -- The earlier node of the same run that this one ran inside.
    entry BLOB NOT NULL,
    PRIMARY KEY (run_id, seq)
) STRICT;
CREATE INDEX nodes_with_child ON nodes (run_id, seq, child_id) WHERE child_id IS NOT NULL;
CREATE INDEX nodes_by_child ON nodes (child_id) WHERE child_id IS NOT NULL;
CREATE INDEX nodes_nested ON nodes (run_id, seq, parent_seq) WHERE parent_seq IS NOT NULL;

-- When a run's id is used again, the entries that had ended move here. A run keeps its last ten
-- earlier attempts.
CREATE TABLE earlier_entries (
    run_id TEXT NOT NULL,
    seq INTEGER NOT NULL,            -- 0 for the run's record, whose `name` is its workflow.
    started_at REAL NOT NULL,
    name TEXT NOT NULL,
    state TEXT NOT NULL,
    ended_at REAL,
    child_id TEXT,
    parent_seq INTEGER,
    entry BLOB NOT NULL,
    PRIMARY KEY (run_id, seq, started_at)
) STRICT;
CREATE INDEX earlier_entries_by_child ON earlier_entries (child_id) WHERE child_id IS NOT NULL;

-- Every run id that an entry has named, whether or not the run's own record has arrived. An erased
-- id keeps its row for a day, so that a commit notices the erasure without another query.
CREATE TABLE members (
    run_id TEXT PRIMARY KEY,
    -- See MemberState in domain/log/members.py.
    state TEXT NOT NULL DEFAULT 'kept',
    tree_id TEXT NOT NULL,           -- Empty unless the run is kept.
    -- By rp-dag's clock, or 0 if only a relative has named the run.
    heard_at REAL NOT NULL,
    record_commits INTEGER NOT NULL, -- How often its record has come. The first time opens the run.
    last_seq INTEGER NOT NULL,
    largest_entry INTEGER NOT NULL,  -- In bytes, so that a reader can bound what it fetches.
    -- Child runs that were pruned while the tree ran.
    pruned_children INTEGER NOT NULL DEFAULT 0,
    -- When the record of its latest attempt first came, by rp-dag's clock, or 0 if none has.
    first_heard_at REAL NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID;
CREATE INDEX members_by_tree ON members (tree_id);
CREATE INDEX members_hidden ON members (run_id) WHERE state IN ('pruning', 'erasing');

-- A tree is a set of runs that parent and child links join.
CREATE TABLE trees (
    id TEXT PRIMARY KEY,
    runs INTEGER NOT NULL,           -- How many of its runs have their record stored.
    -- It rises with every entry that is committed, rewrites included.
    version INTEGER NOT NULL,
    -- Random for each commit, since a failover can repeat a version.
    stamp INTEGER NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID;

-- What the latest commits to a large tree wrote, so that a reader need not load it all again.
CREATE TABLE tree_changes (
    tree_id TEXT NOT NULL,
    version INTEGER NOT NULL,        -- The tree's version after the commit.
    stamp INTEGER NOT NULL DEFAULT 0,
    entries INTEGER NOT NULL,        -- How far the commit raised the version.
    written TEXT NOT NULL,           -- JSON: for each run, the seqs of the nodes that were written.
    PRIMARY KEY (tree_id, version)
) STRICT;

-- Its one row counts runs. A sequence would not do, since a rollback or a conflict skips numbers.
CREATE TABLE run_counts (
    id INTEGER PRIMARY KEY,
    opened INTEGER NOT NULL,         -- Runs that were ever stored.
    kept INTEGER NOT NULL,
    judged INTEGER NOT NULL,         -- What `opened` was at retention's last pass.
    strays INTEGER NOT NULL          -- Runs of which only nodes have come since that pass.
) STRICT;

-- The projector's queue. Each commit adds a row that names its runs, with an id on each line.
CREATE TABLE pending_runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    record_ids TEXT NOT NULL,        -- Runs whose record changed.
    node_ids TEXT NOT NULL,          -- Runs of which only nodes changed.
    at REAL NOT NULL
) STRICT;


-- What operators decide

-- Who erased, pinned, resolved, muted or snoozed, or took that back. An erasure that took several
-- requests has a row for each, under one id. No row holds text that an erasure could have to take.
CREATE TABLE actions (
    id TEXT NOT NULL,
    part INTEGER NOT NULL,           -- 0 for the first request.
    kind TEXT NOT NULL,              -- See ActionKind in domain/actions.py.
    actor TEXT NOT NULL,
    at_ms INTEGER NOT NULL,
    runs INTEGER,
    names INTEGER,                   -- How many names an erasure took.
    planned_runs INTEGER,            -- How many runs an erasure set out to take.
    until_ms INTEGER,                -- The end of a mute or a snooze.
    PRIMARY KEY (id, part)
) STRICT, WITHOUT ROWID;
CREATE INDEX actions_by_time ON actions (at_ms, id) WHERE part = 0;

-- Each action's reason, and what it concerned. See Detail in domain/actions.py.
CREATE TABLE action_details (
    action_id TEXT NOT NULL,
    part INTEGER NOT NULL,
    number INTEGER NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL,
    runs INTEGER,
    PRIMARY KEY (action_id, part, number)
) STRICT, WITHOUT ROWID;
CREATE INDEX action_details_by_workflow ON action_details (text) WHERE kind = 'workflow';
CREATE INDEX action_details_by_run ON action_details (text) WHERE kind = 'run';

-- The database refuses to change or delete either, except that a detail's text may become <erased>.
CREATE TRIGGER actions_refuse_update BEFORE UPDATE ON actions
BEGIN SELECT RAISE(ABORT, 'actions are append-only'); END;
CREATE TRIGGER actions_refuse_delete BEFORE DELETE ON actions
BEGIN SELECT RAISE(ABORT, 'actions are append-only'); END;
CREATE TRIGGER actions_refuse_replace BEFORE INSERT ON actions
WHEN EXISTS (SELECT 1 FROM actions WHERE id = NEW.id AND part = NEW.part)
BEGIN SELECT RAISE(ABORT, 'actions are append-only'); END;
CREATE TRIGGER action_details_refuse_update
BEFORE UPDATE OF action_id, part, number, kind, runs ON action_details
BEGIN SELECT RAISE(ABORT, 'actions are append-only'); END;
CREATE TRIGGER action_details_refuse_new_text BEFORE UPDATE OF text ON action_details
WHEN NEW.text <> '<erased>'
BEGIN SELECT RAISE(ABORT, 'actions are append-only'); END;
CREATE TRIGGER action_details_refuse_delete BEFORE DELETE ON action_details
BEGIN SELECT RAISE(ABORT, 'actions are append-only'); END;
CREATE TRIGGER action_details_refuse_replace BEFORE INSERT ON action_details
WHEN EXISTS (
    SELECT 1 FROM action_details
    WHERE action_id = NEW.action_id AND part = NEW.part AND number = NEW.number
)
BEGIN SELECT RAISE(ABORT, 'actions are append-only'); END;

-- A tree has several pins once pinned trees have merged.
CREATE TABLE pins (
    id INTEGER PRIMARY KEY,
    tree_id TEXT NOT NULL,
    actor TEXT NOT NULL,
    at_ms INTEGER NOT NULL,
    reason TEXT
) STRICT;
CREATE INDEX pins_by_tree ON pins (tree_id);

-- Who erased each run id. A row stays for 30 days.
CREATE TABLE erasures (
    run_id TEXT PRIMARY KEY,
    actor TEXT NOT NULL,
    at_ms INTEGER NOT NULL,
    reason TEXT
) STRICT, WITHOUT ROWID;
CREATE INDEX erasures_by_time ON erasures (at_ms);

-- Names that an erasure has asked the projector to take out of the counts. Each row is deleted with
-- its name. See Name in domain/log/names.py.
CREATE TABLE names_to_erase (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    workflow TEXT NOT NULL,
    name TEXT NOT NULL
) STRICT;

-- Which error groups were resolved or muted. A mark outlives its group, which may come back.
CREATE TABLE error_marks (
    group_id TEXT NOT NULL,
    kind TEXT NOT NULL,              -- Either resolved or muted.
    actor TEXT NOT NULL,
    at_ms INTEGER NOT NULL,
    reason TEXT,
    -- When the mute ends, or the time of the last resolved failure.
    until_ms REAL NOT NULL,
    returned_at REAL,                -- The time of the first failure after that.
    PRIMARY KEY (group_id, kind)
) STRICT, WITHOUT ROWID;

-- Which problems were snoozed. Each new snooze deletes those that have ended.
CREATE TABLE snoozes (
    problem_id TEXT PRIMARY KEY,
    actor TEXT NOT NULL,
    at_ms INTEGER NOT NULL,
    reason TEXT,
    until_ms INTEGER NOT NULL
) STRICT, WITHOUT ROWID;


-- What the projector writes about each kept run
--
-- These rows are deleted with their run. `start` is the run's started_at, so that each table has
-- an index in the order of the list of runs.

CREATE TABLE summaries (
    start REAL NOT NULL,
    run_id TEXT NOT NULL UNIQUE,
    -- Searches read this and `text`, which are decoded and case-folded.
    error TEXT,
    text TEXT NOT NULL,
    -- JSON: what each attempt has added to `counts`.
    contributions TEXT NOT NULL DEFAULT '[]',
    -- 1 if summarising failed or took too long.
    set_aside INTEGER NOT NULL DEFAULT 0,
    publisher_id TEXT,               -- The run that published the event which fired this one.
    PRIMARY KEY (start, run_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX summaries_set_aside ON summaries (set_aside) WHERE set_aside = 1;
CREATE INDEX summaries_by_publisher ON summaries (publisher_id) WHERE publisher_id IS NOT NULL;

CREATE TABLE labels (
    label TEXT NOT NULL,             -- NAME=VALUE.
    start REAL NOT NULL,
    run_id TEXT NOT NULL,
    PRIMARY KEY (label, start, run_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX labels_by_run ON labels (run_id);

-- The topic of the event that fired each run. It is apart from `summaries`, so a filter reads little.
CREATE TABLE topics (
    start REAL NOT NULL,
    run_id TEXT NOT NULL UNIQUE,
    segments TEXT NOT NULL,          -- See `numbered_segments` in domain/topic_patterns.py.
    PRIMARY KEY (start, run_id)
) STRICT, WITHOUT ROWID;

-- A run has a row for each error group in which one of its attempts failed. Only the run where the
-- failure began has `node` and `pattern`. They are kept here, and not with the group, so that the
-- error's text is deleted with the last run that had it.
CREATE TABLE failures (
    run_id TEXT NOT NULL,
    error_group TEXT NOT NULL,       -- Empty if the attempt was cancelled.
    start REAL NOT NULL,             -- The start of the run's latest attempt.
    failed_at REAL NOT NULL,
    is_latest INTEGER NOT NULL,      -- 1 if the latest attempt failed in this group.
    handled INTEGER NOT NULL,
    node TEXT,
    pattern TEXT,
    PRIMARY KEY (run_id, error_group)
) STRICT, WITHOUT ROWID;
CREATE INDEX failures_by_group ON failures (error_group, start, run_id);
CREATE INDEX failures_by_time ON failures (failed_at);


-- What the projector counts
--
-- These rows outlive the runs. One with `touched_at`, which is by rp-dag's clock, expires 30 days
-- after that time.

-- Every figure's tallies and histograms, over spans of time. See projections/counts/.
CREATE TABLE counts (
    series TEXT NOT NULL,            -- What is counted, such as runs, errors or steps.
    key TEXT NOT NULL,               -- = and a workflow, or empty for all workflows together.
    span INTEGER NOT NULL,           -- The length of the span, in quarters of an hour.
    quarter INTEGER NOT NULL,        -- Its start, in quarters of an hour since the epoch.
    name TEXT NOT NULL,              -- The error group, step or release, if the series has those.
    done INTEGER NOT NULL,
    failed INTEGER NOT NULL,
    cancelled INTEGER NOT NULL,
    handled INTEGER NOT NULL DEFAULT 0,
    running INTEGER NOT NULL DEFAULT 0,
    kept INTEGER NOT NULL DEFAULT 0,
    kept_failed INTEGER NOT NULL DEFAULT 0,
    -- A histogram: see domain/histogram.py.
    durations BLOB NOT NULL DEFAULT x'',
    touched_at REAL NOT NULL,
    PRIMARY KEY (series, key, span, quarter, name)
) STRICT, WITHOUT ROWID;

-- Its one row says since when the counts are whole. Counts of earlier times may lack runs.
CREATE TABLE counts_complete (
    id INTEGER PRIMARY KEY,
    activity_since REAL NOT NULL,
    groups_since REAL NOT NULL,
    steps_since REAL NOT NULL,
    -- An estimate for `counts` and `fingerprints` together.
    size_bytes INTEGER NOT NULL DEFAULT 0
) STRICT;

-- The workflows that are counted. `done`, `failed` and `cancelled` feed metrics, and only rise.
CREATE TABLE workflow_counts (
    key TEXT PRIMARY KEY,            -- = and a workflow, or empty for all that have no metric.
    has_metric INTEGER NOT NULL,
    done INTEGER NOT NULL,
    failed INTEGER NOT NULL,
    cancelled INTEGER NOT NULL,
    -- JSON: the steps that got slower lately, which are costly to find.
    slow_steps TEXT,
    touched_at REAL NOT NULL,
    handled INTEGER NOT NULL DEFAULT 0,
    -- The highest that `handled` has been. This is the metric, since a counter must not fall.
    most_handled INTEGER NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID;

CREATE TABLE error_groups (
    id TEXT PRIMARY KEY,
    workflow TEXT NOT NULL,
    failures INTEGER NOT NULL,
    first_seen_at REAL NOT NULL,
    last_seen_at REAL NOT NULL,
    first_trigger TEXT,              -- JSON: the trigger and revision that fired its first run.
    -- 1 if an earlier release's rules made its pattern.
    former INTEGER NOT NULL DEFAULT 0,
    touched_at REAL NOT NULL
) STRICT, WITHOUT ROWID;

-- The latest run of each workflow and trigger, whether or not that run is still kept.
CREATE TABLE last_runs (
    key TEXT PRIMARY KEY,            -- = and a workflow, or ! and a trigger's id.
    started_at REAL NOT NULL,
    run_id TEXT NOT NULL,
    outcome TEXT NOT NULL,
    -- When rp-dag last learned of a new run, by its own clock, or 0 if it has seen only replays.
    first_heard_at REAL NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID;

-- Workflows whose entries disagree with rp-dag's clock. See SuspectClock in domain/log/clocks.py.
CREATE TABLE suspect_clocks (
    workflow TEXT PRIMARY KEY,
    names_trigger INTEGER NOT NULL,  -- 1 if the latest run that changed this row named its trigger.
    offset_ms REAL NOT NULL,
    in_seconds INTEGER NOT NULL,
    first_at REAL NOT NULL,
    last_at REAL NOT NULL,
    readings INTEGER NOT NULL,
    seen_right INTEGER NOT NULL
) STRICT;

-- How each workflow's work has ended lately. See domain/log/results.py.
CREATE TABLE results (
    workflow TEXT PRIMARY KEY,
    may_be_failing INTEGER NOT NULL, -- 0 if its latest results rule that out.
    last_at REAL NOT NULL,
    history TEXT NOT NULL -- JSON.
) STRICT;

-- Each attempt that was pruned leaves a fingerprint, so that a replay of it is not counted again.
CREATE TABLE fingerprints (
    number INTEGER PRIMARY KEY,      -- They are numbered in the order of pruning.
    -- The attempt's start, or -1 if it was pruned before schema 14.
    start_second INTEGER NOT NULL,
    digest INTEGER NOT NULL,         -- A hash of the run's id and the attempt's start.
    pruned_at INTEGER NOT NULL
) STRICT;
CREATE INDEX fingerprints_by_start ON fingerprints (start_second, digest);

-- Its one row holds the projector's own state.
CREATE TABLE projector (
    id INTEGER PRIMARY KEY,
    fencing_token INTEGER NOT NULL,  -- Each write raises it, so a stale projector fails.
    -- 1 from a change in error patterns or in masking until projections/regrouping.py has run.
    regroup_due INTEGER NOT NULL DEFAULT 0,
    journal_due INTEGER NOT NULL,    -- 1 while erased text may be left in SQLite's files.
    pruned_through REAL NOT NULL,    -- Every tree that was heard from after this time is kept.
    live_pruned_at REAL NOT NULL,    -- When live work last passed its ceiling, or 0 for never.
    oldest_heard_at REAL NOT NULL,   -- This and `kept_bytes` date from retention's last pass.
    kept_bytes INTEGER NOT NULL
) STRICT;


-- The migrations that have been applied.
CREATE TABLE rp_dag_migrations (version INTEGER PRIMARY KEY);
