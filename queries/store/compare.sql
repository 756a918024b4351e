-- What a replay changed. The store that it replaces is attached as `old`.

-- name: records
WITH digests AS (
    SELECT cluster, family, hash(r)::HUGEINT AS new, NULL::HUGEINT AS old FROM internal.runs AS r
    UNION ALL SELECT cluster, family, NULL, hash(r) FROM old.internal.runs AS r
    UNION ALL SELECT cluster, family, hash(s), NULL FROM internal.steps AS s
    UNION ALL SELECT cluster, family, NULL, hash(s) FROM old.internal.steps AS s
), compared AS (
    SELECT sum(new) AS new, sum(old) AS old FROM digests GROUP BY cluster, family
)
SELECT count(*) FILTER (old IS NULL), count(*) FILTER (new IS NULL), count(*) FILTER (new <> old) FROM compared;

-- name: findings
WITH
    new_findings AS (SELECT kind, cluster, job, step, node, message FROM findings),
    old_findings AS (SELECT kind, cluster, job, step, node, message FROM old.main.findings),
    changes AS (
        SELECT kind, 1 AS raised, 0 AS cleared FROM (FROM new_findings EXCEPT ALL FROM old_findings)
        UNION ALL
        SELECT kind, 0, 1 FROM (FROM old_findings EXCEPT ALL FROM new_findings)
    )
SELECT kind, sum(raised)::BIGINT AS raised, sum(cleared)::BIGINT AS cleared FROM changes GROUP BY kind ORDER BY kind;

-- name: usage
WITH charges AS (
    SELECT *, true AS is_new FROM internal.charges UNION ALL SELECT *, false FROM old.internal.charges
), totals AS (
    SELECT
        cluster, account, tres,
        sum(if(is_new, 0, internal.tres_seconds(tres, count, started_at, held_until, elapsed_s))) AS before,
        sum(if(is_new, internal.tres_seconds(tres, count, started_at, held_until, elapsed_s), 0)) AS after
    FROM charges
    GROUP BY ALL
)
SELECT cluster, account, tres, before / 3600 AS before_hours, after / 3600 AS after_hours, (after - before) / 3600 AS change_hours
FROM totals
WHERE before <> after
ORDER BY ALL;
