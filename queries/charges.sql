-- Runs in the form that rollups and sreport need. A run that never started has no `started_at`.

-- name: repaired
SELECT
    account, user_name, partition, qos, wckey, reservation, node_list, req_cpus, eligible_at,
    if(array_tasks IS NULL OR has_run, NULL, job) AS pending_tasks,
    coalesce(started_at, ended_at, if(has_run OR has_ended, eligible_at, $now)) AS waited_until,
    if(has_run, started_at, NULL) AS started_at, is_refunded, held_until, suspended_s, suspensions,
    cpus, mem_mib, nodes, billing, billing_rate, other_tres,
    if($with_association, try_cast(other_fields['AssocID'] AS UINTEGER), NULL) AS association, NULL::VARCHAR AS recorded_tres
FROM internal.runs
WHERE NOT is_spent AND (is_charged OR is_refunded) AND {conditions};

-- name: as_recorded
-- Slurm counts a run that has not ended up to the present.
SELECT
    nullif(coalesce(recorded_account, account), '') AS account,
    user_name, partition, qos, wckey, reservation, node_list, req_cpus, eligible_at,
    if(array_tasks IS NULL OR has_run, NULL, job) AS pending_tasks,
    coalesce(recorded_started_at, recorded_ended_at, if(has_run OR recorded_has_ended, eligible_at, $now)) AS waited_until,
    if(has_run, recorded_started_at, NULL) AS started_at, false AS is_refunded,
    if(recorded_has_ended, recorded_ended_at, $now) AS held_until,
    if(recorded_state = 'SUSPENDED', $now, coalesce(recorded_ended_at, recorded_started_at + recorded_elapsed_s + suspended_s))
        - recorded_started_at - recorded_elapsed_s AS suspended_s,
    suspensions, cpus, mem_mib, nodes, billing, billing_rate, other_tres,
    if($with_association, try_cast(other_fields['AssocID'] AS UINTEGER), NULL) AS association,
    if(repaired_tres IS NULL, NULL, nullif(alloc_tres, '')) AS recorded_tres
FROM internal.runs
WHERE NOT is_spent AND (is_charged OR is_refunded) AND {conditions};

-- name: in_period
cluster = $cluster AND active_from < $to AND CASE WHEN $as_recorded
    THEN recorded_ended_at >= $from OR recorded_ended_at IS NULL
    ELSE ended_at >= $from OR ended_at IS NULL
END
