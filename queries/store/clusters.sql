-- What every command needs to know of each cluster.

-- name: clear
DELETE FROM internal.clusters;

-- name: describe
-- Unless its time zone was stated, a cluster takes that of its first import that is not retracted.
INSERT INTO internal.clusters
WITH times AS (
    -- DuckDB skips row groups by a condition on one column, and not by an OR over several.
    SELECT cluster, greatest(held_until, ended_at, submitted_at) AS at_s FROM internal.runs WHERE $is_whole
    UNION ALL SELECT cluster, held_until FROM internal.runs WHERE NOT $is_whole AND held_until >= $floor
    UNION ALL SELECT cluster, ended_at FROM internal.runs WHERE NOT $is_whole AND ended_at >= $floor
    UNION ALL SELECT cluster, submitted_at FROM internal.runs WHERE NOT $is_whole AND submitted_at >= $floor
), runs AS (
    SELECT cluster, max(at_s) AS last_seen FROM times GROUP BY cluster
), orphans AS (
    SELECT DISTINCT cluster, true AS has_orphan_steps FROM internal.steps WHERE run IS NULL
), zones AS (
    SELECT cluster, arg_min(timezone, import_number) AS first_zone
    FROM internal.import_clusters JOIN internal.imports USING (import_number)
    WHERE NOT is_retracted
    GROUP BY cluster
)
SELECT cluster, release, coalesce(timezone, nullif(first_zone, ''), 'UTC'), last_seen, coalesce(has_orphan_steps, false), (
    SELECT count(*) FROM internal.all_findings AS found
    WHERE found.cluster = known.cluster AND kind = 'sources-disagree' AND NOT is_acknowledged
        AND split_part(cause, chr(31), 1) IN ('time-zone', 'overlapping-runs', 'twin-cluster', 'label-and-raw-id')
)
FROM (FROM runs FULL JOIN orphans USING (cluster) FULL JOIN internal.sites USING (cluster) LEFT JOIN zones USING (cluster)) AS known
ORDER BY cluster;

-- name: clusters
SELECT cluster, release, timezone, last_seen, has_orphan_steps, runs_charged_twice FROM internal.clusters;
