-- How the capacity was spent: allocated, down, planned or idle
SELECT
    {by}
    tres,
    sum(allocated_s + down_s + planned_down_s + planned_s + idle_s) / 3600 AS capacity_hours,
    sum(allocated_s) / 3600 AS allocated_hours,
    sum(down_s) / 3600 AS down_hours,
    sum(planned_down_s) / 3600 AS planned_down_hours,
    sum(planned_s) / 3600 AS planned_hours,
    sum(idle_s) / 3600 AS idle_hours,
    allocated_hours / capacity_hours AS utilization
FROM (SELECT * EXCLUDE (hour, day), hour AS began_at FROM utilization_hourly)
JOIN periods($edges, $days) ON began_at >= period_from AND began_at < period_to
WHERE count > 0 AND ($cluster IS NULL OR cluster = $cluster)
GROUP BY ALL
ORDER BY ALL;
