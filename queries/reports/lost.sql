-- Hours in runs that were requeued, preempted or lost with a node, whether refunded or not
SELECT
    {by}
    state,
    count(*) AS jobs,
    sum(cpu_s) / 3600 AS cpu_hours,
    sum(nodes::HUGEINT * held_s) / 3600 AS node_hours,
    sum(gpus::HUGEINT * held_s) / 3600 AS gpu_hours,
    sum(billing::HUGEINT * held_s) / 3600 AS billing_hours
FROM runs_during($edges, $days, $with_undated)
WHERE state IN ('REQUEUED', 'PREEMPTED', 'NODE_FAIL', 'BOOT_FAIL') AND ($cluster IS NULL OR cluster = $cluster)
GROUP BY ALL
ORDER BY ALL;
