-- Starting again from the journal's beginning, when clusters have been renamed.

-- name: renames
SELECT recorded_cluster, cluster FROM internal.cluster_renames;

-- name: tables
SELECT table_name FROM duckdb_tables()
WHERE database_name = current_database() AND schema_name = 'internal' AND table_name NOT IN ('state', 'causes');
