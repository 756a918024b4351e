-- Keeping the rollups current.

-- name: first_run
SELECT min(started_at) FROM internal.runs WHERE cluster = $cluster;

-- name: first_facts
-- The first node event, from which time in the queue counts, and the first reservation.
SELECT
    (SELECT min(started_at) FROM internal.node_events WHERE cluster = $cluster),
    (SELECT min(started_at) FROM internal.reservations WHERE cluster = $cluster);

-- name: payers
SELECT kind, account, user_name, partition, qos, wckey, reservation
FROM internal.payers WHERE cluster = $cluster ORDER BY payer;

-- name: tres_names
SELECT tres FROM internal.tres_names WHERE cluster = $cluster ORDER BY tres_id;

-- name: dates
SELECT period FROM internal.dates WHERE cluster = $cluster;

-- name: delete
DELETE FROM internal.{table} WHERE cluster = $cluster AND period >= $from AND period < $to;

-- name: sum_up
INSERT INTO internal.{table}
SELECT cluster, $from, payer, tres_id, sum(seconds)
FROM internal.{parts} WHERE cluster = $cluster AND period >= $from AND period < $to
GROUP BY cluster, payer, tres_id
ORDER BY payer, tres_id;

-- name: count_month
INSERT INTO internal.run_months
SELECT
    cluster, $from, payer, sum(begun), sum(if(period = $from, carried_over, 0)),
    bool_or(has_cpus), bool_or(has_nodes), bool_or(has_gpus), bool_or(has_billing)
FROM internal.run_days WHERE cluster = $cluster AND period >= $from AND period < $to
GROUP BY cluster, payer
ORDER BY payer;

-- name: claims
SELECT period, kind, position, tres_id, seconds FROM internal.claims WHERE cluster = $cluster AND period >= $from AND period < $to;

-- name: stage
CREATE OR REPLACE TEMP TABLE adjustments (
    hours BIGINT, days BIGINT, months BIGINT, payer UINTEGER, tres_id UINTEGER, seconds DECIMAL(38, 0)
);

-- name: adjust
-- Each table's periods are in the column of `adjustments` that has its name.
MERGE INTO internal.{table} AS sums
USING (SELECT {table} AS period, payer, tres_id, sum(seconds) AS seconds FROM adjustments GROUP BY ALL HAVING sum(seconds) <> 0) AS more
ON sums.cluster = $cluster AND sums.period >= $from AND (sums.period, sums.payer, sums.tres_id) = (more.period, more.payer, more.tres_id)
WHEN MATCHED AND sums.seconds + more.seconds = 0 THEN DELETE
WHEN MATCHED THEN UPDATE SET seconds = sums.seconds + more.seconds
WHEN NOT MATCHED THEN INSERT VALUES ($cluster, more.period, more.payer, more.tres_id, more.seconds);

-- name: delete_hours
DELETE FROM internal.{table} WHERE cluster = $cluster AND period >= $from AND period IN ({hours});
