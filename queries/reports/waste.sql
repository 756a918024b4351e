-- The twenty runs that left the most unused, of CPUs, of memory in GiB, and of GPUs
WITH runs AS MATERIALIZED (
    FROM runs_during($edges, $days, $with_undated) WHERE ($cluster IS NULL OR cluster = $cluster)
), worst AS (
    (
        SELECT 'cpu' AS resource, cluster, job, user_name, account, name, cpu_efficiency AS efficiency,
            (1 - cpu_efficiency) * cpus * ran_s / 3600 AS unused_hours
        FROM runs ORDER BY unused_hours DESC, cluster, job LIMIT 20
    ) UNION ALL (
        SELECT 'mem', cluster, job, user_name, account, name, memory_efficiency,
            (1 - memory_efficiency) * mem_mib / 1024 * held_s / 3600 AS unused_hours
        FROM runs ORDER BY unused_hours DESC, cluster, job LIMIT 20
    ) UNION ALL (
        SELECT 'gpu', cluster, job, user_name, account, name, gpu_efficiency,
            (1 - gpu_efficiency) * gpus * held_s / 3600 AS unused_hours
        FROM runs WHERE gpus > 0 ORDER BY unused_hours DESC, cluster, job LIMIT 20
    )
)
FROM worst WHERE unused_hours > 0 ORDER BY resource, unused_hours DESC, cluster, job;
