-- What `sledger search` finds. Names that begin with the text come first.

-- name: pending_tasks
SELECT cluster, job, array_tasks FROM internal.runs WHERE array_job_id = $number AND array_tasks IS NOT NULL AND NOT is_spent;

-- name: matches
WITH jobs AS (
    SELECT
        'job' AS kind, cluster, if(whole = $number AND $job = $number::VARCHAR, whole::VARCHAR, job) AS name,
        arg_max(runs.name, run) AS title, arg_max(user_name, run) AS user_name, arg_max(account, run) AS account,
        count(*) AS runs, to_timestamp(min(submitted_at)) AS submitted_at
    FROM (SELECT *, coalesce(array_job_id, het_job_id) AS whole FROM internal.runs) AS runs
    WHERE $is_job AND NOT is_spent AND (
        job = $job OR ($job = $number::VARCHAR AND $number IN (job_id, array_job_id, het_job_id)) OR db_index = $sluid
        OR (array_job_id = $number AND cluster || '/' || job IN internal.items($pending))
    )
    GROUP BY 1, 2, 3
), known AS (
    -- Every user may read `payers`, so it counts only where they see its usage.
    SELECT cluster, account, user_name FROM internal.payers SEMI JOIN internal.months USING (cluster, payer)
    UNION
    SELECT cluster, account, user_name FROM internal.associations WHERE valid_until IS NULL
), named AS (
    SELECT DISTINCT cluster, unnest(['user', 'account']) AS kind, unnest([user_name, account]) AS name FROM known
), titles AS (
    SELECT cluster, owner AS kind, name, value AS title FROM internal.attributes
    WHERE key = 'name' AND set_on = name AND valid_until IS NULL
)
SELECT * EXCLUDE (rank) FROM (
    SELECT *, 0 AS rank FROM jobs
    UNION ALL BY NAME
    SELECT kind, cluster, name, title, CASE WHEN lower(name) = $text THEN 1 WHEN starts_with(lower(name), $text) THEN 2 ELSE 3 END AS rank
    FROM named LEFT JOIN titles USING (cluster, kind, name)
    WHERE name IS NOT NULL AND (contains(lower(name), $text) OR contains(lower(title), $text))
)
ORDER BY rank, kind, name, cluster
LIMIT $most;
