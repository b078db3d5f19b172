-- The PostgreSQL migration of the same name describes these.

CREATE TABLE fingerprints (
    number INTEGER PRIMARY KEY,
    start_second INTEGER NOT NULL,
    digest INTEGER NOT NULL,
    pruned_at INTEGER NOT NULL
) STRICT;
-- SQLite has no function that reads a hexadecimal number, so this adds up the 14 digits.
INSERT INTO fingerprints
SELECT number - key, -1,
    (instr('123456789abcdef', substr(value, 1, 1)) << 52)
    + (instr('123456789abcdef', substr(value, 2, 1)) << 48)
    + (instr('123456789abcdef', substr(value, 3, 1)) << 44)
    + (instr('123456789abcdef', substr(value, 4, 1)) << 40)
    + (instr('123456789abcdef', substr(value, 5, 1)) << 36)
    + (instr('123456789abcdef', substr(value, 6, 1)) << 32)
    + (instr('123456789abcdef', substr(value, 7, 1)) << 28)
    + (instr('123456789abcdef', substr(value, 8, 1)) << 24)
    + (instr('123456789abcdef', substr(value, 9, 1)) << 20)
    + (instr('123456789abcdef', substr(value, 10, 1)) << 16)
    + (instr('123456789abcdef', substr(value, 11, 1)) << 12)
    + (instr('123456789abcdef', substr(value, 12, 1)) << 8)
    + (instr('123456789abcdef', substr(value, 13, 1)) << 4)
    + (instr('123456789abcdef', substr(value, 14, 1)) << 0),
    CAST(at AS INTEGER)
FROM pruned_attempts AS slice, json_each('["' || replace(slice.fingerprints, ' ', '","') || '"]')
WHERE number > (SELECT max(number) FROM pruned_attempts) - 2000000;
CREATE INDEX fingerprints_by_start ON fingerprints (start_second, digest);
DROP TABLE pruned_attempts;

ALTER TABLE counts_complete ADD COLUMN size_bytes INTEGER NOT NULL DEFAULT 0;

-- Runs whose ids were reused are counted again, so that each attempt counts for its own workflow.
INSERT INTO pending_runs (record_ids, node_ids, at)
SELECT group_concat(id, char(10)), '', (SELECT max(heard_at) FROM members) FROM (
    SELECT id, (row_number() OVER (ORDER BY started_at, id)) / 500 AS part FROM runs WHERE reused = 1
) AS numbered GROUP BY part ORDER BY part;
