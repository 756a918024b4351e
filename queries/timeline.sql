-- Some jobs' runs and steps over time. A run's own row has no step.
SELECT
    cluster, job, run::BIGINT + 1 AS run, step, name, user_name, account, state, to_timestamp(submitted_at) AS submitted_at,
    to_timestamp(started_at) AS started_at, to_timestamp(held_until) AS held_until, node_list, cpus, gpus
FROM (FROM internal.runs WHERE NOT is_spent UNION ALL BY NAME FROM internal.steps)
WHERE family IN ({families}) AND cluster || '/' || family IN internal.items($wanted)
ORDER BY cluster, family, run, step_order NULLS FIRST;
