-- name: latest_failures
WITH wanted (id) AS (ROWS(text))
SELECT wanted.id, run_id, start, node, pattern FROM wanted CROSS JOIN failures
WHERE error_group || '' = wanted.id AND run_id IN (
    SELECT run_id FROM failures AS own WHERE error_group = wanted.id AND pattern IS NOT NULL
        AND (SELECT state FROM members WHERE members.run_id = own.run_id) = 'kept'
    ORDER BY start DESC, run_id DESC LIMIT 3
);
