-- Listing runs, a page at a time. Their figures come from a report's own query, or from `any`.

-- name: any
-- A run that is not charged has no hours.
SELECT
    {by}
    min(waited_s) AS waited_s,
    sum(if(is_charged, cpu_s, 0)) / 3600 AS cpu_hours,
    sum(if(is_charged, node_s, 0)) / 3600 AS node_hours,
    sum(if(is_charged, gpu_s, 0)) / 3600 AS gpu_hours,
    sum(if(is_charged, billing_s, 0)) / 3600 AS billing_hours,
    min(cpu_efficiency) AS cpu_efficiency,
    min(memory_efficiency) AS memory_efficiency,
    min(gpu_efficiency) AS gpu_efficiency,
    cost_of(sum(cost_parts)) AS cost, -- priced
FROM {runs}
GROUP BY ALL

-- name: with_the_uncounted
-- Adds the runs that only waited in the period, and those that no figure counts.
(
    FROM {during}
    UNION ALL BY NAME
    SELECT
        cluster, family AS job_key, run::BIGINT + 1 AS run, job, account, user_name, user_name AS "user", partition, qos,
        internal.wckey_name(wckey) AS wckey, false AS is_charged, 0 AS jobs, 0 AS jobs_carried_over,
        internal.utc(greatest(submitted_at, {from})) AS period_from
    FROM internal.runs
    WHERE NOT is_spent AND NOT coalesce(started_at < {to} AND (is_charged OR is_refunded) AND NOT is_undated, false)
      AND coalesce(submitted_at, started_at, 0) < {to} AND (NOT has_ended OR coalesce(last_at, 0) >= {from})
)

-- name: of_jobs
(FROM {runs} WHERE job_key IN ({families}))

-- name: is_named
list_contains({names}::VARCHAR[], cluster || '/' || job)

-- name: details
SELECT
    cluster, job, run::BIGINT + 1 AS run, name, user_name, account, partition, qos, state,
    to_timestamp(submitted_at) AS submitted_at, to_timestamp(started_at) AS started_at, to_timestamp(ended_at) AS ended_at,
    cpus, gpus, is_refunded, family AS job_key
FROM internal.runs

-- name: page
-- The page is chosen from as few columns as it takes, and only its rows get the others.
WITH figures AS (
    {figures}
), details AS NOT MATERIALIZED (
    {details}
), page AS (
    SELECT cluster, job_key, run, {figure_names} sort_number, sort_text, tie
    FROM (
        SELECT
            *, {number} AS sort_number, {text} AS sort_text,
            concat_ws(' ', cluster, lpad(job_key::VARCHAR, 20, '0'), lpad(run::VARCHAR, 10, '0') {own_keys}) AS tie
        FROM (SELECT cluster, job_key, run, {figure_names} FROM figures) JOIN details USING (cluster, job_key, run)
    )
    WHERE {conditions}
    ORDER BY sort_number {direction}, sort_text {direction}, tie {direction}
    LIMIT {limit}
)
SELECT details.* EXCLUDE (job_key), {figure_names} json_array(sort_number, sort_text, tie)::VARCHAR AS place
FROM page JOIN details USING (cluster, job_key, run)
ORDER BY sort_number {direction}, sort_text {direction}, tie {direction}
