-- How each workflow's work has ended lately. See domain/log/results.py.
CREATE TABLE results (
    workflow TEXT PRIMARY KEY,
    may_be_failing INTEGER NOT NULL, -- 0 if its latest results rule that out.
    last_at REAL NOT NULL,
    history TEXT NOT NULL -- JSON.
) STRICT;

-- The kept runs are summarised again, which starts their workflows' histories.
INSERT INTO pending_runs (record_ids, node_ids, at)
SELECT group_concat(id, char(10)), '', (SELECT max(heard_at) FROM members) FROM (
    SELECT id, (row_number() OVER (ORDER BY started_at, id)) / 500 AS part FROM runs
) AS numbered GROUP BY part ORDER BY part;
