-- The earlier node of the same run that it ran inside. Nodes stored before this stay flat: a
-- parentSeq in them had no agreed meaning, and their runs have been counted without it.
ALTER TABLE nodes ADD COLUMN parent_seq integer;
ALTER TABLE earlier_entries ADD COLUMN parent_seq integer;
CREATE INDEX nodes_nested ON nodes (run_id, seq, parent_seq) WHERE parent_seq IS NOT NULL;
