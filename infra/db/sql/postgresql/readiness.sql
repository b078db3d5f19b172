-- name: write_obstacles
-- One sentence for each reason why a commit or an edit would fail.
SELECT CASE WHEN pg_is_in_recovery() THEN 'it is a standby' ELSE 'it is read-only' END
WHERE current_setting('transaction_read_only') = 'on'
UNION ALL
SELECT 'it waits for a synchronous standby that is not connected'
-- The setting is `a, b`, which needs one of them, or `[FIRST | ANY] 2 (a, b)`.
FROM regexp_match(
    lower(current_setting('synchronous_standby_names')), '^\s*(?:(?:first|any)?\s*(\d+)\s*\()?(.+)'
) AS wanted
WHERE wanted IS NOT NULL AND current_setting('synchronous_commit') <> 'local'
    AND coalesce(wanted[1]::integer, 1) > (
        SELECT count(*) FROM pg_stat_replication
        -- Only a role with pg_read_all_stats sees sync_state. Any other has to go by the names.
        WHERE coalesce(sync_state IN ('sync', 'quorum'), true) AND EXISTS (
            SELECT FROM regexp_matches(wanted[2], '"([^"]*)"|([^\s,)]+)', 'g') AS name
            WHERE coalesce(name[1], name[2]) = lower(application_name)
                -- PostgreSQL lets these match too, but as a rule they confirm only whole files.
                OR '*' = ANY(name) AND application_name NOT IN ('pg_basebackup', 'pg_receivewal')
        )
    )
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
