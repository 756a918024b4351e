-- What `sledger status` shows.

-- name: proved
SELECT item[strpos(item, ':') + 1:] AS cluster, split_part(item, ':', 1)::BIGINT AS proved_to
FROM (SELECT unnest(internal.items($proved)) AS item)

-- name: clusters
WITH runs AS (
    SELECT
        cluster, count(*) AS jobs, count(*) FILTER (has_run AND NOT has_ended) AS running,
        count(*) FILTER (NOT has_run AND NOT has_ended) AS pending,
        min(started_at) AS first_start, max(held_until) AS last_seen
    FROM internal.runs WHERE NOT is_spent GROUP BY cluster
),
steps AS (SELECT cluster, count(*) AS steps FROM internal.steps GROUP BY cluster),
found AS (SELECT cluster, count(*) AS findings FROM internal.all_findings WHERE NOT is_acknowledged GROUP BY cluster),
proved AS ({proved})
SELECT
    cluster, coalesce(jobs, 0) AS jobs, coalesce(steps, 0) AS steps,
    coalesce(running, 0) AS running, coalesce(pending, 0) AS pending, coalesce(findings, 0) AS findings,
    to_timestamp(first_start) AS first_start, to_timestamp(runs.last_seen) AS last_seen, release, timezone,
    to_timestamp(newest_event_at) AS newest_event, to_timestamp(proved_to) AS proved_to
FROM internal.clusters LEFT JOIN runs USING (cluster) LEFT JOIN steps USING (cluster) LEFT JOIN found USING (cluster)
LEFT JOIN internal.newest_events USING (cluster) LEFT JOIN proved USING (cluster)
ORDER BY cluster;

-- name: imports
SELECT
    import_number AS import, to_timestamp(received_at) AS received, file, format, timezone,
    jobs, steps, facts, new, already_known, rejected,
    CASE WHEN is_retracted THEN 'retracted' WHEN new IS NULL THEN 'interrupted' ELSE 'complete' END AS state
FROM internal.imports
ORDER BY import_number;

-- name: behind
SELECT part[1] AS topic, part[2]::UINTEGER AS partition, part[3]::BIGINT AS lag
FROM (SELECT split(unnest(internal.items($lag)), ':') AS part)

-- name: partitions
WITH behind AS ({behind}),
held AS (SELECT topic, partition, count(*) AS quarantined FROM internal.quarantine GROUP BY ALL)
SELECT
    topic, partition, next AS next_offset, lag, to_timestamp(received_at) AS last_read,
    coalesce(quarantined, 0) AS quarantined
FROM internal.offsets LEFT JOIN behind USING (topic, partition) LEFT JOIN held USING (topic, partition)
ORDER BY topic, partition;

-- name: quarantine
SELECT topic, partition, "offset", to_timestamp(received_at) AS received, reason
FROM internal.quarantine
WHERE $topic IS NULL OR topic = $topic
ORDER BY topic, partition, "offset";

-- name: newest_events
SELECT cluster, newest_event_at FROM internal.newest_events WHERE newest_event_at IS NOT NULL ORDER BY cluster;

-- name: open_findings
SELECT cluster, kind, count(*) FROM internal.all_findings WHERE NOT is_acknowledged GROUP BY ALL ORDER BY ALL;

-- name: quarantined
SELECT topic, count(*) FROM internal.quarantine GROUP BY ALL ORDER BY ALL;

-- name: awaiting_dated_inventory
SELECT (SELECT count(*) FROM internal.runs WHERE awaits_dated_inventory)
    + (SELECT count(*) FROM internal.steps WHERE awaits_dated_inventory);

-- name: currency
WITH behind AS ({behind})
SELECT
    cluster, release, timezone, first_day,
    to_timestamp(last_seen) AS last_seen, to_timestamp(newest_event_at) AS newest_event,
    $now - newest_event_at AS age_s,
    (
        SELECT sum(lag)::BIGINT FROM behind JOIN internal.topics USING (topic, partition)
        WHERE clusters = '' OR cluster IN clusters_now
    ) AS lag_messages,
    to_timestamp(proved_to) AS proved_to, closed_through
FROM internal.clusters JOIN internal.newest_events USING (cluster)
LEFT JOIN ({proved}) USING (cluster)
LEFT JOIN (SELECT cluster, max(month) AS closed_through FROM internal.revisions WHERE NOT is_void GROUP BY cluster) USING (cluster)
LEFT JOIN (
    SELECT cluster, min(date) AS first_day
    FROM internal.dates JOIN (SELECT cluster, min(period) AS period FROM internal.days GROUP BY cluster) USING (cluster, period)
    GROUP BY cluster
) USING (cluster)
ORDER BY cluster;

-- name: messages_outside
WITH others AS (FROM internal.topics WHERE clusters <> '' AND $cluster NOT IN clusters_now)
SELECT
    (SELECT coalesce(sum(lag), 0)::BIGINT FROM ({behind}) ANTI JOIN others USING (topic)),
    (SELECT count(*) FROM internal.quarantine ANTI JOIN others USING (topic));
