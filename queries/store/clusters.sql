-- What every command needs to know of each cluster.

-- name: clear
DELETE FROM internal.clusters;

-- name: last_seen
SELECT max(last_at) FROM internal.runs WHERE cluster = $cluster AND last_at >= $floor;

-- name: last_heard
SELECT cluster, max(seen_at) FROM internal.standing_heartbeats GROUP BY cluster;

-- name: has_runs
SELECT EXISTS (FROM internal.runs WHERE cluster = $cluster);

-- name: describe
-- The clusters that have facts or orphan steps, and those in `$with_runs`. Unless its time zone was
-- stated, a cluster takes that of its first import that is not retracted.
WITH orphans AS (
    SELECT DISTINCT cluster, true AS has_orphan_steps FROM internal.steps WHERE run IS NULL
), zones AS (
    SELECT cluster, arg_min(timezone, import_number) AS first_zone
    FROM internal.import_clusters JOIN internal.imports USING (import_number)
    WHERE NOT is_retracted
    GROUP BY cluster
)
SELECT cluster, release, coalesce(timezone, nullif(first_zone, ''), 'UTC'), NULL::BIGINT, NULL::BIGINT, coalesce(has_orphan_steps, false), (
    SELECT count(*) FROM internal.all_findings AS found
    WHERE found.cluster = known.cluster AND kind = 'sources-disagree' AND NOT is_acknowledged
        AND split_part(cause, chr(31), 1) IN ('time-zone', 'overlapping-runs', 'twin-cluster', 'label-and-raw-id')
)
FROM (
    FROM (SELECT unnest(internal.items($with_runs)) AS cluster)
    FULL JOIN orphans USING (cluster) FULL JOIN internal.sites USING (cluster) LEFT JOIN zones USING (cluster)
) AS known;

-- name: clusters
SELECT cluster, release, timezone, last_seen, last_heard, has_orphan_steps, runs_charged_twice FROM internal.clusters;
