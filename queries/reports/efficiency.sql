-- How much of the CPUs, memory and GPUs that jobs held they used
WITH hours AS (
    SELECT *, cpus * (ran_s / 3600) AS cpu_hours, mem_mib / 1024 * held_s / 3600 AS gib_hours, gpus * (held_s / 3600) AS gpu_hours
    FROM {runs}
)
-- A run counts towards a figure only if that was measured for it.
SELECT
    {by}
    coalesce(sum(jobs), 0)::BIGINT AS jobs,
    count(coalesce(cpu_efficiency, memory_efficiency, gpu_efficiency)) FILTER (jobs = 1) AS measured_jobs,
    weighted_avg(cpu_efficiency, cpu_hours) AS cpu_efficiency,
    weighted_avg(memory_efficiency, gib_hours) AS memory_efficiency,
    weighted_avg(gpu_efficiency, gpu_hours) AS gpu_efficiency,
    sum(if(cpu_efficiency > 1, 0, 1 - cpu_efficiency) * cpu_hours) AS unused_cpu_hours,
    sum(if(memory_efficiency > 1, 0, 1 - memory_efficiency) * gib_hours) AS unused_gib_hours,
    sum(if(gpu_efficiency > 1, 0, 1 - gpu_efficiency) * gpu_hours) AS unused_gpu_hours
FROM hours
GROUP BY ALL
ORDER BY ALL;
