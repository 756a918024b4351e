-- The runs that `correct` and `explain` select. A plain job id also selects all parts of an array
-- or a heterogeneous job. With a period, a run is selected if it was running at some time in it.
SELECT
    cluster, family, job, job_id, array_job_id, array_task_id, array_tasks, het_job_id, het_job_offset,
    submitted_at, started_at, ended_at, has_run, has_ended, is_charged, is_refunded, NOT recorded_has_ended AS is_unended,
    state, user_name, account
FROM internal.runs
WHERE NOT is_spent
    AND ($cluster IS NULL OR cluster = $cluster)
    AND ($job IS NULL OR job = $job OR $number IN (job_id, array_job_id, het_job_id))
    AND ($accounts IS NULL OR account IN internal.items($accounts))
    AND ($users IS NULL OR user_name IN internal.items($users))
    AND ($partitions IS NULL OR partition IN internal.items($partitions))
    AND ($qos IS NULL OR lower(qos) IN internal.items($qos))
    AND ($states IS NULL OR state IN internal.items($states))
    AND ($node_lists IS NULL OR node_list IN (SELECT unnest(internal.items($node_lists))))
    AND ($from IS NULL OR held_until > $from OR started_at >= $from)
    AND ($to IS NULL OR started_at < $to)
ORDER BY cluster, coalesce(submitted_at, started_at), family, run
LIMIT $most;
