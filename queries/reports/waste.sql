-- The twenty runs that left the most unused, of CPUs, of memory in GiB, and of GPUs
WITH held AS (
    SELECT
        *, unnest(['cpu', 'mem', 'gpu']) AS resource, unnest([cpu_efficiency, memory_efficiency, gpu_efficiency]) AS efficiency,
        unnest([cpu_s / 3600, mem_s / 1024 / 3600, gpu_s / 3600]) AS held_hours,
        unnest([cpu_cost_parts, mem_cost_parts, gpu_cost_parts]) AS held_parts, -- priced
    FROM {runs}
    WHERE coalesce(cpu_efficiency, memory_efficiency, gpu_efficiency) IS NOT NULL
), runs AS (
    SELECT
        {by_beside_the_run}
        resource, cluster, job, user_name, account, name, efficiency, started_at,
        sum((1 - efficiency) * held_hours) AS unused_hours,
        cost_of(sum((1 - efficiency) * held_parts)) AS cost, -- priced
    FROM held
    WHERE efficiency < 1 AND held_hours > 0
    GROUP BY ALL
)
SELECT * EXCLUDE (started_at)
FROM runs
QUALIFY row_number() OVER (PARTITION BY {by} resource ORDER BY unused_hours DESC, cluster, job) <= 20
ORDER BY {by} resource, unused_hours DESC, cluster, job;
