-- One row for each attempt that was pruned, so that a replay counts once. They were stored in
-- slices with a range of starts, and one wrong clock made every lookup read the whole slice.
CREATE TABLE fingerprints (
    number bigint PRIMARY KEY,     -- in the order of pruning
    start_second bigint NOT NULL,  -- -1 for those that are carried over here
    digest bigint NOT NULL,        -- of the run's id and the attempt's start
    pruned_at bigint NOT NULL
);
INSERT INTO fingerprints
SELECT number + 1 - position, -1, CAST(CAST('x00' || hex AS bit(64)) AS bigint), at
FROM pruned_attempts,
    unnest(string_to_array(pruned_attempts.fingerprints, ' ')) WITH ORDINALITY AS own (hex, position)
WHERE number > (SELECT max(number) FROM pruned_attempts) - 2000000;
CREATE INDEX fingerprints_by_start ON fingerprints (start_second, digest);
DROP TABLE pruned_attempts;

-- An estimate of what the counts and the fingerprints take, as the projector last measured it.
ALTER TABLE counts_complete ADD COLUMN size_bytes bigint NOT NULL DEFAULT 0;

-- Runs whose ids were reused are counted again, so that each attempt counts for its own workflow.
INSERT INTO pending_runs (record_ids, node_ids, at)
SELECT string_agg(id, chr(10)), '', (SELECT max(heard_at) FROM members) FROM (
    SELECT id, (row_number() OVER (ORDER BY started_at, id)) / 500 AS part FROM runs WHERE reused = 1
) AS numbered GROUP BY part ORDER BY part;
