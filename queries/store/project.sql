-- Replacing the rows of changed families, and updating what depends on several families.

-- name: begin
BEGIN;
CREATE OR REPLACE TEMP TABLE changed_nodes (cluster VARCHAR, node VARCHAR, tres VARCHAR, held_from BIGINT, held_until BIGINT);
-- A NULL end is the present.
CREATE OR REPLACE TEMP TABLE changed_periods (cluster VARCHAR, waited_from BIGINT, started_at BIGINT, ended_at BIGINT);
CREATE OR REPLACE TEMP TABLE changed_keys (cluster VARCHAR, key UBIGINT);
CREATE OR REPLACE TEMP TABLE usage_changes (cluster VARCHAR, account VARCHAR, tres VARCHAR, before HUGEINT, after HUGEINT);

-- name: delete_families
DELETE FROM internal.{table}
WHERE cluster = $cluster AND family BETWEEN $least AND $greatest
    AND family IN (FROM wanted);

-- name: note_families
INSERT INTO changed_keys SELECT $cluster, key FROM wanted;

-- name: note_nodes
INSERT INTO changed_nodes
SELECT cluster, node, tres, min(held_from), max(held_until)
FROM internal.holdings
WHERE cluster = $cluster AND family BETWEEN $least AND $greatest
    AND family IN (FROM wanted)
GROUP BY ALL;

-- name: note_usage
INSERT INTO usage_changes
SELECT cluster, account, tres, if($is_after, 0, seconds), if($is_after, seconds, 0)
FROM (
    SELECT cluster, account, tres, sum(internal.tres_seconds(tres, count, started_at, held_until, elapsed_s)) AS seconds
    FROM internal.charges
    WHERE cluster = $cluster AND family BETWEEN $least AND $greatest
        AND family IN (FROM wanted)
    GROUP BY ALL
);

-- name: usage_changes
SELECT cluster, account, tres, (sum(after) - sum(before)) / 3600 AS change_hours
FROM usage_changes
GROUP BY cluster, account, tres
HAVING sum(after) <> sum(before)
ORDER BY ALL;

-- name: changed_usage
SELECT cluster, started_at, ended_at FROM changed_periods WHERE started_at IS NOT NULL;

-- name: node_lists
SELECT node_list FROM internal.runs WHERE node_list IS NOT NULL AND ($cluster IS NULL OR cluster = $cluster)
UNION
SELECT node_list FROM internal.steps WHERE node_list IS NOT NULL AND $with_steps AND ($cluster IS NULL OR cluster = $cluster);

-- name: reached
SELECT DISTINCT family
FROM (
    SELECT cluster, family, started_at, mentions_gres, node_list, partition FROM internal.runs
    UNION ALL
    SELECT cluster, family, started_at, mentions_gres, node_list, NULL FROM internal.steps
)
WHERE cluster = $cluster
    AND (started_at IS NULL OR started_at >= $since)
    AND (mentions_gres OR NOT $with_gres)
    AND ($partition IS NULL OR partition = $partition)
    AND ($node_lists IS NULL OR node_list IN (SELECT unnest(internal.items($node_lists))));

-- name: named_by_id
SELECT DISTINCT family FROM internal.runs
WHERE cluster = $cluster AND origin = 'controller' AND other_fields[$field] IN (SELECT unnest(internal.items($ids)));

-- name: first_pending_array
SELECT min(array_job_id) FROM internal.runs
WHERE array_tasks IS NOT NULL AND array_task_id IS NULL AND NOT has_ended AND NOT has_run;

-- name: pending_ranges
-- Each record of pending array tasks, with the tasks that now have records of their own. Tasks that
-- were submitted earlier belong to an older array with the same id, and do not count.
SELECT ranges.cluster, ranges.family, ranges.run, ranges.array_job_id, ranges.array_tasks,
    if(ranges.is_spent, NULL, ranges.job), string_agg(DISTINCT tasks.array_task_id::VARCHAR, ',')
FROM internal.runs AS ranges
LEFT JOIN internal.runs AS tasks
    ON (tasks.cluster, tasks.array_job_id) = (ranges.cluster, ranges.array_job_id)
    AND tasks.array_job_id >= $first AND tasks.array_task_id IS NOT NULL
    AND coalesce(coalesce(tasks.submitted_at, tasks.started_at) >= ranges.submitted_at, true)
WHERE ranges.array_tasks IS NOT NULL AND ranges.array_task_id IS NULL AND NOT ranges.has_ended AND NOT ranges.has_run
GROUP BY ALL;

-- name: shrink_range
UPDATE internal.runs SET job = coalesce($job, format('{}_[{}]', array_job_id, array_tasks)), is_spent = $job IS NULL
WHERE cluster = $cluster AND family = $family AND run = $run;

-- name: widen_changed_nodes
-- For each changed node and TRES, the window of time to check again. It is widened to include any
-- known overallocation that it overlaps, and those are then deleted.
CREATE OR REPLACE TEMP TABLE node_windows AS
WITH changed AS (
    SELECT cluster, node, tres, min(held_from) AS held_from, max(held_until) AS held_until FROM changed_nodes GROUP BY ALL
)
SELECT
    changed.cluster, changed.node, changed.tres,
    least(changed.held_from, min(known.held_from)) AS held_from,
    greatest(changed.held_until, max(known.held_until)) AS held_until
FROM changed
LEFT JOIN internal.overallocations AS known
    ON (known.cluster, known.node, known.tres) = (changed.cluster, changed.node, changed.tres)
    AND known.held_from <= changed.held_until AND known.held_until >= changed.held_from
GROUP BY changed.cluster, changed.node, changed.tres, changed.held_from, changed.held_until;

DELETE FROM internal.overallocations AS known USING node_windows AS w
WHERE (known.cluster, known.node, known.tres) = (w.cluster, w.node, w.tres)
    AND known.held_from >= w.held_from AND known.held_until <= w.held_until;

-- name: holdings_in_windows
SELECT
    w.cluster, w.node, w.tres, job,
    greatest(held.held_from, w.held_from), least(held.held_until, w.held_until), count, capacity
FROM internal.holdings AS held JOIN node_windows AS w USING (cluster, node, tres)
WHERE held.held_from < w.held_until AND held.held_until > w.held_from
ORDER BY w.cluster, w.node, w.tres;
