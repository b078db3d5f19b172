ALTER TABLE projector RENAME COLUMN turn TO fencing_token;
ALTER TABLE summaries RENAME COLUMN counted TO contributions;

-- 1 from a change in how error patterns are made until projections/regrouping.py has run.
ALTER TABLE projector ADD COLUMN regroup_due integer NOT NULL DEFAULT 0;
UPDATE projector SET regroup_due = 1 WHERE EXISTS (SELECT 1 FROM error_groups WHERE former = 1);
