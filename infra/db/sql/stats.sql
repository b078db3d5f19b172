-- name: counts_by_workflow
-- The || '' stops the planner from using the workflow index, which is slower here.
SELECT workflow || '', status, count(*) FROM runs GROUP BY 1, 2;
