-- name: counts_by_workflow
-- The || '' stops the planner from using the workflow index, which is slower here.
SELECT workflow || '', status, count(*) FROM runs
WHERE id NOT IN (SELECT run_id FROM members WHERE state IN ('pruning', 'erasing'))
GROUP BY 1, 2;
