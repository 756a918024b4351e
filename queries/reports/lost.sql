-- Hours in runs that were requeued, preempted or lost with a node, whether refunded or not
SELECT
    {by}
    state,
    sum(jobs)::BIGINT AS jobs,
    sum(cpu_s) / 3600 AS cpu_hours,
    sum(node_s) / 3600 AS node_hours,
    sum(gpu_s) / 3600 AS gpu_hours,
    sum(billing_s) / 3600 AS billing_hours,
    cost_of(sum(cost_parts)) AS cost, -- priced
FROM {runs}
WHERE state IN ('REQUEUED', 'PREEMPTED', 'NODE_FAIL', 'BOOT_FAIL')
GROUP BY ALL
ORDER BY ALL;
