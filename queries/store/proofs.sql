-- Checking the store's runs against the proofs. docs/proofs.md has the rules.

-- name: copies
-- Whether this part of a proof is already stored, and whether it is already stored for this import.
SELECT count(*) > 0, count(*) FILTER (import_number IS NOT DISTINCT FROM $import_number) > 0
FROM internal.proof_parts
WHERE cluster = $cluster AND period_start = $period_start AND gathered_at_us = $gathered_at_us AND part = $part;

-- name: has_any
SELECT EXISTS (FROM internal.proof_parts), EXISTS (FROM internal.set_aside);

-- name: newly_listed
SELECT DISTINCT cluster, job_id FROM internal.proved_runs WHERE block >= $position;

-- name: listed_ids
SELECT DISTINCT job_id FROM internal.proved_runs WHERE {with_wanted_id} AND {is_recent};

-- name: with_wanted_id
cluster = $cluster AND job_id BETWEEN ($least::UBIGINT >> 32)::UINTEGER AND ($greatest::UBIGINT >> 32)::UINTEGER
    AND job_id IN (SELECT (key >> 32)::UINTEGER FROM wanted)

-- name: is_recent
-- `$since` leaves out the sealed runs of a job, which have not changed.
($since IS NULL OR submitted_at >= $since)

-- name: listed_runs
SELECT
    job_id, submitted_at, started_at, ended_at, suspended_s, state, user_name, account, partition, qos, alloc_tres,
    ended_steps, array_job_id, array_task_id, het_job_id, het_job_offset, period_start, period_end, gathered_at_us
FROM internal.proved_runs WHERE {with_wanted_id} AND {is_recent};

-- name: own_runs
WITH own AS (FROM internal.runs WHERE {with_wanted_id} AND ($since IS NULL OR active_until >= $since)),
ends AS (
    SELECT family, run, string_agg(ended_at::VARCHAR, ' ') AS step_ends
    FROM internal.steps SEMI JOIN own USING (cluster, family, run)
    WHERE $since IS NULL OR ended_at >= $since
    GROUP BY family, run
)
SELECT
    job_id, submitted_at, if(has_run, recorded_started_at, NULL) AS started_at, recorded_ended_at AS ended_at,
    greatest(recorded_ended_at - recorded_started_at, 0) - recorded_elapsed_s AS suspended_s, recorded_state AS state,
    coalesce(recorded_user_name, user_name) AS user_name, nullif(coalesce(recorded_account, account), '') AS account,
    partition, qos, alloc_tres, step_ends
FROM own LEFT JOIN ends USING (family, run)
ORDER BY job_id, submitted_at NULLS FIRST, family, run;

-- name: forget_unmatched
DELETE FROM internal.unmatched_runs WHERE {with_wanted_id} AND {is_recent};

-- name: ran_in_period
cluster = $cluster AND has_run AND started_at < $to AND held_until >= $from

-- name: own_cpu_seconds
SELECT least(coalesce(sum(cpus::HUGEINT * (least(held_until, $to) - greatest(started_at, $from))), 0), 9223372036854775807)::BIGINT
FROM internal.runs WHERE {ran_in_period} AND (is_charged OR is_refunded);

-- name: own_jobs
SELECT DISTINCT job_id, job FROM internal.runs WHERE {ran_in_period} ORDER BY job_id, job;

-- name: is_outdated
SELECT
    EXISTS (FROM internal.proof_parts WHERE block >= $position OR ($has_learned AND import_number IS NOT NULL))
    OR EXISTS (FROM internal.set_aside WHERE block >= $position OR ($has_learned AND import_number IS NOT NULL));

-- name: needing_own_total
SELECT cluster, period_start, period_end FROM internal.proofs WHERE needs_own_total;

-- name: not_retracted
coalesce(import_number, 0) NOT IN (SELECT import_number FROM internal.imports WHERE is_retracted)

-- name: standing
-- The proofs that no later complete proof has replaced. A proof that was gathered after slurmdbd
-- may have purged the jobs does not replace one from before the purge.
WITH parts AS (
    SELECT DISTINCT * EXCLUDE (import_number, block) FROM internal.proof_parts WHERE {not_retracted}
), whole AS (
    SELECT
        * EXCLUDE (part, runs_in_part, started_runs_in_part),
        sum(runs_in_part)::UBIGINT AS runs_received, sum(started_runs_in_part)::UBIGINT AS started_runs
    FROM parts GROUP BY ALL
), unmatched AS (
    SELECT cluster, period_start, gathered_at_us, count(*) AS unmatched_runs FROM internal.unmatched_runs GROUP BY ALL
)
SELECT whole.*, coalesce(unmatched_runs, 0) AS unmatched_runs
FROM whole LEFT JOIN unmatched USING (cluster, period_start, gathered_at_us)
WHERE NOT EXISTS (
    FROM whole AS later
    WHERE later.cluster = whole.cluster AND later.gathered_at_us > whole.gathered_at_us
        AND later.period_start <= whole.period_start AND later.period_end >= whole.period_end
        AND later.runs_received = later.runs AND (whole.may_be_purged OR NOT later.may_be_purged)
);

-- name: clear
DELETE FROM internal.proofs;
DELETE FROM internal.proof_findings;

-- name: find
INSERT INTO internal.proof_findings
SELECT
    cluster, arg_max(kind, period_start), arg_max(job, period_start), job_id, min(first_at), max(last_at),
    arg_max(cause, period_start), arg_max(message, (period_start, gathered_at_us)), arg_max(effect, period_start)
FROM internal.unmatched_runs SEMI JOIN internal.proofs USING (cluster, period_start, gathered_at_us)
GROUP BY cluster, job_id, submitted_at
UNION ALL
SELECT
    cluster, 'totals-differ', NULL, NULL, period_start, period_end - 1, 'unexplained-rollup',
    format(
        'sreport has {:.4f} CPU-hours for this day. Of those, {:.4f} belong to no run or reservation that slurmdbd or the ledger has.',
        rolled_up_cpu_seconds / 3600, unexplained_cpu_seconds / 3600
    ),
    'That usage is not charged.'
FROM internal.proofs WHERE unexplained_cpu_seconds > 0
UNION ALL
SELECT
    cluster, 'row-set-aside', job_id::VARCHAR, job_id, min(coalesce(since, noted_at)), max(coalesce(until, noted_at)), cause,
    'It was set aside on its way to the ledger: ' || reason || '.', 'A job may be missing, or never end.'
FROM internal.set_aside WHERE {not_retracted}
GROUP BY cluster, job_id, cause, reason, if(job_id IS NULL, (coalesce(since, noted_at), noted_at), NULL);

-- name: coverage
SELECT period_start, period_end, verdict, gathered_at_us // 1000000, started_runs
FROM internal.proofs WHERE cluster = $cluster ORDER BY period_start, period_end;

-- name: is_collected
-- Whether the cluster is collected. A collector leaves heartbeats and a cursor, and a tap leaves
-- runs whose origin is the controller.
SELECT
    EXISTS (FROM internal.standing_heartbeats WHERE cluster = $cluster)
    OR EXISTS (FROM internal.progress WHERE part = $cluster AND import_number IS NULL)
    OR EXISTS (FROM internal.runs WHERE cluster = $cluster AND origin = 'controller');
