-- Error patterns and the names of steps and releases are now masked. projections/regrouping.py
-- carries the counts over before the projector summarises any run again.
UPDATE projector SET regroup_due = 1 WHERE EXISTS (SELECT 1 FROM counts);
