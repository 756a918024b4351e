-- Runs in the form that rollups and sreport need.

-- name: repaired
SELECT
    account, user_name, partition, qos, wckey, reservation, node_list, req_cpus, eligible_at, association_id,
    array_tasks, if(array_tasks IS NULL, NULL, job) AS job, has_run, has_ended, is_undated, is_refunded,
    started_at, ended_at, held_until, suspended_s, suspensions, cpus, mem_mib, nodes, billing, gpus, billing_rate, other_tres
FROM internal.runs
WHERE NOT is_spent AND (is_charged OR is_refunded) AND {conditions};

-- name: as_recorded
-- Slurm counts a run that has not ended up to the present.
SELECT
    nullif(coalesce(recorded_account, account), '') AS account, coalesce(recorded_user_name, user_name) AS user_name,
    partition, qos, wckey, reservation, node_list, req_cpus, eligible_at, association_id,
    array_tasks, if(array_tasks IS NULL, NULL, job) AS job, has_run, recorded_has_ended AS has_ended,
    recorded_started_at AS started_at, recorded_ended_at AS ended_at,
    if(recorded_has_ended, recorded_ended_at, $now) AS held_until,
    if(recorded_state = 'SUSPENDED', $now, coalesce(recorded_ended_at, recorded_started_at + recorded_elapsed_s + suspended_s))
        - recorded_started_at - recorded_elapsed_s AS suspended_s,
    suspensions, cpus, mem_mib, nodes, billing, billing_rate, other_tres,
    if(repaired_tres IS NULL, NULL, nullif(alloc_tres, '')) AS recorded_tres
FROM internal.runs
WHERE NOT is_spent AND (is_charged OR is_refunded) AND {conditions};

-- name: in_period
cluster = $cluster AND active_from < $to AND active_until >= $from AND CASE WHEN $as_recorded
    THEN recorded_ended_at >= $from OR recorded_ended_at IS NULL
    ELSE ended_at >= $from OR ended_at IS NULL
END
