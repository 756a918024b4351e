-- Detecting one cluster that was imported under two names, by finding the same run under both.

-- name: stage
-- Each changed family, with its first run that is not sealed.
CREATE OR REPLACE TEMP TABLE changed_families (family UBIGINT, first_run UINTEGER);

-- name: forget
DELETE FROM internal.doubles
WHERE other_cluster IS NOT NULL AND cluster = $cluster
    AND ($is_whole OR EXISTS (FROM changed_families AS changed WHERE changed.family = doubles.family AND run >= first_run));

-- name: forget_mirrored
DELETE FROM internal.doubles
WHERE other_cluster = $cluster
    AND ($is_whole OR EXISTS (FROM changed_families AS changed WHERE changed.family = other_family AND other_run >= first_run));

-- name: find
-- No changed run began before `$since`, or was last seen before `$last_at`.
INSERT INTO internal.doubles BY NAME
WITH all_charged AS NOT MATERIALIZED (
    SELECT
        cluster, family, run, job, job_id, origin = 'raw-id-dump' AS lacks_label, is_undated, submitted_at, started_at, held_until, elapsed_s, cpus,
        last_at, internal.login(user_name) AS user_name
    FROM internal.runs WHERE is_charged AND has_run AND elapsed_s > 0
), changed AS MATERIALIZED (
    FROM all_charged AS own
    WHERE cluster = $cluster AND ($last_at IS NULL OR last_at >= $last_at)
        AND ($is_whole OR EXISTS (FROM changed_families WHERE family = own.family AND own.run >= first_run))
), others AS NOT MATERIALIZED (
    FROM all_charged WHERE cluster <> $cluster
), charged AS NOT MATERIALIZED (
    FROM others WHERE $since IS NULL OR last_at >= $since
), alike AS (
    -- `sacct -T` moves many starts to the edge of its window, so a start on a quarter of an hour is
    -- a match only if the ends agree too.
    SELECT own, other FROM changed AS own JOIN charged AS other ON (own.job, own.started_at) = (other.job, other.started_at)
    WHERE own.started_at % 900 > 0 OR own.held_until = other.held_until
    UNION ALL
    SELECT own, other FROM changed AS own JOIN charged AS other ON (own.job, own.submitted_at) = (other.job, other.submitted_at)
    WHERE own.started_at < other.held_until AND other.started_at < own.held_until
    UNION ALL
    -- A task may be known by its label under one cluster name, and by its raw id under the other.
    SELECT own, other FROM changed AS own JOIN charged AS other
        ON (own.started_at, own.held_until, own.job_id) = (other.started_at, other.held_until, other.job_id)
    UNION ALL
    SELECT own, other FROM changed AS own JOIN charged AS other
        ON (own.started_at, own.held_until, own.submitted_at) = (other.started_at, other.held_until, other.submitted_at)
    WHERE (own.job_id IS NULL AND other.lacks_label) OR (other.job_id IS NULL AND own.lacks_label)
    UNION ALL
    SELECT own, other FROM changed AS own JOIN (FROM others WHERE is_undated) AS other
        ON (own.job, own.elapsed_s, own.user_name) = (other.job, other.elapsed_s, other.user_name)
    UNION ALL
    SELECT own, other FROM (FROM changed WHERE is_undated) AS own JOIN others AS other
        ON (own.job, own.elapsed_s, own.user_name) = (other.job, other.elapsed_s, other.user_name)
), pairs AS (
    FROM alike
    WHERE coalesce(own.user_name = other.user_name, true) AND coalesce(own.cpus = other.cpus, true)
)
SELECT
    own.cluster, own.family, own.run, own.job, own.started_at, own.held_until,
    other.cluster AS other_cluster, other.family AS other_family, other.run AS other_run
FROM (FROM pairs UNION SELECT other, own FROM pairs);
