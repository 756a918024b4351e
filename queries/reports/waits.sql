-- Time in the queue, from becoming eligible to starting, and the expansion factor
SELECT
    {by}
    count(*) AS jobs,
    quantile_cont(waited_s, [0.5, 0.95])[1] AS median_wait_s,
    quantile_cont(waited_s, [0.5, 0.95])[2] AS p95_wait_s,
    max(waited_s) AS longest_wait_s,
    avg(waited_s) AS mean_wait_s,
    sum(waited_s + lasted_s) / nullif(sum(lasted_s), 0) AS expansion_factor
FROM (SELECT *, date_diff('second', started_at, ended_at) AS lasted_s FROM {runs})
WHERE waited_s >= 0
GROUP BY ALL
ORDER BY ALL;
