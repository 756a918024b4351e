-- `sledger sacct`: first the runs are selected and numbered, and then they are read with their
-- steps a page at a time, so that memory does not grow with the answer.
--
-- A dump may lack any column. What is not known of a run's times does not keep it out of a window.

-- name: select
CREATE OR REPLACE TEMP TABLE selected AS
WITH runs AS (
    SELECT
        * REPLACE (
            if($as_recorded, coalesce(recorded_account, account), account) AS account,
            if($as_recorded, recorded_state, state) AS state,
            if($as_recorded, recorded_ended_at, ended_at) AS ended_at,
            if($as_recorded OR NOT has_run, recorded_started_at, started_at) AS started_at,
            coalesce(eligible_at, submitted_at, started_at, 1) AS eligible_at
        ),
        true AS is_listed
    FROM internal.runs
    WHERE NOT is_spent
    UNION ALL BY NAME
    -- Steps whose job is not in the ledger are selected as if they were that job.
    SELECT
        cluster, family, min(job) AS job, min(job_id) AS job_id, min(account) AS account,
        min(started_at) AS started_at, max(ended_at) AS ended_at, coalesce(min(started_at), 1) AS eligible_at,
        false AS is_listed
    FROM internal.steps
    WHERE run IS NULL AND $with_steps
    GROUP BY cluster, family
), matching AS (
    SELECT
        cluster, family, run, job, job_id, array_job_id, array_task_id, het_job_id, node_list, state, is_listed,
        coalesce(submitted_at, started_at) AS submitted_at
    FROM runs
    WHERE cluster IN internal.items($clusters)
        AND ($has_jobs = false
            OR job_id IN (SELECT unnest(internal.items($job_numbers))::UINTEGER)
            OR array_job_id IN (SELECT unnest(internal.items($job_numbers))::UINTEGER)
            OR het_job_id IN (SELECT unnest(internal.items($het_numbers))::UINTEGER)
            OR ($job_labels IS NOT NULL AND job IN (SELECT unnest(internal.items($job_labels)))))
        AND CASE
            WHEN $states IS NULL AND $has_jobs THEN
                coalesce(submitted_at < $to, true) AND coalesce(ended_at >= $from, true)
            WHEN $states IS NULL THEN
                eligible_at > 0 AND eligible_at < $to AND coalesce(ended_at >= $from, true)
            ELSE
                -- These three describe history: the run was in that state at some time in the window.
                ('PENDING' IN internal.items($states) AND eligible_at > 0 AND eligible_at < $to
                    AND coalesce(coalesce(started_at, ended_at) > $from, state = 'PENDING'))
                OR ('RUNNING' IN internal.items($states) AND started_at < $to
                    AND coalesce(ended_at > $from, state = 'RUNNING'))
                OR ('SUSPENDED' IN internal.items($states) AND (suspended_s > 0 OR state = 'SUSPENDED') AND if(
                    cardinality(suspensions) > 0,
                    len([s FOR s IN map_entries(suspensions) IF s.key <= $to AND s.value >= $from]) > 0,
                    started_at <= $to AND coalesce(ended_at >= $from, true)))
                OR (state IN internal.items($states) AND has_ended AND coalesce(ended_at BETWEEN $from AND $to, true))
        END
        AND ($duplicates OR state IS DISTINCT FROM 'REVOKED')
        AND ($users IS NULL OR user_name IN internal.items($users) OR uid::VARCHAR IN internal.items($users))
        AND ($groups IS NULL OR group_name IN internal.items($groups) OR other_fields['GID'] IN internal.items($groups))
        AND ($accounts IS NULL OR lower(account) IN internal.items(lower($accounts)))
        AND ($partitions IS NULL OR lower(partition) IN internal.items(lower($partitions)))
        AND ($qos IS NULL OR lower(qos) IN internal.items(lower($qos)) OR other_fields['QOSRAW'] IN internal.items($qos))
        AND ($names IS NULL OR lower(name) IN internal.items(lower($names)))
        AND ($associations IS NULL OR other_fields['AssocID'] IN internal.items($associations))
        AND ($wckeys IS NULL OR lower(other_fields['WCKey']) IN internal.items(lower($wckeys)))
        AND ($reasons IS NULL OR lower(other_fields['Reason']) IN internal.items(lower($reasons)))
        AND ($flags IS NULL OR list_has_any(string_split(lower(other_fields['Flags']), ','), internal.items(lower($flags))))
        AND ($constraints IS NULL OR list_bool_and(
            [contains(lower(coalesce(other_fields['Constraints'], '')), wanted) FOR wanted IN internal.items(lower($constraints))]))
        AND ($least_cpus IS NULL OR if(has_run, cpus, 0) BETWEEN $least_cpus AND $most_cpus)
        AND ($least_nodes IS NULL OR if(has_run, nodes, 0) BETWEEN $least_nodes AND $most_nodes)
        AND ($least_minutes IS NULL OR time_limit_minutes BETWEEN $least_minutes AND $most_minutes)
    -- Without --duplicates, an id means its latest run among these, and those that a resize ended.
    QUALIFY $duplicates OR state = 'RESIZING' OR NOT is_listed
        OR row_number() OVER (PARTITION BY cluster, family, job_id ORDER BY run DESC NULLS LAST) = 1
)
SELECT
    cluster, family, run, is_listed, [job, job_id::VARCHAR, array_job_id::VARCHAR, het_job_id::VARCHAR] AS ids,
    row_number() OVER (
        ORDER BY submitted_at NULLS FIRST, array_job_id NULLS FIRST, array_task_id NULLS LAST, job_id, cluster, family, run
    ) AS position
FROM matching
WHERE $node_lists IS NULL OR node_list IN (SELECT unnest(internal.items($node_lists)));

-- name: pages
SELECT min(position), max(position), min(family), max(family)
FROM selected
GROUP BY (position - 1) // $runs_per_page
ORDER BY 1;

-- name: het_leaders
SELECT DISTINCT het_job_id FROM internal.runs
WHERE het_job_id IS NOT NULL AND job_id IN (SELECT unnest(internal.items($job_numbers))::UINTEGER);

-- name: releases
SELECT cluster, release FROM internal.clusters WHERE release IS NOT NULL;

-- name: page
-- Columns in quotes are sacct's fields as text. `{texts}` picks those that were asked for.
WITH page AS (
    SELECT *, $steps IS NULL OR NOT $with_steps OR list_has_any(ids, internal.items($whole_jobs)) AS is_whole
    FROM selected
    WHERE position BETWEEN $first AND $last
), steps AS (
    SELECT
        steps.*, position,
        coalesce(started_at <= $to, true) AND (end_is_inherited OR coalesce(ended_at >= $from, true))
            AND ($node_lists IS NULL OR coalesce(node_list IN (SELECT unnest(internal.items($node_lists))), false))
            AND (is_whole OR list_has_any([id || '.' || step FOR id IN ids], internal.items($steps))) AS is_shown
    FROM internal.steps
    JOIN page ON (steps.cluster, steps.family) = (page.cluster, page.family) AND steps.run IS NOT DISTINCT FROM page.run
    WHERE $with_steps AND steps.family BETWEEN $least AND $greatest
), partial_sums AS (
    -- A job's CPU time is that of the ended steps which are listed with it.
    SELECT
        position,
        coalesce(sum(user_cpu_ms) FILTER (is_shown AND has_ended), 0)::BIGINT AS user_ms,
        coalesce(sum(system_cpu_ms) FILTER (is_shown AND has_ended), 0)::BIGINT AS system_ms,
        coalesce(sum(total_cpu_ms) FILTER (is_shown AND has_ended), 0)::BIGINT AS total_ms
    FROM steps
    WHERE $with_cpu_time
    GROUP BY position
    HAVING NOT bool_and(is_shown)
), listed AS (
    SELECT
        page.position, NULL::BIGINT AS step_order, false AS is_step, has_run,
        if($as_recorded, recorded_has_ended, has_ended) AS has_ended,
        submitted_at, eligible_at,
        if($as_recorded OR NOT has_run, recorded_started_at, started_at) AS started_at,
        if($as_recorded, recorded_ended_at, ended_at) AS ended_at,
        if($as_recorded, recorded_elapsed_s, elapsed_s) AS elapsed_s,
        suspended_s,
        if($truncate, least(held_until, greatest(started_at, $to)) - greatest(started_at, least(held_until, $from))
            - internal.ran_s(started_at, held_until, elapsed_s, suspended_s, suspensions, least(held_until, greatest(started_at, $to)))
            + internal.ran_s(started_at, held_until, elapsed_s, suspended_s, suspensions, greatest(started_at, least(held_until, $from))),
            NULL)::BIGINT AS suspended_in_window_s,
        if($as_recorded, coalesce(recorded_cpus, cpus), coalesce(cpus, recorded_cpus)) AS cpus,
        if($as_recorded, coalesce(recorded_nodes, nodes), coalesce(nodes, recorded_nodes)) AS nodes,
        time_limit_minutes::BIGINT AS time_limit_minutes, cancelled_by_uid::BIGINT AS cancelled_by_uid,
        if($with_steps, coalesce(user_ms, user_cpu_ms), 0) AS user_cpu_ms,
        if($with_steps, coalesce(system_ms, system_cpu_ms), 0) AS system_cpu_ms,
        if($with_steps, coalesce(total_ms, total_cpu_ms), 0) AS total_cpu_ms,
        max_rss_bytes, energy_joules, other_fields,
        runs.cluster AS "Cluster", job AS "JobID", job_id::VARCHAR AS "JobIDRaw", name AS "JobName",
        if($as_recorded, coalesce(recorded_account, account), account) AS "Account",
        if($as_recorded, recorded_state, state) AS "State",
        exit_code AS "ExitCode", node_list AS "NodeList", db_index::VARCHAR AS "DBIndex",
        if($as_recorded, alloc_tres, coalesce(repaired_tres, alloc_tres)) AS "AllocTRES", alloc_gres AS "AllocGRES",
        tres_usage_in_tot AS "TRESUsageInTot", NULL::VARCHAR AS "NTasks",
        user_name AS "User", uid::VARCHAR AS "UID", group_name AS "Group", partition AS "Partition", qos AS "QOS",
        req_mem AS "ReqMem", req_tres AS "ReqTRES", req_gres AS "ReqGRES"
    FROM internal.runs
    JOIN page ON (runs.cluster, runs.family, runs.run) = (page.cluster, page.family, page.run)
    LEFT JOIN partial_sums USING (position)
    WHERE is_whole AND runs.family BETWEEN $least AND $greatest
    UNION ALL
    SELECT
        position, step_order, true, true, has_ended,
        started_at, started_at, started_at, ended_at, elapsed_s, suspended_s, NULL, cpus, nodes,
        NULL, cancelled_by_uid, user_cpu_ms, system_cpu_ms, total_cpu_ms, max_rss_bytes, energy_joules, other_fields,
        cluster, job || '.' || step, job_id || '.' || step, name,
        if($as_recorded, coalesce(recorded_account, account), account),
        state, exit_code, node_list, db_index::VARCHAR,
        if($as_recorded, alloc_tres, coalesce(repaired_tres, alloc_tres)), alloc_gres,
        tres_usage_in_tot, tasks::VARCHAR, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
    FROM steps
    WHERE is_shown
)
SELECT
    {texts}
    is_step, has_run, has_ended, submitted_at, eligible_at, started_at, ended_at, elapsed_s, suspended_s,
    suspended_in_window_s, cpus, nodes, time_limit_minutes, cancelled_by_uid,
    user_cpu_ms, system_cpu_ms, total_cpu_ms, max_rss_bytes, energy_joules
FROM listed
ORDER BY position, step_order NULLS FIRST, started_at;
