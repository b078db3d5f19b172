-- Every table has a primary key: PostgreSQL refuses to update or delete in a published table
-- that has none, and change capture and blue-green upgrades publish them all.

-- These have one row.
ALTER TABLE run_counts ADD COLUMN id integer PRIMARY KEY DEFAULT 1, REPLICA IDENTITY DEFAULT;
ALTER TABLE counts_complete ADD COLUMN id integer PRIMARY KEY DEFAULT 1, REPLICA IDENTITY DEFAULT;
ALTER TABLE announced ADD COLUMN id integer PRIMARY KEY DEFAULT 1;
ALTER TABLE runtime_list ADD COLUMN id integer PRIMARY KEY DEFAULT 1;

-- Pins may be alike once their trees have merged. Not a sequence, which a subscriber does not get.
ALTER TABLE pins ADD COLUMN id uuid PRIMARY KEY DEFAULT gen_random_uuid();

ALTER TABLE trigger_events_set_aside ADD PRIMARY KEY (set_aside_at_ms, revision);
