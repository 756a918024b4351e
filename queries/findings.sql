-- What `sledger findings` shows. The statements that list findings all use the filter `selected`.

-- name: selected
SELECT *
FROM internal.worded_findings
WHERE ($kinds IS NULL OR kind IN internal.items($kinds))
    AND ($cluster IS NULL OR cluster = $cluster)
    AND ($cause IS NULL OR cause = $cause)
    AND ($from IS NULL OR last_at >= $from)
    AND ($to IS NULL OR occurred_at < $to OR (occurred_at IS NULL AND casts_doubt))
    AND ($with_acknowledged OR NOT is_acknowledged)

-- name: each
SELECT
    kind, cluster, job, step, node, to_timestamp(occurred_at) AS occurred_at,
    cause, message, effect, is_acknowledged
FROM ({selected})
ORDER BY cluster, occurred_at, job_id, job, step, kind, message;

-- name: groups
SELECT
    kind, cluster, cause, cause_key, count(*), count(*) FILTER (is_acknowledged),
    min(occurred_at), max(last_at), max(occurred_at),
    to_json(min_by(
        [concat_ws('.', job, step), message, effect], (occurred_at, job_id, step, message), $examples
    ))::VARCHAR
FROM ({selected})
GROUP BY kind, cluster, cause, cause_key
ORDER BY cluster, kind, count(*) DESC, cause;

-- name: causes
SELECT
    kind, cluster, cause, count(*) AS findings, to_timestamp(min(occurred_at)) AS first_at, to_timestamp(max(last_at)) AS last_at,
    arg_min({'job': job, 'message': message}, (occurred_at, job_id, step, message)).job AS example_job,
    arg_min({'job': job, 'message': message}, (occurred_at, job_id, step, message)).message AS example
FROM ({selected})
GROUP BY kind, cluster, cause
ORDER BY findings DESC, cluster, kind, cause;

-- name: unchecked
-- For each check that needs certain columns, counts the started runs that lack them.
SELECT
    count(*) FILTER (is_undated),
    count(*) FILTER (billing IS NULL OR partition IS NULL),
    count(*) FILTER (gpus IS NULL OR (gpus > 0 AND node_list IS NULL)),
    count(*) FILTER (NOT has_ended AND coalesce(time_limit_minutes, 0) = 0),
    count(*) FILTER (alloc_tres IS NULL),
    count(*) FILTER (NOT is_undated AND NOT states_elapsed)
FROM internal.runs
WHERE has_run AND ($cluster IS NULL OR cluster = $cluster)
    AND coalesce(held_until >= $from, true) AND coalesce(started_at < $to, true);
