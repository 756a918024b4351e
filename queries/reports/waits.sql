-- Time in the queue, from becoming eligible to starting
SELECT
    {by}
    count(*) AS jobs,
    quantile_cont(waited_s, [0.5, 0.95])[1] AS median_wait_s,
    quantile_cont(waited_s, [0.5, 0.95])[2] AS p95_wait_s,
    max(waited_s) AS longest_wait_s
FROM runs_during($edges, $days, $with_undated)
WHERE waited_s >= 0 AND ($cluster IS NULL OR cluster = $cluster)
GROUP BY ALL
ORDER BY ALL;
