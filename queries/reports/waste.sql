-- The twenty runs that left the most unused, of CPUs, of memory in GiB, and of GPUs
WITH runs AS (
    SELECT
        {by_beside_the_run}
        cluster, job, user_name, account, name, started_at, cpu_efficiency, memory_efficiency, gpu_efficiency,
        [sum(cpu_s) / 3600, sum(mem_s) / 1024 / 3600, sum(gpu_s) / 3600] AS hours,
        [sum(cpu_cost_parts), sum(mem_cost_parts), sum(gpu_cost_parts)] AS parts, -- priced
    FROM {runs}
    WHERE coalesce(cpu_efficiency, memory_efficiency, gpu_efficiency) IS NOT NULL
    GROUP BY ALL
), held AS (
    SELECT
        *, unnest(['cpu', 'mem', 'gpu']) AS resource, unnest([cpu_efficiency, memory_efficiency, gpu_efficiency]) AS efficiency,
        unnest(hours) AS held_hours,
        unnest(parts) AS held_parts, -- priced
    FROM runs
)
SELECT
    {by_beside_the_run}
    resource, cluster, job, user_name, account, name, efficiency, (1 - efficiency) * held_hours AS unused_hours,
    cost_of((1 - efficiency) * held_parts) AS cost, -- priced
FROM held
WHERE efficiency < 1 AND held_hours > 0
-- Only with a single sort key does DuckDB keep the first twenty without sorting all the rows.
QUALIFY row_number() OVER (PARTITION BY {by} resource ORDER BY (-unused_hours, cluster, job)) <= 20
ORDER BY {by} resource, unused_hours DESC, cluster, job;
