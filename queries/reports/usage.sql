-- CPU, node, GPU and billing hours
SELECT
    {by}
    coalesce(sum(jobs), 0)::BIGINT AS jobs,
    if(count(*) = 0, 0, sum(cpu_s) / 3600) AS cpu_hours,
    if(count(*) = 0, 0, sum(node_s) / 3600) AS node_hours,
    if(count(*) = 0, 0, sum(gpu_s) / 3600) AS gpu_hours,
    if(count(*) = 0, 0, sum(billing_s) / 3600) AS billing_hours,
    cost_of(if(count(*) = 0, 0, sum(cost_parts))) AS cost, -- priced
FROM {totals}
GROUP BY ALL
ORDER BY ALL;
