-- The PostgreSQL migration of the same name describes these columns.
ALTER TABLE members ADD COLUMN state TEXT NOT NULL DEFAULT 'kept';
ALTER TABLE members ADD COLUMN pruned_children INTEGER NOT NULL DEFAULT 0;
UPDATE members SET tree_id = '', state = CASE
    WHEN tree_id = '' THEN 'erased'
    WHEN EXISTS (SELECT 1 FROM erasures WHERE erasures.run_id = members.run_id AND at_ms >= heard_at)
        THEN 'erasing'
    ELSE 'pruning' END
WHERE tree_id IN ('', '-');
CREATE INDEX members_hidden ON members (run_id) WHERE state IN ('pruning', 'erasing');
CREATE INDEX earlier_entries_by_child ON earlier_entries (child_id) WHERE child_id IS NOT NULL;
