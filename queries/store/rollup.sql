-- Keeping the rollups current. Only the days in `changed_periods` are summed again.

-- name: note_runs
INSERT INTO changed_periods
SELECT
    cluster, min(nullif(eligible_at, 0)), min(started_at),
    if(bool_and(has_run OR has_ended), max(coalesce(held_until, ended_at, 0)), NULL)
FROM internal.runs
WHERE cluster = $cluster AND family BETWEEN $least AND $greatest AND family IN (FROM wanted)
GROUP BY cluster, coalesce(started_at, eligible_at) // 86400;

-- name: note_everything
INSERT INTO changed_periods
SELECT cluster, min(nullif(eligible_at, 0)), min(started_at), NULL FROM internal.runs WHERE cluster = $cluster GROUP BY cluster
UNION ALL SELECT cluster, NULL, started_at, ended_at FROM internal.node_events WHERE cluster = $cluster
UNION ALL SELECT cluster, NULL, started_at, ended_at FROM internal.reservations WHERE cluster = $cluster;

-- name: changed
-- The periods to sum again. Time in the queue counts only from when the cluster's capacity is
-- known.
WITH known AS (SELECT coalesce(min(started_at), $until) AS since FROM internal.node_events WHERE cluster = $cluster)
SELECT least(started_at, if(waited_from IS NULL, NULL, greatest(waited_from, since)), $until), least(ended_at, $until)
FROM changed_periods, known
WHERE cluster = $cluster;

-- name: payers
SELECT kind, account, user_name, partition, qos, wckey, reservation
FROM internal.payers WHERE cluster = $cluster ORDER BY payer;

-- name: tres_names
SELECT tres FROM internal.tres_names WHERE cluster = $cluster ORDER BY tres_id;

-- name: delete
DELETE FROM internal.{table} WHERE cluster = $cluster AND period >= $from AND period < $to;

-- name: sum_month
INSERT INTO internal.months
SELECT cluster, $from, payer, tres_id, sum(seconds)
FROM internal.days WHERE cluster = $cluster AND period >= $from AND period < $to
GROUP BY cluster, payer, tres_id
ORDER BY payer, tres_id;

-- name: name_month
INSERT INTO internal.dates (SELECT $cluster, $from, $date EXCEPT FROM internal.dates);
