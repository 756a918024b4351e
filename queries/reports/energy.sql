-- The energy that was measured, counted when each run ends
SELECT
    {by}
    count(*) AS jobs,
    count(energy_joules) AS measured_jobs,
    sum(energy_joules) / 3600000 AS energy_kwh
FROM runs_during($edges, $days, $with_undated)
WHERE ($cluster IS NULL OR cluster = $cluster)
GROUP BY ALL
ORDER BY ALL;
