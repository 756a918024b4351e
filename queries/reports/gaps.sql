-- What a report's totals leave out, because it is unknown.

-- name: span
SELECT min(started_at), max(held_until) FROM internal.runs WHERE is_charged;

-- name: unknown
SELECT
    count(*) FILTER (started_at IS NULL OR (held_until = started_at AND NOT has_ended)),
    count(*) FILTER (started_at IS NOT NULL AND cpus IS NULL),
    count(*) FILTER (started_at IS NOT NULL AND nodes IS NULL),
    count(*) FILTER (started_at IS NOT NULL AND gpus IS NULL),
    count(*) FILTER (started_at IS NOT NULL AND billing IS NULL)
FROM internal.runs
WHERE is_charged AND has_run AND ($cluster IS NULL OR cluster = $cluster)
    AND (started_at IS NULL OR (least(if(has_ended, held_until, $to), $to) > greatest(started_at, $from)));
