-- name: tree_version
SELECT trees.id, trees.version, trees.stamp FROM members JOIN trees ON trees.id = members.tree_id
WHERE members.run_id = :run_id AND members.record_commits > 0;

-- name: run_heads
SELECT run_id, heard_at, last_seq, largest_entry,
    status, started_at, ended_at, parent_id, parent_node, node_count, reused
FROM members LEFT JOIN runs ON runs.id = members.run_id WHERE run_id IN :ids;

-- name: tree_changes
SELECT version, stamp, entries, written FROM tree_changes
WHERE tree_id = :tree_id AND version >= :after AND version <= :through ORDER BY version;

-- name: nodes_at
WITH wanted (run_id, seq) AS (ROWS(text, integer))
SELECT nodes.run_id, nodes.seq, name, state, started_at, ended_at, parent_seq, child_id
FROM wanted CROSS JOIN nodes WHERE nodes.run_id = wanted.run_id AND nodes.seq = wanted.seq;

-- name: links
SELECT run_id, seq, child_id FROM nodes WHERE run_id IN :ids AND child_id IS NOT NULL;

-- name: parent_seqs
SELECT run_id, seq, parent_seq FROM nodes WHERE run_id IN :ids AND parent_seq IS NOT NULL;

-- name: nested_nodes
SELECT nodes.run_id, nodes.seq, name, state, started_at, ended_at, parent_seq, child_id FROM (
    SELECT run_id, seq FROM nodes WHERE run_id IN :ids AND parent_seq IS NOT NULL
    UNION SELECT run_id, parent_seq FROM nodes WHERE run_id IN :ids AND parent_seq IS NOT NULL
) AS wanted CROSS JOIN nodes WHERE nodes.run_id = wanted.run_id AND nodes.seq = wanted.seq;

-- name: child_ids
SELECT id FROM runs WHERE parent_id IN :ids;

-- name: closed_parents
-- One that runs again counts too: its earlier attempts have closed.
SELECT child_id, parent_id FROM (
    SELECT id AS child_id, parent_id FROM runs WHERE id IN :ids AND parent_id IS NOT NULL
    UNION SELECT child_id, run_id FROM nodes WHERE child_id IN :ids
) AS links
WHERE NOT EXISTS (
    SELECT 1 FROM runs WHERE id = links.parent_id AND status || '' = 'running' AND reused = 0
);

-- name: entries_in_ranges
-- One value for each range, because the drivers' cost grows with the number of rows returned.
WITH wanted (position, run_id, first_seq, last_seq) AS (ROWS(integer, text, integer, integer))
SELECT position, (
    SELECT JOINED(entry) FROM (
        SELECT substr(entry, 1, length(entry) - 1) AS entry FROM nodes
        WHERE nodes.run_id = wanted.run_id AND seq BETWEEN wanted.first_seq AND wanted.last_seq
        ORDER BY seq
    ) AS ordered
) FROM wanted;

-- name: small_entries_in_ranges
-- Both databases know a value's length without reading the value.
WITH wanted (position, run_id, first_seq, last_seq, largest) AS (
    ROWS(integer, text, integer, integer, integer)
)
SELECT position, (
    SELECT CASE WHEN count(entry) = count(*) THEN JOINED(entry) END FROM (
        SELECT CASE WHEN length(entry) <= wanted.largest
            THEN substr(entry, 1, length(entry) - 1) END AS entry
        FROM nodes
        WHERE nodes.run_id = wanted.run_id AND seq BETWEEN wanted.first_seq AND wanted.last_seq
        ORDER BY seq
    ) AS ordered
) FROM wanted;

-- name: entry_sizes
WITH wanted (position, run_id, first_seq, last_seq) AS (ROWS(integer, text, integer, integer))
SELECT position, seq, length(entry) FROM wanted CROSS JOIN nodes
WHERE nodes.run_id = wanted.run_id AND seq BETWEEN wanted.first_seq AND wanted.last_seq;

-- name: records
SELECT id, entry FROM runs WHERE id IN :ids;

-- name: list_runs
SELECT id, heard_at, last_seq, largest_entry,
    status, started_at, ended_at, parent_id, parent_node, node_count, reused
FROM (
    SELECT id, status, started_at, ended_at, parent_id, parent_node, node_count, reused
    FROM {tables} WHERE {where} ORDER BY {start} DESC, {id} DESC LIMIT :limit OFFSET :offset
) AS page CROSS JOIN members WHERE members.run_id = page.id
ORDER BY started_at DESC, id DESC;

-- name: runs_without_record
SELECT run_id, heard_at, last_seq, largest_entry, NULL, NULL, NULL, NULL, NULL, NULL, NULL
FROM members WHERE record_commits = 0 AND last_seq > 0 AND state = 'kept'
    AND run_id >= :first ORDER BY run_id;

-- name: count_runs
SELECT count(*) FROM {tables} WHERE {where};

-- name: runs_labelled
SELECT run_id FROM labels WHERE label = :label LIMIT :limit;

-- name: caused_by_tree
-- A publisher that is not kept has no tree.
WITH publishers (id) AS (
    SELECT run_id FROM members
    WHERE tree_id = (SELECT tree_id FROM members WHERE run_id = :run_id AND state = 'kept')
        AND run_id <> :run_id
    UNION ALL SELECT :run_id
)
SELECT summaries.run_id, publisher_id, (SELECT parent_id FROM runs WHERE runs.id = publisher_id)
FROM publishers CROSS JOIN summaries WHERE publisher_id = publishers.id;

-- name: trees_of_runs
SELECT run_id, tree_id FROM members WHERE run_id IN :ids;

-- name: error_groups_of
SELECT run_id, error_group FROM failures
WHERE run_id IN :ids AND is_latest = 1 AND error_group || '' <> '';

-- name: is_set_aside
SELECT 1 FROM summaries WHERE run_id = :run_id AND set_aside + 0 = 1;

-- name: is_hidden
SELECT 1 FROM members WHERE run_id = :run_id AND state <> 'kept';

-- name: pruned_children
SELECT run_id, pruned_children FROM members WHERE run_id IN :ids AND pruned_children > 0;

-- name: runs_lasting
SELECT id FROM runs
WHERE ended_at IS NOT NULL AND ended_at - started_at BETWEEN :least AND :most
ORDER BY ended_at - started_at LIMIT :limit;

-- name: runs_running_since
SELECT id FROM runs WHERE status = 'running' AND started_at BETWEEN :first AND :last LIMIT :limit;

-- name: lineage
-- A run's parent is its parent_id or, without one, the run of a node that names it as child.
WITH RECURSIVE above (id) AS (
    SELECT run_id FROM members WHERE run_id = :run_id
    UNION
    SELECT coalesce(
        (SELECT parent_id FROM runs WHERE runs.id = above.id),
        (SELECT min(run_id || '') FROM nodes WHERE child_id = above.id)
    ) FROM above WHERE above.id IS NOT NULL
)
SELECT above.id, workflow, status,
    coalesce(parent_id, (SELECT min(run_id || '') FROM nodes WHERE child_id = above.id)),
    coalesce(parent_node, (SELECT min(name) FROM nodes WHERE child_id = above.id))
FROM above LEFT JOIN runs ON runs.id = above.id WHERE above.id IS NOT NULL;

-- name: childless_nodes
SELECT run_id, seq, name, state, started_at, ended_at, parent_seq, child_id FROM nodes
WHERE run_id IN :ids AND name IN :names AND child_id IS NULL;

-- name: notable_nodes
SELECT run_id, seq, name, state, started_at, ended_at, parent_seq, child_id FROM nodes
WHERE run_id IN :ids AND (state <> 'done' OR ended_at < started_at);

-- name: done_nodes
SELECT seq FROM nodes WHERE run_id = :run_id AND seq > :after AND state = 'done' AND name IN :names;

-- name: nodes_started_before
WITH wanted (run_id, instant) AS (ROWS(text, float8))
SELECT nodes.run_id, seq, nodes.started_at FROM wanted CROSS JOIN nodes
WHERE nodes.run_id = wanted.run_id AND nodes.started_at < wanted.instant;

-- name: last_nodes
WITH wanted (run_id, instant) AS (ROWS(text, float8))
SELECT nodes.run_id, seq, started_at FROM wanted CROSS JOIN nodes
WHERE nodes.run_id = wanted.run_id AND seq = (
    SELECT seq FROM nodes AS own WHERE own.run_id = wanted.run_id AND started_at >= wanted.instant
    ORDER BY seq DESC LIMIT 1
);

-- name: node_counts
SELECT run_id, count(*) FROM nodes WHERE run_id IN :ids GROUP BY run_id;

-- name: gaps
SELECT run_id, previous + 1, seq - 1 FROM (
    SELECT run_id, seq, lag(seq, 1, 0) OVER (PARTITION BY run_id ORDER BY seq) AS previous
    FROM nodes WHERE run_id IN :ids
) AS steps
WHERE seq > previous + 1;
