-- How each workflow's work has ended lately. See domain/log/results.py.
CREATE TABLE results (
    workflow text COLLATE "C" PRIMARY KEY,
    may_be_failing integer NOT NULL, -- 0 if its latest results rule that out.
    last_at float8 NOT NULL,
    history text NOT NULL -- JSON.
);

-- The kept runs are summarised again, which starts their workflows' histories.
INSERT INTO pending_runs (record_ids, node_ids, at)
SELECT string_agg(id, chr(10)), '', (SELECT max(heard_at) FROM members) FROM (
    SELECT id, (row_number() OVER (ORDER BY started_at, id)) / 500 AS part FROM runs
) AS numbered GROUP BY part ORDER BY part;
