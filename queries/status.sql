-- What `sledger status` shows.

-- name: clusters
WITH runs AS (
    SELECT
        cluster, count(*) AS jobs, count(*) FILTER (has_run AND NOT has_ended) AS running,
        count(*) FILTER (NOT has_run AND NOT has_ended) AS pending,
        min(started_at) AS first_start, max(held_until) AS last_seen
    FROM internal.runs WHERE NOT is_spent GROUP BY cluster
),
steps AS (SELECT cluster, count(*) AS steps FROM internal.steps GROUP BY cluster),
found AS (SELECT cluster, count(*) AS findings FROM internal.all_findings WHERE NOT is_acknowledged GROUP BY cluster)
SELECT
    cluster, coalesce(jobs, 0) AS jobs, coalesce(steps, 0) AS steps,
    coalesce(running, 0) AS running, coalesce(pending, 0) AS pending, coalesce(findings, 0) AS findings,
    to_timestamp(first_start) AS first_start, to_timestamp(runs.last_seen) AS last_seen, release, timezone
FROM internal.clusters LEFT JOIN runs USING (cluster) LEFT JOIN steps USING (cluster) LEFT JOIN found USING (cluster)
ORDER BY cluster;

-- name: imports
SELECT
    import_number AS import, to_timestamp(received_at) AS received, file, format, timezone,
    jobs, steps, facts, new, already_known, rejected,
    CASE WHEN is_retracted THEN 'retracted' WHEN new IS NULL THEN 'interrupted' ELSE 'complete' END AS state
FROM internal.imports
ORDER BY import_number;

-- name: awaiting_dated_inventory
SELECT (SELECT count(*) FROM internal.runs WHERE awaits_dated_inventory)
    + (SELECT count(*) FROM internal.steps WHERE awaits_dated_inventory);
