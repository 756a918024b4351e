-- CPU, GiB and GPU hours that jobs held and did not use, and what they cost
WITH held AS (
    SELECT
        *, unnest(['cpu', 'mem', 'gpu']) AS resource, unnest([cpu_efficiency, memory_efficiency, gpu_efficiency]) AS efficiency,
        unnest([cpu_s / 3600, mem_s / 1024 / 3600, gpu_s / 3600]) AS held_hours,
        unnest([cpu_cost_parts, mem_cost_parts, gpu_cost_parts]) AS held_parts, -- priced
    FROM {runs}
), measured AS (
    SELECT *, if(efficiency > 1, 0, 1 - efficiency) AS idle_share FROM held WHERE held_hours > 0
)
-- A run that was not measured is in `held_hours` alone.
SELECT
    {by}
    resource,
    sum(jobs)::BIGINT AS jobs,
    count(idle_share) FILTER (jobs = 1) AS measured_jobs,
    sum(held_hours) AS held_hours,
    coalesce(sum(held_hours) FILTER (idle_share IS NOT NULL), 0) AS measured_hours,
    sum(idle_share * held_hours) AS idle_hours,
    cost_of(sum(idle_share * held_parts)) AS cost, -- priced
FROM measured
GROUP BY ALL
ORDER BY ALL;
