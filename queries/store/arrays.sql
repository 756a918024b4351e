-- Shrinking the records of pending array tasks, as tasks get records of their own.

-- name: ranges
SELECT family, run, array_job_id, array_tasks, submitted_at, if(is_spent, NULL, job)
FROM internal.open_runs
WHERE cluster = $cluster AND array_tasks IS NOT NULL AND array_task_id IS NULL AND NOT has_ended AND NOT has_run;

-- name: tasks
SELECT array_job_id, array_task_id, coalesce(submitted_at, started_at) AS submitted_at
FROM internal.runs
WHERE cluster = $cluster AND array_job_id >= $first AND array_job_id IN ({arrays}) AND array_task_id IS NOT NULL;

-- name: stage
CREATE OR REPLACE TEMP TABLE shrunk (family UBIGINT, run UINTEGER, job VARCHAR);

-- name: shrink
UPDATE internal.open_runs AS runs
SET job = coalesce(shrunk.job, format('{}_[{}]', array_job_id, array_tasks)), is_spent = shrunk.job IS NULL
FROM shrunk
WHERE cluster = $cluster AND (runs.family, runs.run) = (shrunk.family, shrunk.run);
