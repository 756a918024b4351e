-- Noticing one cluster under two names: both have a run with one id, start and end.

-- name: may_have_any
SELECT count(DISTINCT cluster) > 1 FROM (SELECT cluster FROM internal.clusters UNION ALL SELECT unnest(internal.items($touched)));

-- name: forget
DELETE FROM internal.doubles
WHERE other_cluster IS NOT NULL AND (
    (cluster, family) IN (SELECT (cluster, key) FROM changed_keys) OR (other_cluster, other_family) IN (SELECT (cluster, key) FROM changed_keys)
);

-- name: changed_range
SELECT coalesce(min(key), 0), coalesce(max(key), 0) FROM changed_keys;

-- name: find
INSERT INTO internal.doubles BY NAME
WITH changed AS MATERIALIZED (
    SELECT cluster, family, run, job, job_id, user_name, started_at, held_until, cpus
    FROM internal.runs
    WHERE has_ended AND is_charged AND held_until > started_at
        AND ($is_whole OR (family BETWEEN $least AND $greatest AND (cluster, family) IN (SELECT (cluster, key) FROM changed_keys)))
), pairs AS (
    SELECT
        own.cluster, own.family, own.run, own.job, own.started_at, own.held_until,
        other.cluster AS other_cluster, other.family AS other_family, other.run AS other_run, other.job AS other_job
    FROM changed AS own
    JOIN internal.runs AS other
        ON (own.started_at, own.held_until) = (other.started_at, other.held_until)
        AND own.{id} = other.{id}
    WHERE own.cluster <> other.cluster AND other.has_ended AND other.is_charged AND {is_new}
        AND coalesce(own.user_name = other.user_name, true) AND coalesce(own.cpus = other.cpus, true)
)
SELECT * EXCLUDE (run, other_run, other_job) FROM (
    FROM pairs
    UNION
    SELECT other_cluster, other_family, other_run, other_job, started_at, held_until, cluster, family, run, job FROM pairs
);
