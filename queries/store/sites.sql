-- Replacing what the store shows of site facts and corrections.

-- name: clear
CREATE OR REPLACE TEMP TABLE timed_before AS FROM ({timed});
DELETE FROM internal.sites;
DELETE FROM internal.settings;
DELETE FROM internal.tres_table;
DELETE FROM internal.associations;
DELETE FROM internal.coordinators;
DELETE FROM internal.qos;
DELETE FROM internal.rates;
DELETE FROM internal.corrections;
DELETE FROM internal.node_events;
DELETE FROM internal.reservations;
DELETE FROM internal.holders;
DELETE FROM internal.acknowledgements;
DELETE FROM internal.findings WHERE family = 0;

-- name: timed
-- Every site fact that the rollups depend on, with the period in which it applies.
SELECT cluster, (node, kind, tres)::VARCHAR AS fact, started_at, ended_at FROM internal.node_events
UNION ALL
SELECT cluster, (name, id, tres, node_list, flags)::VARCHAR, started_at, ended_at FROM internal.reservations
UNION ALL
SELECT cluster, (reservation, position, account, user_name, partition, qos)::VARCHAR, started_at, ended_at
FROM internal.holders
UNION ALL
-- A setting's first known value also applies before it was seen. Time before the first run is
-- ignored.
SELECT
    cluster, fact, if(lag(valid_from) OVER history IS NULL, since, greatest(valid_from, since)),
    if(lead(valid_from) OVER history IS NULL, NULL, greatest(lead(valid_from) OVER history, since))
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

-- name: note_changes
-- Notes the periods whose facts have changed. If only a fact's end has moved, that is the time
-- between the old end and the new.
INSERT INTO changed_periods
WITH timed_now AS ({timed})
SELECT cluster, NULL, if(count(*) = 2, min(ended_at), started_at), if(count(*) = count(ended_at), max(ended_at), NULL)
FROM ((FROM timed_before EXCEPT FROM timed_now) UNION ALL (FROM timed_now EXCEPT FROM timed_before))
GROUP BY cluster, fact, started_at;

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
