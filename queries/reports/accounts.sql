-- Hours of each account with all below it, in the tree as it was at the period's end
WITH own AS (
    SELECT
        {by}
        cluster, coalesce(account, '') AS account, count(*) AS jobs, sum(cpu_s) AS cpu_s,
        sum(nodes::HUGEINT * held_s) AS node_s, sum(gpus::HUGEINT * held_s) AS gpu_s, sum(billing::HUGEINT * held_s) AS billing_s
    FROM runs_during($edges, $days, $with_undated)
    WHERE is_charged AND ($cluster IS NULL OR cluster = $cluster)
    GROUP BY ALL
), placed AS (
    -- An account whose place is not known goes right below the root.
    SELECT * EXCLUDE (path), list_prepend('root', [name FOR name IN coalesce(path, [account]) IF name <> 'root']) AS path
    FROM own LEFT JOIN accounts_at([($edges)[-1]]) USING (cluster, account)
), totals AS (
    SELECT
        {by}
        cluster, path[:depth] AS path, sum(jobs)::BIGINT AS jobs, sum(cpu_s) / 3600 AS cpu_hours,
        sum(node_s) / 3600 AS node_hours, sum(gpu_s) / 3600 AS gpu_hours, sum(billing_s) / 3600 AS billing_hours
    FROM (SELECT *, generate_subscripts(path, 1) AS depth FROM placed)
    GROUP BY ALL
)
SELECT
    {by}
    cluster, path[-1] AS account, path[-2] AS parent, len(path) - 1 AS depth, jobs, cpu_hours, node_hours, gpu_hours, billing_hours
FROM totals
ORDER BY {by} cluster, path;
