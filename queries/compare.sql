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
-- The old store may be of another version, so this reads only a public view, which every version
-- has.
WITH totals AS (
    SELECT cluster, account, tres, sum(if(is_new, 0, tres_seconds)) AS before, sum(if(is_new, tres_seconds, 0)) AS after
    FROM (SELECT *, true AS is_new FROM usage_monthly UNION ALL BY NAME SELECT *, false AS is_new FROM old.main.usage_monthly)
    GROUP BY ALL
)
SELECT cluster, account, tres, before / 3600 AS before_hours, after / 3600 AS after_hours, (after - before) / 3600 AS change_hours
FROM totals
WHERE before <> after
ORDER BY ALL;

-- name: billing_lost
SELECT format('{} is no longer closed for {}', month, cluster)
FROM old.internal.closings ANTI JOIN internal.closings AS kept USING (cluster, month)
UNION
SELECT format('the price of {} from {} is gone', tres, valid_from) FROM old.internal.rates ANTI JOIN internal.rates AS kept USING (rate)
ORDER BY ALL;

-- name: tables
-- What an audit compares. `records` has already compared runs and steps. Which rows are open, and
-- which months are known to be settled, depends on the order of arrival. So do the ids in the three
-- tables that only map them to names or dates.
SELECT table_name FROM duckdb_tables()
WHERE database_name = current_database() AND schema_name = 'internal'
    AND NOT regexp_matches(table_name, '^(final|open)_') AND table_name NOT IN ('settled_months', 'payers', 'tres_names', 'dates')
UNION ALL
SELECT unnest(['findings', 'holdings'])
ORDER BY table_name;

-- name: differ
SELECT (SELECT sum(hash(rows)) FROM ({new}) AS rows) IS DISTINCT FROM (SELECT sum(hash(rows)) FROM ({old}) AS rows);

-- name: differ_beyond_rounding
-- The last digits of a floating sum depend on the order of its terms.
SELECT count(*) > 0 FROM (
    SELECT * EXCLUDE (usage), sum(usage) AS difference, max(usage) AS size
    FROM ({new} UNION ALL SELECT * REPLACE (-usage AS usage) FROM ({old}))
    GROUP BY ALL
)
WHERE abs(difference) > 1e-9 * size;

-- name: rows
FROM {store}.{table}

-- name: sums
SELECT * EXCLUDE (payer, tres_id)
FROM {store}.{table}
LEFT JOIN {store}.payers USING (cluster, payer) LEFT JOIN {store}.tres_names USING (cluster, tres_id)
LEFT JOIN {store}.dates USING (cluster, period)

-- name: by_tres
SELECT * EXCLUDE (tres_id) FROM {store}.{table} LEFT JOIN {store}.tres_names USING (cluster, tres_id)

-- name: by_payer
SELECT * EXCLUDE (payer) FROM {store}.{table} LEFT JOIN {store}.payers USING (cluster, payer)
