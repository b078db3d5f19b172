-- The PostgreSQL migration of the same name describes this column.
ALTER TABLE nodes ADD COLUMN parent_seq INTEGER;
ALTER TABLE earlier_entries ADD COLUMN parent_seq INTEGER;
CREATE INDEX nodes_nested ON nodes (run_id, seq, parent_seq) WHERE parent_seq IS NOT NULL;
