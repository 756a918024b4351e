-- The share of the clusters' capacity that some jobs were allocated
WITH capacity AS (
    SELECT cluster, period_from, hour, day, month, quarter, year, tres, sum(allocated_s + down_s + planned_down_s + planned_s + idle_s) AS capacity_s
    FROM (SELECT * EXCLUDE (hour, day), hour AS began_at FROM utilization_hourly)
    JOIN periods($edges, $days) ON began_at >= period_from AND began_at < period_to
    WHERE count > 0 AND ($cluster IS NULL OR cluster = $cluster)
    GROUP BY ALL
), whole AS (
    SELECT
        {by_of_capacity}
        tres, sum(capacity_s) / 3600 AS capacity_hours
    FROM capacity
    GROUP BY ALL
), held AS (
    SELECT *, entry.key AS tres
    FROM (
        SELECT *, unnest(list_concat(
            [{'key': 'cpu', 'value': cpu_s}, {'key': 'mem', 'value': mem_s}, {'key': 'billing', 'value': billing_s}], other_s
        )) AS entry
        FROM {totals}
    )
    WHERE entry.value > 0
), allocated AS (
    SELECT
        {by}
        tres, sum(entry.value) / 3600 AS allocated_hours
    FROM held SEMI JOIN capacity USING (cluster, period_from, tres)
    GROUP BY ALL
)
-- Time that is down, planned or idle belongs to no job.
SELECT
    {by}
    tres, capacity_hours, allocated_hours,
    NULL::DOUBLE AS down_hours, NULL::DOUBLE AS planned_down_hours, NULL::DOUBLE AS planned_hours, NULL::DOUBLE AS idle_hours,
    allocated_hours / capacity_hours AS utilization
FROM allocated NATURAL JOIN whole
ORDER BY ALL;
