-- Today's schema on PostgreSQL, for reading. The service never runs this file: it builds the same
-- structure from migrations/, and tests/databases/test_schema.py checks that the two agree.
--
-- Times are epoch milliseconds.
-- Text is COLLATE "C" where it must sort as it does in Python and SQLite.
-- Every table has a primary key, since PostgreSQL cannot update a published table that lacks one.


-- Triggers

-- The trigger history, with one event in each row. `state` is the event itself, and the other
-- columns are copies for queries.
CREATE TABLE trigger_events (
    revision bigint PRIMARY KEY,
    topic text NOT NULL,                 -- The kind of event: created, updated or deleted.
    trigger_id text COLLATE "C" NOT NULL,
    actor text COLLATE "C" NOT NULL,
    at_ms bigint NOT NULL,
    request_key text COLLATE "C",        -- A hash of the actor and their Idempotency-Key.
    state bytea NOT NULL
);
CREATE INDEX trigger_events_by_trigger ON trigger_events (trigger_id, revision);
CREATE INDEX trigger_events_by_actor ON trigger_events (actor, revision);
CREATE INDEX trigger_events_by_time ON trigger_events (at_ms, revision);
CREATE UNIQUE INDEX trigger_events_by_request ON trigger_events (request_key)
WHERE request_key IS NOT NULL;

-- The database refuses to change or delete an event.
CREATE FUNCTION refuse_rewrite() RETURNS trigger LANGUAGE plpgsql AS
$$ BEGIN RAISE EXCEPTION 'trigger_events is append-only'; END $$;
CREATE TRIGGER trigger_events_refuse_rewrite BEFORE UPDATE OR DELETE OR TRUNCATE ON trigger_events
FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewrite();

-- An event is accepted only on top of its predecessor. `state` ends with
-- "previous_hash":"<64 digits>","hash":"<64 digits>"}. The hashes are read by position, because
-- PostgreSQL's JSON functions refuse some text that an event may hold.
CREATE FUNCTION refuse_gap_or_fork() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS
$$ BEGIN
    IF substr(NEW.state, length(NEW.state) - 139, 64) IS DISTINCT FROM (
        CASE WHEN NEW.revision = 1 THEN convert_to(repeat('0', 64), 'UTF8') ELSE (
            SELECT substr(state, length(state) - 65, 64) FROM trigger_events
            WHERE revision = NEW.revision - 1
        ) END
    ) THEN
        RAISE check_violation USING MESSAGE = 'an event must follow its predecessor';
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER trigger_events_refuse_gap_or_fork BEFORE INSERT ON trigger_events
FOR EACH ROW EXECUTE FUNCTION refuse_gap_or_fork();

-- The rows that `rp-dag history repair` took out of the history, exactly as they were.
CREATE TABLE trigger_events_set_aside (
    set_aside_at_ms bigint NOT NULL,
    set_aside_by text NOT NULL,
    fault text NOT NULL,
    revision bigint NOT NULL,
    topic text NOT NULL,
    trigger_id text NOT NULL,
    actor text NOT NULL,
    at_ms bigint NOT NULL,
    request_key text,
    state bytea NOT NULL,
    PRIMARY KEY (set_aside_at_ms, revision)
);
CREATE TRIGGER trigger_events_set_aside_refuse_rewrite
BEFORE UPDATE OR DELETE OR TRUNCATE ON trigger_events_set_aside
FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewrite();

-- Its one row holds the latest revision that reached the bus.
CREATE TABLE announced (
    id integer PRIMARY KEY DEFAULT 1,
    revision bigint NOT NULL
);

-- Each runtime's last report of the triggers that it holds.
CREATE TABLE runtimes (
    name text COLLATE "C" PRIMARY KEY,
    heard_at bigint NOT NULL,
    report text NOT NULL,                -- JSON.
    truncated integer NOT NULL           -- 1 if the report's lists were cut.
);

-- When each runtime listened, and for what. `span` is a `Span` of domain/triggers/listening.py as
-- JSON. The rows outlast their runtimes, and each new one prunes those that ended first.
CREATE TABLE runtime_spans (
    name text COLLATE "C" NOT NULL,
    number bigint NOT NULL,
    until_ms bigint NOT NULL,
    span text NOT NULL,
    PRIMARY KEY (name, number)
);

-- Its one row says when a report was last refused because the list was full.
CREATE TABLE runtime_list (
    id integer PRIMARY KEY DEFAULT 1,
    turned_away_at bigint
);


-- The log, as commits write it

-- In `runs`, `nodes` and `earlier_entries`, `entry` is the runtime's JSON, byte for byte, and the
-- other columns are copies for queries.
-- It is bytea, because jsonb would rewrite it and text refuses NUL.
CREATE TABLE runs (
    id text COLLATE "C" PRIMARY KEY,
    workflow text COLLATE "C" NOT NULL,
    status text COLLATE "C" NOT NULL,
    started_at float8 NOT NULL,
    ended_at float8,
    parent_id text COLLATE "C",
    parent_node text COLLATE "C",
    trigger_id text COLLATE "C",
    node_count integer,
    reused integer NOT NULL DEFAULT 0,   -- 1 once the id has come with two different starts.
    entry bytea NOT NULL
);
CREATE INDEX runs_by_start ON runs (started_at, id);
CREATE INDEX runs_by_parent ON runs (parent_id) WHERE parent_id IS NOT NULL;
-- The last column of these two lets a scoped list filter by status without reading the table.
CREATE INDEX runs_by_status ON runs (status, started_at, id, workflow);
CREATE INDEX runs_by_workflow ON runs (workflow, started_at, id, status);
CREATE INDEX runs_by_trigger ON runs (trigger_id, started_at, id) WHERE trigger_id IS NOT NULL;
CREATE INDEX runs_by_duration ON runs ((ended_at - started_at)) WHERE ended_at IS NOT NULL;

CREATE TABLE nodes (
    run_id text COLLATE "C" NOT NULL,
    seq integer NOT NULL,
    name text COLLATE "C" NOT NULL,
    state text COLLATE "C" NOT NULL,
    started_at float8 NOT NULL,
    ended_at float8,
    child_id text COLLATE "C",
    -- The earlier node of the same run that this one ran inside.
    parent_seq integer,
    entry bytea NOT NULL,
    PRIMARY KEY (run_id, seq)
);
CREATE INDEX nodes_with_child ON nodes (run_id, seq, child_id) WHERE child_id IS NOT NULL;
CREATE INDEX nodes_by_child ON nodes (child_id) WHERE child_id IS NOT NULL;
CREATE INDEX nodes_nested ON nodes (run_id, seq, parent_seq) WHERE parent_seq IS NOT NULL;

-- When a run's id is used again, the entries that had ended move here. A run keeps its last ten
-- earlier attempts.
CREATE TABLE earlier_entries (
    run_id text COLLATE "C" NOT NULL,
    seq integer NOT NULL,                -- 0 for the run's record, whose `name` is its workflow.
    started_at float8 NOT NULL,
    name text COLLATE "C" NOT NULL,
    state text COLLATE "C" NOT NULL,
    ended_at float8,
    child_id text COLLATE "C",
    parent_seq integer,
    entry bytea NOT NULL,
    PRIMARY KEY (run_id, seq, started_at)
);
CREATE INDEX earlier_entries_by_child ON earlier_entries (child_id) WHERE child_id IS NOT NULL;

-- Every run id that an entry has named, whether or not the run's own record has arrived. An erased
-- id keeps its row for a day, so that a commit notices the erasure without another query.
CREATE TABLE members (
    run_id text COLLATE "C" PRIMARY KEY,
    state text NOT NULL DEFAULT 'kept',  -- See MemberState in domain/log/members.py.
    tree_id text COLLATE "C" NOT NULL,   -- Empty unless the run is kept.
    -- By rp-dag's clock, or 0 if only a relative has named the run.
    heard_at float8 NOT NULL,
    -- How often its record has come. The first time opens the run.
    record_commits bigint NOT NULL,
    last_seq integer NOT NULL,
    largest_entry integer NOT NULL,      -- In bytes, so that a reader can bound what it fetches.
    -- Child runs that were pruned while the tree ran.
    pruned_children integer NOT NULL DEFAULT 0,
    -- When the record of its latest attempt first came, by rp-dag's clock, or 0 if none has.
    first_heard_at float8 NOT NULL DEFAULT 0
) WITH (fillfactor = 70);
CREATE INDEX members_by_tree ON members (tree_id);
CREATE INDEX members_hidden ON members (run_id) WHERE state IN ('pruning', 'erasing');

-- A tree is a set of runs that parent and child links join.
CREATE TABLE trees (
    id text COLLATE "C" PRIMARY KEY,
    runs bigint NOT NULL,                -- How many of its runs have their record stored.
    -- It rises with every entry that is committed, rewrites included.
    version bigint NOT NULL,
    -- Random for each commit, since a failover can repeat a version.
    stamp bigint NOT NULL DEFAULT 0
);

-- What the latest commits to a large tree wrote, so that a reader need not load it all again.
CREATE TABLE tree_changes (
    tree_id text COLLATE "C" NOT NULL,
    version bigint NOT NULL,             -- The tree's version after the commit.
    stamp bigint NOT NULL DEFAULT 0,
    entries bigint NOT NULL,             -- How far the commit raised the version.
    -- JSON: for each run, the seqs of the nodes that were written.
    written text NOT NULL,
    PRIMARY KEY (tree_id, version)
);

-- Its one row counts runs. A sequence would not do, since a rollback or a conflict skips numbers.
CREATE TABLE run_counts (
    id integer PRIMARY KEY DEFAULT 1,
    opened bigint NOT NULL,              -- Runs that were ever stored.
    kept bigint NOT NULL,
    judged bigint NOT NULL DEFAULT 0,    -- What `opened` was at retention's last pass.
    strays bigint NOT NULL DEFAULT 0     -- Runs of which only nodes have come since that pass.
);

-- The projector's queue. Each commit adds a row that names its runs, with an id on each line.
CREATE TABLE pending_runs (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    record_ids text NOT NULL,            -- Runs whose record changed.
    node_ids text NOT NULL,              -- Runs of which only nodes changed.
    at float8 NOT NULL
);


-- What operators decide

-- Who erased, pinned, resolved, muted or snoozed, or took that back. An erasure that took several
-- requests has a row for each, under one id. No row holds text that an erasure could have to take.
CREATE TABLE actions (
    id text COLLATE "C" NOT NULL,
    part integer NOT NULL,               -- 0 for the first request.
    kind text NOT NULL,                  -- See ActionKind in domain/actions.py.
    actor text COLLATE "C" NOT NULL,
    at_ms bigint NOT NULL,
    runs bigint,
    names bigint,                        -- How many names an erasure took.
    planned_runs bigint,                 -- How many runs an erasure set out to take.
    until_ms bigint,                     -- The end of a mute or a snooze.
    PRIMARY KEY (id, part)
);
CREATE INDEX actions_by_time ON actions (at_ms, id) WHERE part = 0;

-- Each action's reason, and what it concerned. See Detail in domain/actions.py.
CREATE TABLE action_details (
    action_id text COLLATE "C" NOT NULL,
    part integer NOT NULL,
    number integer NOT NULL,
    kind text NOT NULL,
    text text COLLATE "C" NOT NULL,
    runs bigint,
    PRIMARY KEY (action_id, part, number)
);
CREATE INDEX action_details_by_workflow ON action_details (text) WHERE kind = 'workflow';
CREATE INDEX action_details_by_run ON action_details (text) WHERE kind = 'run';

-- The database refuses to change or delete either, except that a detail's text may become <erased>.
CREATE FUNCTION refuse_action_rewrite() RETURNS trigger LANGUAGE plpgsql AS
$$ BEGIN RAISE EXCEPTION 'actions are append-only'; END $$;
CREATE TRIGGER actions_refuse_rewrite BEFORE UPDATE OR DELETE OR TRUNCATE ON actions
FOR EACH STATEMENT EXECUTE FUNCTION refuse_action_rewrite();
CREATE TRIGGER action_details_refuse_rewrite
BEFORE UPDATE OF action_id, part, number, kind, runs OR DELETE OR TRUNCATE ON action_details
FOR EACH STATEMENT EXECUTE FUNCTION refuse_action_rewrite();
CREATE TRIGGER action_details_refuse_new_text BEFORE UPDATE OF text ON action_details
FOR EACH ROW WHEN (NEW.text <> '<erased>') EXECUTE FUNCTION refuse_action_rewrite();

-- A tree has several pins once pinned trees have merged.
-- The key is random, because a subscriber to a publication would not get a sequence.
CREATE TABLE pins (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    tree_id text COLLATE "C" NOT NULL,
    actor text NOT NULL,
    at_ms bigint NOT NULL,
    reason text
);
CREATE INDEX pins_by_tree ON pins (tree_id);

-- Who erased each run id. A row stays for 30 days.
CREATE TABLE erasures (
    run_id text COLLATE "C" PRIMARY KEY,
    actor text NOT NULL,
    at_ms bigint NOT NULL,
    reason text
);
CREATE INDEX erasures_by_time ON erasures (at_ms);

-- Names that an erasure has asked the projector to take out of the counts. Each row is deleted with
-- its name. See Name in domain/log/names.py.
CREATE TABLE names_to_erase (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    kind text NOT NULL,
    workflow text NOT NULL,
    name text NOT NULL
);

-- Which error groups were resolved or muted. A mark outlives its group, which may come back.
CREATE TABLE error_marks (
    group_id text COLLATE "C" NOT NULL,
    kind text NOT NULL,                  -- Either resolved or muted.
    actor text NOT NULL,
    at_ms bigint NOT NULL,
    reason text,
    -- When the mute ends, or the time of the last resolved failure.
    until_ms float8 NOT NULL,
    returned_at float8,                  -- The time of the first failure after that.
    PRIMARY KEY (group_id, kind)
);

-- Which problems were snoozed. Each new snooze deletes those that have ended.
CREATE TABLE snoozes (
    problem_id text COLLATE "C" PRIMARY KEY,
    actor text NOT NULL,
    at_ms bigint NOT NULL,
    reason text,
    until_ms bigint NOT NULL
);


-- What the projector writes about each kept run
--
-- These rows are deleted with their run. `start` is the run's started_at, so that each table has
-- an index in the order of the list of runs.

CREATE TABLE summaries (
    start float8 NOT NULL,
    run_id text COLLATE "C" NOT NULL UNIQUE,
    -- Searches read this and `text`, which are decoded and case-folded.
    error text COLLATE "C",
    text text COLLATE "C" NOT NULL,
    -- JSON: what each attempt has added to `counts`.
    contributions text NOT NULL DEFAULT '[]',
    -- 1 if summarising failed or took too long.
    set_aside integer NOT NULL DEFAULT 0,
    publisher_id text COLLATE "C",       -- The run that published the event which fired this one.
    PRIMARY KEY (start, run_id)
);
CREATE INDEX summaries_set_aside ON summaries (set_aside) WHERE set_aside = 1;
CREATE INDEX summaries_by_publisher ON summaries (publisher_id) WHERE publisher_id IS NOT NULL;

CREATE TABLE labels (
    label text COLLATE "C" NOT NULL,     -- NAME=VALUE.
    start float8 NOT NULL,
    run_id text COLLATE "C" NOT NULL,
    PRIMARY KEY (label, start, run_id)
);
CREATE INDEX labels_by_run ON labels (run_id);

-- The topic of the event that fired each run. It is apart from `summaries`, so a filter reads little.
CREATE TABLE topics (
    start float8 NOT NULL,
    run_id text COLLATE "C" NOT NULL UNIQUE,
    segments text COLLATE "C" NOT NULL,  -- See `numbered_segments` in domain/topic_patterns.py.
    PRIMARY KEY (start, run_id)
);

-- A run has a row for each error group in which one of its attempts failed. Only the run where the
-- failure began has `node` and `pattern`. They are kept here, and not with the group, so that the
-- error's text is deleted with the last run that had it.
CREATE TABLE failures (
    run_id text COLLATE "C" NOT NULL,
    -- Empty if the attempt was cancelled.
    error_group text COLLATE "C" NOT NULL,
    start float8 NOT NULL,               -- The start of the run's latest attempt.
    failed_at float8 NOT NULL,
    is_latest integer NOT NULL,          -- 1 if the latest attempt failed in this group.
    handled integer NOT NULL,
    node text,
    pattern text,
    PRIMARY KEY (run_id, error_group)
);
CREATE INDEX failures_by_group ON failures (error_group, start, run_id);
CREATE INDEX failures_by_time ON failures (failed_at);


-- What the projector counts
--
-- These rows outlive the runs. One with `touched_at`, which is by rp-dag's clock, expires 30 days
-- after that time.

-- Every figure's tallies and histograms, over spans of time. See projections/counts/.
CREATE TABLE counts (
    series text COLLATE "C" NOT NULL,    -- What is counted, such as runs, errors or steps.
    key text COLLATE "C" NOT NULL,       -- = and a workflow, or empty for all workflows together.
    span integer NOT NULL,               -- The length of the span, in quarters of an hour.
    quarter bigint NOT NULL,             -- Its start, in quarters of an hour since the epoch.
    -- The error group, step or release, if the series has those.
    name text COLLATE "C" NOT NULL,
    done bigint NOT NULL,
    failed bigint NOT NULL,
    cancelled bigint NOT NULL,
    handled bigint NOT NULL DEFAULT 0,
    running bigint NOT NULL DEFAULT 0,
    kept bigint NOT NULL DEFAULT 0,
    kept_failed bigint NOT NULL DEFAULT 0,
    durations bytea NOT NULL DEFAULT '', -- A histogram: see domain/histogram.py.
    touched_at float8 NOT NULL,
    PRIMARY KEY (series, key, span, quarter, name)
);

-- Its one row says since when the counts are whole. Counts of earlier times may lack runs.
CREATE TABLE counts_complete (
    id integer PRIMARY KEY DEFAULT 1,
    activity_since float8 NOT NULL,
    groups_since float8 NOT NULL,
    steps_since float8 NOT NULL DEFAULT 0,
    size_bytes bigint NOT NULL DEFAULT 0 -- An estimate for `counts` and `fingerprints` together.
);

-- The workflows that are counted. `done`, `failed` and `cancelled` feed metrics, and only rise.
CREATE TABLE workflow_counts (
    key text COLLATE "C" PRIMARY KEY,    -- = and a workflow, or empty for all that have no metric.
    has_metric integer NOT NULL,
    done bigint NOT NULL,
    failed bigint NOT NULL,
    cancelled bigint NOT NULL,
    -- JSON: the steps that got slower lately, which are costly to find.
    slow_steps text,
    touched_at float8 NOT NULL,
    handled bigint NOT NULL DEFAULT 0,
    -- The highest that `handled` has been. This is the metric, since a counter must not fall.
    most_handled bigint NOT NULL DEFAULT 0
);

CREATE TABLE error_groups (
    id text COLLATE "C" PRIMARY KEY,
    workflow text COLLATE "C" NOT NULL,
    failures bigint NOT NULL,
    first_seen_at float8 NOT NULL,
    last_seen_at float8 NOT NULL,
    first_trigger text,                  -- JSON: the trigger and revision that fired its first run.
    former integer NOT NULL DEFAULT 0,   -- 1 if an earlier release's rules made its pattern.
    touched_at float8 NOT NULL
);

-- The latest run of each workflow and trigger, whether or not that run is still kept.
CREATE TABLE last_runs (
    key text COLLATE "C" PRIMARY KEY,    -- = and a workflow, or ! and a trigger's id.
    started_at float8 NOT NULL,
    run_id text COLLATE "C" NOT NULL,
    outcome text NOT NULL,
    -- When rp-dag last learned of a new run, by its own clock, or 0 if it has seen only replays.
    first_heard_at float8 NOT NULL DEFAULT 0
);

-- Workflows whose entries disagree with rp-dag's clock. See SuspectClock in domain/log/clocks.py.
CREATE TABLE suspect_clocks (
    workflow text COLLATE "C" PRIMARY KEY,
    names_trigger integer NOT NULL,  -- 1 if the latest run that changed this row named its trigger.
    offset_ms float8 NOT NULL,
    in_seconds integer NOT NULL,
    first_at float8 NOT NULL,
    last_at float8 NOT NULL,
    readings bigint NOT NULL,
    seen_right integer NOT NULL
);

-- How each workflow's work has ended lately. See domain/log/results.py.
CREATE TABLE results (
    workflow text COLLATE "C" PRIMARY KEY,
    may_be_failing integer NOT NULL, -- 0 if its latest results rule that out.
    last_at float8 NOT NULL,
    history text NOT NULL -- JSON.
);

-- Each attempt that was pruned leaves a fingerprint, so that a replay of it is not counted again.
CREATE TABLE fingerprints (
    number bigint PRIMARY KEY,           -- They are numbered in the order of pruning.
    -- The attempt's start, or -1 if it was pruned before schema 14.
    start_second bigint NOT NULL,
    digest bigint NOT NULL,              -- A hash of the run's id and the attempt's start.
    pruned_at bigint NOT NULL
);
CREATE INDEX fingerprints_by_start ON fingerprints (start_second, digest);

-- Its one row holds the projector's own state.
CREATE TABLE projector (
    id integer PRIMARY KEY,
    fencing_token bigint NOT NULL,       -- Each write raises it, so a stale projector fails.
    -- 1 from a change in error patterns or in masking until projections/regrouping.py has run.
    regroup_due integer NOT NULL DEFAULT 0,
    journal_due integer NOT NULL,        -- 1 while erased text may be left in SQLite's files.
    pruned_through float8 NOT NULL,      -- Every tree that was heard from after this time is kept.
    live_pruned_at float8 NOT NULL,      -- When live work last passed its ceiling, or 0 for never.
    oldest_heard_at float8 NOT NULL,     -- This and `kept_bytes` date from retention's last pass.
    kept_bytes bigint NOT NULL
);


-- The migrations that have been applied.
CREATE TABLE rp_dag_migrations (version integer PRIMARY KEY);
