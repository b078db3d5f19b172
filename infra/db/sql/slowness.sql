-- name: timed_nodes
SELECT run_id, seq, name, state, started_at, ended_at, parent_seq FROM nodes WHERE run_id IN :ids;
