-- `sledger sacct`. The runs that match are found first, and then read with their steps a page at a
-- time, so that memory hardly grows with the answer. Columns in quotes are sacct's fields as text.

-- name: bound_cache
-- DuckDB would otherwise keep every block that it has read. Each thread pins a few.
SET threads = least(4, current_setting('threads'));
SET memory_limit = '160MiB';

-- name: matches
SELECT
    cluster, family, run, job_id, array_job_id, array_task_id, het_job_id, het_job_offset,
    coalesce(submitted_at, started_at) AS submitted_at, state = 'RESIZING' AS was_resized,
    if($by_node, node_list, NULL) AS node_list, if($by_id, db_index, NULL) AS db_index
FROM {runs}
WHERE {conditions};

-- name: runs
SELECT "Cluster", family, run, {columns}
FROM (
    SELECT
        family, run, has_run, has_ended, submitted_at, eligible_at, started_at, ended_at,
        held_until, elapsed_s, suspended_s, suspensions,
        if($as_recorded, coalesce(recorded_cpus, cpus), coalesce(cpus, recorded_cpus)) AS cpus,
        if($as_recorded, coalesce(recorded_nodes, nodes), coalesce(nodes, recorded_nodes)) AS nodes,
        time_limit_minutes::BIGINT AS time_limit_minutes, cancelled_by_uid::BIGINT AS cancelled_by_uid,
        user_cpu_us, system_cpu_us, total_cpu_us, max_rss_bytes, energy_joules, other_fields,
        cluster AS "Cluster", job AS "JobID", job_id::VARCHAR AS "JobIDRaw", name AS "JobName",
        account AS "Account", state AS "State", exit_code AS "ExitCode", node_list AS "NodeList",
        db_index::VARCHAR AS "DBIndex", coalesce(repaired_tres, alloc_tres) AS "AllocTRES",
        alloc_gres AS "AllocGRES", tres_usage_in_tot AS "TRESUsageInTot",
        user_name AS "User", uid::VARCHAR AS "UID", group_name AS "Group", partition AS "Partition",
        qos AS "QOS", req_mem AS "ReqMem", req_tres AS "ReqTRES", req_gres AS "ReqGRES"
    FROM {runs}
    WHERE {families}
);

-- name: steps
SELECT "Cluster", family, run, step, step_order, end_is_inherited, {columns}
FROM (
    SELECT
        family, run, step, step_order, end_is_inherited, tres_usage, has_ended, started_at, ended_at,
        elapsed_s, suspended_s, cpus, nodes, cancelled_by_uid::BIGINT AS cancelled_by_uid,
        user_cpu_us, system_cpu_us, total_cpu_us, max_rss_bytes, energy_joules, other_fields,
        cluster AS "Cluster", job || '.' || step AS "JobID", job_id || '.' || step AS "JobIDRaw",
        name AS "JobName", if($as_recorded, coalesce(recorded_account, account), account) AS "Account",
        state AS "State", exit_code AS "ExitCode", node_list AS "NodeList", db_index::VARCHAR AS "DBIndex",
        if($as_recorded, alloc_tres, coalesce(repaired_tres, alloc_tres)) AS "AllocTRES",
        alloc_gres AS "AllocGRES", tres_usage_in_tot AS "TRESUsageInTot", tasks::VARCHAR AS "NTasks"
    FROM internal.steps
    WHERE {families}
);

-- name: few_families
family BETWEEN $least AND $greatest AND family IN ({list})

-- name: many_families
family BETWEEN $least AND $greatest AND family IN (FROM wanted)
