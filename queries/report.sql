-- What every report in reports/ needs beside its own query.

-- name: span
SELECT
    least(
        -- ORDER BY with LIMIT lets DuckDB skip the later row groups, which min() does not.
        (SELECT started_at FROM internal.runs WHERE is_charged OR is_refunded ORDER BY started_at LIMIT 1),
        (SELECT min(period) FROM internal.utilization)
    ),
    greatest((SELECT max(newest_event_at) FROM internal.newest_events), 0) + 1;

-- name: account_moves
WITH history AS (
    SELECT valid_from, valid_until, parent, lag(parent, 1, parent) OVER own AS former_parent, lead(valid_from) OVER own AS next_from
    FROM internal.associations WHERE user_name IS NULL AND partition IS NULL AND cluster = $cluster
    WINDOW own AS (PARTITION BY cluster, account ORDER BY valid_from)
)
SELECT valid_from FROM history WHERE parent IS DISTINCT FROM former_parent
UNION
SELECT unnest(list_distinct([valid_until, next_from])) FROM history WHERE valid_until IS DISTINCT FROM next_from;

-- name: gaps
-- Counts the runs that the totals leave out because a time or a quantity is unknown. An undated run
-- counts for every period that its known times do not rule out.
WITH incomplete AS (
    SELECT *, is_undated AND NOT ($with_undated AND elapsed_s IS NOT NULL) AS lacks_times
    FROM internal.runs
    WHERE (is_incomplete OR $with_energy) AND is_charged AND has_run AND ($cluster IS NULL OR cluster = $cluster) AND if(
        is_undated,
        coalesce(started_at, submitted_at, 0) < $to AND (ended_at IS NULL OR ended_at < started_at OR ended_at > $from),
        least(if(has_ended, held_until, $to), $to) > greatest(started_at, $from)
    )
)
SELECT
    cluster,
    count(*) FILTER (lacks_times OR (held_until = started_at AND NOT has_ended)),
    count(*) FILTER (NOT lacks_times AND cpus IS NULL AND undated_cpu_s IS NULL),
    count(*) FILTER (NOT lacks_times AND nodes IS NULL),
    count(*) FILTER (NOT lacks_times AND gpus IS NULL),
    count(*) FILTER (NOT lacks_times AND billing IS NULL),
    count(*) FILTER (NOT lacks_times AND mem_mib IS NULL),
    count(*) FILTER (NOT lacks_times AND has_ended AND coalesce(energy_joules, 0) = 0 AND coalesce(held_until <= $to, true))
FROM incomplete
GROUP BY cluster;
