-- As `sledger report utilization --by cluster,month`.
SELECT
    cluster, month, tres,
    sum(allocated_s + down_s + planned_down_s + planned_s + idle_s) / 3600 AS capacity_hours,
    sum(allocated_s) / 3600 AS allocated_hours,
    sum(down_s) / 3600 AS down_hours,
    sum(planned_down_s) / 3600 AS planned_down_hours,
    sum(planned_s) / 3600 AS planned_hours,
    sum(idle_s) / 3600 AS idle_hours,
    try_divide(allocated_hours, capacity_hours) AS utilization
FROM utilization_hourly
WHERE count > 0
GROUP BY cluster, month, tres
ORDER BY ALL
