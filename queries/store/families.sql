-- Replacing the rows of changed families. `{table}` is a final or an open table.

-- name: of_wanted
cluster = $cluster AND family BETWEEN $least AND $greatest AND family IN (FROM wanted)

-- name: delete
DELETE FROM internal.{table} WHERE {of_wanted};

-- name: runs
SELECT
    family, run, job, account, user_name, partition, qos, wckey, reservation, req_cpus, eligible_at, association_id,
    array_tasks, has_run, has_ended, is_undated, is_charged, is_refunded, is_spent, started_at, ended_at, held_until, last_at,
    suspended_s, suspensions, cpus, mem_mib, nodes, billing, gpus, billing_rate, other_tres, energy_joules
FROM internal.{table} WHERE {of_wanted};

-- name: holdings
FROM internal.{table} WHERE {of_wanted};

-- name: open_states
SELECT state FROM internal.open_families
WHERE cluster = $cluster AND state IS NOT NULL
    AND family IN (SELECT family FROM internal.open_families WHERE cluster = $cluster AND key IN (FROM wanted));
