-- It now holds a list. The projector fills it again when it starts.
ALTER TABLE workflow_counts RENAME COLUMN slowest_step TO slow_steps;
UPDATE workflow_counts SET slow_steps = NULL;
