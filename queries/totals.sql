-- What stands in for `totals_during`, where the rollups give the same figures. Each of a report's
-- periods is cut into pieces: whole months, whole days, and the rest.

-- name: call
totals_during($edges, $days, $with_undated)

-- name: pieces
(
    SELECT
        cluster, account, user_name, user_name AS "user", partition, qos, day, month, period_from, period_to,
        -- A run that was carried over into a later piece is counted in an earlier one.
        if(piece_from > period_from, 0, carried_over) AS jobs_carried_over, begun + jobs_carried_over AS jobs,
        cpu_s, node_s, gpu_s, billing_s
    FROM ({pieces}) ASOF LEFT JOIN periods($edges, $days) ON piece_from >= period_from
)

-- name: from_runs
SELECT
    cluster, account, user_name, partition, qos, period_from AS piece_from,
    sum(jobs - jobs_carried_over) AS begun, sum(jobs_carried_over) AS carried_over,
    sum(cpu_s) AS cpu_s, sum(node_s) AS node_s, sum(gpu_s) AS gpu_s, sum(billing_s) AS billing_s
FROM totals_during({edges}, NULL, {with_undated})
WHERE cluster = {cluster} AND (period_from IS NULL) = {with_undated}
GROUP BY ALL

-- name: from_rollups
-- `{unit}` is `days` or `months`. A sum is 0, and not NULL, if any run has a count of that TRES.
SELECT
    cluster, account, user_name, partition, qos, internal.utc(period) AS piece_from,
    begun, carried_over, cpu_s, node_s, gpu_s, billing_s
FROM (
    SELECT
        cluster, period, payer, begun, carried_over, if(has_cpus, 0, NULL) AS cpu_s, if(has_nodes, 0, NULL) AS node_s,
        if(has_gpus, 0, NULL) AS gpu_s, if(has_billing, 0, NULL) AS billing_s
    FROM internal.run_{unit}
    UNION ALL
    SELECT
        cluster, period, payer, 0, 0, if(tres = 'cpu', seconds, NULL)::HUGEINT, if(tres = 'node', seconds, NULL)::HUGEINT,
        if(tres = 'gres/gpu', seconds, NULL)::HUGEINT, if(tres = 'billing', seconds, NULL)::HUGEINT
    FROM internal.{unit} JOIN internal.tres_names USING (cluster, tres_id)
    WHERE tres IN ('cpu', 'node', 'gres/gpu', 'billing')
)
JOIN internal.payers USING (cluster, payer)
WHERE cluster = {cluster} AND kind = 'job' AND period BETWEEN {first} AND {last} AND period IN ({periods})
