-- As `sledger report waits --by cluster,partition,month`. A run is filed under the month of its start.
SELECT
    cluster, partition, month,
    count(*) AS jobs,
    percentile(waited_s, 0.5) AS median_wait_s,
    percentile(waited_s, 0.95) AS p95_wait_s,
    max(waited_s) AS longest_wait_s,
    avg(waited_s) AS mean_wait_s
FROM (SELECT *, unix_seconds(started_at) - unix_seconds(eligible_at) AS waited_s FROM jobs)
WHERE waited_s >= 0
GROUP BY ALL
ORDER BY ALL
