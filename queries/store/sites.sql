-- Replacing what the store shows of site facts and corrections.

-- name: clear
DELETE FROM internal.{table};

-- name: clear_findings
DELETE FROM internal.open_findings WHERE family = 0;

-- name: timed_availability
-- The next two statements give the facts that the rollups depend on, each with the period in which
-- it applies.
SELECT cluster, (node, kind, tres)::VARCHAR AS fact, started_at, ended_at FROM internal.node_events
UNION ALL
SELECT cluster, (name, id, tres, node_list, flags)::VARCHAR, started_at, ended_at FROM internal.reservations
UNION ALL
SELECT cluster, (reservation, position, account, user_name, partition, qos)::VARCHAR, started_at, ended_at
FROM internal.holders

-- name: timed_policy
-- A setting's first known value also applies before it was seen. Time before the first run is
-- ignored.
SELECT
    cluster, fact, if(lag(valid_from) OVER history IS NULL, since, greatest(valid_from, since)) AS started_at,
    if(lead(valid_from) OVER history IS NULL, NULL, greatest(lead(valid_from) OVER history, since)) AS ended_at
FROM (
    SELECT cluster, key, (key, value)::VARCHAR AS fact, valid_from, since
    FROM internal.settings JOIN (SELECT cluster, min(started_at) AS since FROM internal.runs GROUP BY ALL) USING (cluster)
    WHERE key = 'PriorityDecayHalfLife'
    UNION ALL
    SELECT cluster, name, (name, usage_factor)::VARCHAR, valid_from, since
    FROM internal.qos
    JOIN (SELECT cluster, qos AS name, min(started_at) AS since FROM internal.runs GROUP BY ALL) USING (cluster, name)
)
WHERE since IS NOT NULL
WINDOW history AS (PARTITION BY cluster, key ORDER BY valid_from)

-- name: keep_timed
CREATE OR REPLACE TEMP TABLE timed_before AS FROM ({timed});

-- name: changed_periods
-- If only a fact's end has moved, this is the time between the old end and the new.
WITH timed_now AS ({timed})
SELECT cluster, if(count(*) = 2, min(ended_at), started_at), if(count(*) = count(ended_at), max(ended_at), NULL)
FROM ((FROM timed_before EXCEPT FROM timed_now) UNION ALL (FROM timed_now EXCEPT FROM timed_before))
GROUP BY cluster, fact, started_at;

-- name: runs_in_reservations
-- The time of the runs that name one of `$names`, or with `$any_id` any reservation by its id.
SELECT min(active_from), max(active_until) FROM internal.runs
WHERE cluster = $cluster AND reservation IS NOT NULL
    AND (reservation IN internal.items($names) OR ($any_id AND reservation LIKE '#%'));

-- name: add_site
INSERT INTO internal.sites VALUES ($cluster, $version, $timezone);

-- name: mark_retracted
UPDATE internal.imports SET is_retracted = coalesce(import_number::VARCHAR IN internal.items($numbers), false);

-- name: associations
SELECT account, user_name, partition, id, parent FROM internal.associations
WHERE cluster = $cluster AND valid_until IS NULL;

-- name: tres_table
SELECT id, tres FROM internal.tres_table WHERE cluster = $cluster ORDER BY id;

-- name: qos_ids
SELECT name, id FROM internal.qos WHERE cluster = $cluster AND valid_until IS NULL AND id IS NOT NULL;

-- name: node_events
SELECT node, kind, tres, started_at, coalesce(ended_at, $to) FROM internal.node_events
WHERE cluster = $cluster AND started_at < $to AND coalesce(ended_at, $to) > $from
ORDER BY started_at, node, kind;

-- name: reservations
-- As in Slurm, a reservation that ends just as the period begins is included.
SELECT name, id, tres, node_list, flags, association_ids, started_at, ended_at FROM internal.reservations
WHERE cluster = $cluster AND started_at < $to AND ended_at >= $from
ORDER BY started_at, name;

-- name: holders
SELECT reservation, started_at, account, user_name, partition, qos FROM internal.holders
WHERE cluster = $cluster AND started_at < $to AND ended_at >= $from
ORDER BY position;
