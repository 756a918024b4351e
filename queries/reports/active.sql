-- How many users and accounts ran any job
SELECT
    {by}
    count(DISTINCT user_name) AS users,
    count(DISTINCT account) AS accounts,
    coalesce(sum(jobs), 0)::BIGINT AS jobs
FROM {totals}
GROUP BY ALL
ORDER BY ALL;
