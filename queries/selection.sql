-- The conditions by which sacct and sreport's job reports select runs. A query has only those
-- that were asked for, since planning the rest would take longer than answering.
--
-- A dump may lack any column, and an unknown time does not exclude a run from a window. Slurm can
-- record a start for a job that never ran, and sacct selects by that start.

-- name: runs
query_table($runs)

-- name: runs_as_recorded
(
    SELECT * REPLACE (
        coalesce(recorded_account, account) AS account, coalesce(recorded_user_name, user_name) AS user_name, recorded_state AS state,
        recorded_started_at AS started_at, recorded_ended_at AS ended_at, recorded_has_ended AS has_ended,
        recorded_elapsed_s AS elapsed_s, NULL::VARCHAR AS repaired_tres
    )
    FROM query_table($runs)
)

-- name: eligible
queued_at > 0 AND queued_at < $to AND (ended_at >= $from OR ended_at IS NULL)

-- name: submitted
(submitted_at < $to OR submitted_at IS NULL) AND (ended_at >= $from OR ended_at IS NULL)

-- name: was_pending
queued_at > 0 AND queued_at < $to
    AND coalesce(coalesce(if(has_run, started_at, recorded_started_at), ended_at) > $from, state = 'PENDING')

-- name: was_running
if(has_run, started_at, recorded_started_at) < $to AND (ended_at > $from OR (ended_at IS NULL AND state = 'RUNNING'))

-- name: was_suspended
(suspended_s > 0 OR state = 'SUSPENDED') AND if(
    cardinality(suspensions) > 0,
    len([s FOR s IN map_entries(suspensions) IF s.key <= $to AND s.value >= $from]) > 0,
    started_at <= $to AND coalesce(ended_at >= $from, true))

-- name: ended_so
state IN ({states}) AND has_ended
    AND (ended_at >= $from OR ended_at IS NULL) AND (ended_at <= $to OR ended_at IS NULL)

-- name: not_revoked
state IS DISTINCT FROM 'REVOKED'

-- name: jobs
-- The conditions on `family` and `greatest_id` are only there to let DuckDB skip most of the table.
family <= {greatest_family} AND greatest_id >= {least_id} AND ({any_of})

-- name: whole_jobs
job_id IN ({list}) OR array_job_id IN ({list})

-- name: whole_hetjobs
het_job_id IN ({list})

-- name: tasks
array_job_id::UBIGINT * 4294967296 + array_task_id IN ({list})

-- name: components
het_job_id::UBIGINT * 4294967296 + het_job_offset IN ({list})

-- name: sluids
db_index IN ({list})

-- name: users
user_name IN internal.items($users) OR uid::VARCHAR IN internal.items($users)

-- name: groups
group_name IN internal.items($groups) OR other_fields['GID'] IN internal.items($groups)

-- name: accounts
lower(account) IN internal.items(lower($accounts))

-- name: partitions
lower(partition) IN internal.items(lower($partitions))

-- name: qos
lower(qos) IN internal.items(lower($qos)) OR other_fields['QOSRAW'] IN internal.items($qos)

-- name: names
lower(name) IN internal.items(lower($names))

-- name: associations
other_fields['AssocID'] IN internal.items($associations)

-- name: wckeys
lower(wckey) IN internal.items(lower($wckeys))

-- name: reasons
lower(other_fields['Reason']) IN internal.items(lower($reasons))

-- name: flags
-- Slurm misspelt the flag StartReceived until 23.11.
list_has_any(
    string_split(replace(lower(other_fields['Flags']), 'recieved', 'received'), ','),
    internal.items(replace(lower($flags), 'recieved', 'received')))

-- name: constraints
list_bool_and([contains(lower(coalesce(other_fields['Constraints'], '')), wanted) FOR wanted IN internal.items(lower($constraints))])

-- name: cpu_count
if(has_run, cpus, 0) BETWEEN {range}

-- name: node_count
if(has_run, nodes, 0) BETWEEN {range}

-- name: time_limit
time_limit_minutes BETWEEN {range}

-- name: het_leaders
SELECT DISTINCT het_job_id FROM internal.runs WHERE het_job_id IS NOT NULL AND job_id IN ({numbers});

-- name: any_run
SELECT 1 FROM internal.runs WHERE {conditions} LIMIT 1;

-- name: never_recorded
-- The filters whose column is empty for every run in a sample of the window.
SELECT name FROM (
    UNPIVOT (
        SELECT
            count(coalesce(user_name, uid::VARCHAR)) AS users, count(coalesce(group_name, other_fields['GID'])) AS groups,
            count(account) AS accounts, count(partition) AS partitions, count(qos) AS qos, count(name) AS names,
            count(other_fields['AssocID']) AS associations, count(wckey) AS wckeys, count(other_fields['Reason']) AS reasons,
            count(other_fields['Flags']) AS flags, count(other_fields['Constraints']) AS constraints, count(node_list) AS nodes
        FROM (FROM internal.runs WHERE (ended_at >= $from OR ended_at IS NULL) AND queued_at < $to LIMIT 2000)
        HAVING count(*) > 0
    ) ON COLUMNS(*) INTO NAME name VALUE runs
)
WHERE runs = 0;
