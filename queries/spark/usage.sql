-- As `sledger report usage --by cluster,account,month`. Months are on each cluster's clocks.
SELECT
    cluster, account, month,
    sum(if(tres = 'cpu', tres_seconds, 0)) / 3600 AS cpu_hours,
    sum(if(tres = 'node', tres_seconds, 0)) / 3600 AS node_hours,
    sum(if(tres = 'gres/gpu', tres_seconds, 0)) / 3600 AS gpu_hours,
    sum(if(tres = 'billing', tres_seconds, 0)) / 3600 AS billing_hours
FROM usage_hourly
GROUP BY ALL
ORDER BY ALL
