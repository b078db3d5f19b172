-- name: write_obstacles
-- One sentence for each reason why a commit or an edit would fail.
SELECT CASE WHEN pg_is_in_recovery() THEN 'it is a standby' ELSE 'it is read-only' END
WHERE current_setting('transaction_read_only') = 'on'
UNION ALL
SELECT 'it waits for a synchronous standby, and none is connected'
WHERE current_setting('synchronous_standby_names') <> ''
    AND current_setting('synchronous_commit') <> 'local'
    AND NOT EXISTS (SELECT FROM pg_stat_replication)
UNION ALL
SELECT 'the role lacks ' || privilege || ' on ' || name
FROM (
    VALUES
    ('SELECT', 'trigger_events members runs nodes trees tree_changes run_counts pins erasures'),
    ('INSERT', 'trigger_events members runs nodes trees tree_changes pending_runs earlier_entries'),
    ('UPDATE', 'members runs nodes trees run_counts pins'),
    ('DELETE', 'runs nodes trees tree_changes')
) AS needed (privilege, names), unnest(string_to_array(names, ' ')) AS name
WHERE NOT has_table_privilege(name, privilege);
