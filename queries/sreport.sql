-- `sledger sreport`, for the hours that the rollups cover.

-- name: usage
-- A period is read as its whole months, the whole days around those, and the hours around those.
WITH parts AS (
    SELECT payer, tres_id, seconds FROM internal.months
    WHERE cluster = $cluster AND period >= $months_from AND period < $months_to
    UNION ALL
    SELECT payer, tres_id, seconds FROM internal.days
    WHERE cluster = $cluster AND period >= $days_from AND period < $months_from
    UNION ALL
    SELECT payer, tres_id, seconds FROM internal.days
    WHERE cluster = $cluster AND period >= $months_to AND period < $days_to
    UNION ALL
    SELECT payer, tres_id, seconds FROM internal.hours
    WHERE cluster = $cluster AND period >= $from AND period < $days_from
    UNION ALL
    SELECT payer, tres_id, seconds FROM internal.hours
    WHERE cluster = $cluster AND period >= $days_to AND period < $to
)
SELECT payer, tres_id, sum(seconds) AS seconds FROM parts GROUP BY ALL;

-- name: utilization
SELECT period, tres_id, count, allocated, down, planned_down, planned, idle, overcommitted
FROM internal.utilization
WHERE cluster = $cluster AND period >= $from AND period < $to
    AND tres_id IN ({tres});

-- name: incomplete
-- Counts the runs in a period whose records lack something that a report may need. The condition
-- `is_incomplete` lets DuckDB skip all other runs.
SELECT
    count(*) FILTER (is_undated),
    count(*) FILTER (has_run AND cpus IS NULL),
    count(*) FILTER (has_run AND mem_mib IS NULL AND billing IS NULL),
    count(*) FILTER (has_run AND gpus IS NULL),
    count(*) FILTER (eligible_at IS NULL OR req_cpus IS NULL)
FROM internal.runs
WHERE is_incomplete AND cluster = $cluster AND queued_at < $to AND (ended_at > $from OR ended_at IS NULL) AND is_charged;

-- name: capacity_since
SELECT min(started_at) FROM internal.node_events WHERE cluster = $cluster AND kind = 'capacity';

-- name: running
SELECT count(*) FROM internal.runs
WHERE cluster = $cluster AND started_at < $to AND held_until > $from AND held_until > started_at AND is_charged;

-- name: in_reservations
SELECT reservation, started_at FROM internal.runs
WHERE cluster = $cluster AND reservation IS NOT NULL AND started_at < $to AND held_until > $from;
