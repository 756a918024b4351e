-- Hours of each account, with all that was below it at the time
WITH own AS (
    SELECT
        {by}
        cluster, coalesce(account, '') AS account, period_from, period_to,
        sum(jobs) AS jobs, sum(jobs_continued) AS jobs_continued,
        sum(cpu_s) AS cpu_s, sum(node_s) AS node_s, sum(gpu_s) AS gpu_s, sum(billing_s) AS billing_s,
        sum(cost_parts) AS cost_parts, -- priced
    FROM {totals}
    GROUP BY ALL
), placed AS (
    -- An account whose place is not known goes right below the root.
    SELECT * EXCLUDE (path), list_prepend('root', [name FOR name IN coalesce(path, [account]) IF name <> 'root']) AS path
    FROM own
    ASOF JOIN (SELECT unnest($trees::TIMESTAMP[]) AS moment) ON coalesce(period_from, 'infinity') >= moment
    LEFT JOIN accounts_at($trees) USING (moment, cluster, account)
), above AS (
    SELECT * REPLACE (path[:depth] AS path) FROM (SELECT *, generate_subscripts(path, 1) AS depth FROM placed)
), counted AS (
    -- A job that was running when its account changed parent counts under the new parent too.
    SELECT * REPLACE (jobs + if(lag(period_to) OVER history = period_from, 0, jobs_continued) AS jobs)
    FROM above
    WINDOW history AS (
        PARTITION BY
            {by}
            cluster, account, path
        ORDER BY period_from
    )
), totals AS (
    SELECT
        {by}
        cluster, path, sum(jobs)::BIGINT AS jobs, sum(cpu_s) / 3600 AS cpu_hours,
        sum(node_s) / 3600 AS node_hours, sum(gpu_s) / 3600 AS gpu_hours, sum(billing_s) / 3600 AS billing_hours,
        cost_of(sum(cost_parts)) AS cost, -- priced
    FROM counted
    GROUP BY ALL
)
SELECT
    {by}
    cluster, path[-1] AS account, path[-2] AS parent, len(path) - 1 AS depth, jobs, cpu_hours, node_hours, gpu_hours, billing_hours,
    cost, -- priced
FROM totals
ORDER BY {by} cluster, path;
