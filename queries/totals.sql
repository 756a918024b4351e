-- What stands in for `totals_during`, where the rollups give the same figures. Each of a report's
-- periods is cut into pieces: whole months, whole days, and the rest.

-- name: pieces
(
    SELECT
        cluster, account, user_name, user_name AS "user", partition, qos, wckey, day, month, quarter, year, period_from, period_to,
        -- A run that was carried over into a later piece is counted in an earlier one.
        if(piece_from > period_from, 0, carried_over) AS jobs_carried_over, begun + jobs_carried_over AS jobs,
        cpu_s, node_s, gpu_s, billing_s, mem_s, other_s, NULL::BIGINT AS energy_joules, true AS is_charged
    FROM ({pieces}) ASOF LEFT JOIN periods($edges, $days) ON piece_from >= period_from
)

-- name: from_runs
SELECT
    cluster, account, user_name, partition, qos, wckey, period_from AS piece_from,
    jobs - jobs_carried_over AS begun, jobs_carried_over AS carried_over, cpu_s, node_s, gpu_s, billing_s, mem_s, other_s
FROM totals_during({edges}, NULL, {with_undated})
WHERE cluster IN ({clusters}) AND (period_from IS NULL) = {with_undated}

-- name: from_rollups
-- `{unit}` is `days` or `months`. A sum is 0, and not NULL, if any run has a count of that TRES.
SELECT
    cluster, account, user_name, partition, qos, internal.wckey_name(wckey) AS wckey, internal.utc(period) AS piece_from,
    begun, carried_over, cpu_s, node_s, gpu_s, billing_s, mem_s, other_s
FROM (
    SELECT
        cluster, period, payer, begun, carried_over, if(has_cpus, 0, NULL) AS cpu_s, if(has_nodes, 0, NULL) AS node_s,
        if(has_gpus, 0, NULL) AS gpu_s, if(has_billing, 0, NULL) AS billing_s, NULL AS mem_s, NULL AS other_s
    FROM internal.run_{unit}
    UNION ALL
    SELECT
        cluster, period, payer, 0, 0, if(tres = 'cpu', seconds, NULL)::HUGEINT, if(tres = 'node', seconds, NULL)::HUGEINT,
        if(tres = 'gres/gpu', seconds, NULL)::HUGEINT, if(tres = 'billing', seconds, NULL)::HUGEINT,
        if(tres = 'mem', seconds, NULL)::HUGEINT,
        if(tres IN ('cpu', 'node', 'billing', 'mem'), NULL, [{'key': tres, 'value': seconds::HUGEINT}])
    FROM internal.{unit} JOIN internal.tres_names USING (cluster, tres_id)
    WHERE tres IN ('cpu', 'node', 'gres/gpu', 'billing') OR {with_all_tres}
)
JOIN internal.payers USING (cluster, payer)
WHERE cluster IN ({clusters}) AND kind = 'job' AND period BETWEEN {first} AND {last} AND period IN ({periods})
