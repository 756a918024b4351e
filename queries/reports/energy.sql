-- The energy that was measured, counted when each run ends
SELECT
    {by}
    coalesce(sum(jobs), 0)::BIGINT AS jobs,
    count(energy_joules) AS measured_jobs,
    sum(energy_joules) / 3600000 AS energy_kwh,
    cost_of(sum(energy_cost_parts)) AS cost, -- priced
FROM {runs}
GROUP BY ALL
ORDER BY ALL;
