-- What every report in reports/ needs beside its own query.

-- name: span
SELECT
    least(
        -- Unlike min(), this skips the later row groups.
        (SELECT started_at FROM internal.runs WHERE is_charged OR is_refunded ORDER BY started_at LIMIT 1),
        (SELECT min(period) FROM internal.utilization)
    ),
    greatest((SELECT max(last_seen) FROM internal.clusters), 0) + 1;

-- name: gaps
-- What the totals leave out, because it is unknown.
SELECT
    count(*) FILTER (started_at IS NULL OR (held_until = started_at AND NOT has_ended)),
    count(*) FILTER (started_at IS NOT NULL AND cpus IS NULL),
    count(*) FILTER (started_at IS NOT NULL AND nodes IS NULL),
    count(*) FILTER (started_at IS NOT NULL AND gpus IS NULL),
    count(*) FILTER (started_at IS NOT NULL AND billing IS NULL),
    count(*) FILTER (started_at IS NOT NULL AND mem_mib IS NULL)
FROM internal.runs
WHERE is_incomplete AND is_charged AND has_run AND ($cluster IS NULL OR cluster = $cluster)
    AND (started_at IS NULL OR (least(if(has_ended, held_until, $to), $to) > greatest(started_at, $from)));
