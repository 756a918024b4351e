-- What sshare reads beside the usage in fairshare.sql.

-- name: promised
-- The TRES-seconds that the jobs running at a given time would still use if they ran to their time
-- limits. The values by which Slurm marks a limit as unset or unlimited are skipped.
SELECT account, user_name, partition, qos, entry.key, sum(entry.value::DOUBLE * left_s)
FROM (
    SELECT
        account, user_name, partition, qos, started_at + time_limit_minutes::BIGINT * 60 - $at AS left_s,
        unnest(internal.tres_of(cpus, mem_mib, nodes, billing, other_tres)) AS entry
    FROM internal.runs
    WHERE cluster = $cluster AND started_at <= $at AND (ended_at > $at OR NOT has_ended)
        AND has_run AND is_charged AND time_limit_minutes < 4294967294
)
WHERE left_s > 0 AND entry.value > 0 AND entry.key <> 'energy'
GROUP BY ALL;

-- name: current_to
-- A record that is dated in the future says nothing of how current the ledger is.
SELECT greatest(
    (SELECT max(seen_at) FROM internal.standing_heartbeats WHERE cluster = $cluster AND seen_at <= $latest),
    (SELECT last_seen FROM internal.clusters WHERE cluster = $cluster AND last_seen <= $latest)
);
