-- CPU, node, GPU and billing hours
SELECT
    {by}
    count(*) AS jobs,
    if(count(*) = 0, 0, sum(cpu_s) / 3600) AS cpu_hours,
    if(count(*) = 0, 0, sum(nodes::HUGEINT * held_s) / 3600) AS node_hours,
    if(count(*) = 0, 0, sum(gpus::HUGEINT * held_s) / 3600) AS gpu_hours,
    if(count(*) = 0, 0, sum(billing::HUGEINT * held_s) / 3600) AS billing_hours
FROM runs_during($edges, $days, $with_undated)
WHERE is_charged AND ($cluster IS NULL OR cluster = $cluster)
GROUP BY ALL
ORDER BY ALL;
