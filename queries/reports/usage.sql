-- CPU, node, GPU and billing hours
SELECT
    {by}
    count(*) AS jobs,
    if(count(*) = 0, 0, sum(cpus * ran_s) / 3600) AS cpu_hours,
    if(count(*) = 0, 0, sum(nodes * held_s) / 3600) AS node_hours,
    if(count(*) = 0, 0, sum(gpus * held_s) / 3600) AS gpu_hours,
    if(count(*) = 0, 0, sum(billing * held_s) / 3600) AS billing_hours
FROM parts
GROUP BY ALL
ORDER BY ALL;
