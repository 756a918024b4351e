-- Which families a site fact or a correction affects, and what that does to usage.

-- name: begin_usage_changes
CREATE OR REPLACE TEMP TABLE usage_changes (cluster VARCHAR, account VARCHAR, tres VARCHAR, before HUGEINT, after HUGEINT);

-- name: note_usage
INSERT INTO usage_changes
SELECT cluster, account, tres, if($is_after, 0, seconds), if($is_after, seconds, 0)
FROM (
    SELECT cluster, account, tres, sum(internal.tres_seconds(tres, count, started_at, held_until, elapsed_s)) AS seconds
    FROM internal.charges
    WHERE {runs}
    GROUP BY ALL
);

-- name: wanted_runs
cluster = $cluster AND family BETWEEN $least AND $greatest AND family IN (FROM wanted)

-- name: usage_changes
SELECT cluster, account, tres, (sum(after) - sum(before)) / 3600 AS change_hours
FROM usage_changes
GROUP BY cluster, account, tres
HAVING sum(after) <> sum(before)
ORDER BY ALL;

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

-- name: named
SELECT DISTINCT family FROM internal.runs
WHERE cluster = $cluster AND (account IN internal.items($accounts) OR user_name IN internal.items($users));
