-- `sledger sacct`. One query finds the runs, and also returns their fields if there are few enough
-- runs. Otherwise the fields are read a page at a time, like steps, so that memory use hardly grows
-- with the size of the answer.
--
-- DuckDB plans a statement when it is prepared and again when it is run. Passing the table's name
-- as a parameter avoids the first planning.

-- name: settings
-- DuckDB would otherwise keep every block that it has read, and its threads would wait for each other.
SET memory_limit = '160MiB';
SET preserve_insertion_order = false;

-- name: threads
SET threads = {threads};

-- name: runs
SELECT cluster AS "Cluster", family, run, {columns} FROM {runs} WHERE NOT is_spent AND {conditions} {rest};

-- name: steps
SELECT cluster AS "Cluster", family, run, {columns} FROM query_table($steps) WHERE {conditions};

-- name: node_lists
SELECT family, node_list FROM {runs} WHERE NOT is_spent AND {conditions};

-- name: selected_families
-- Matches no family if more than a page of runs is selected.
family IN (
    SELECT unnest(list(family)) FROM (SELECT family FROM {runs} WHERE NOT is_spent AND {conditions} LIMIT {page} + 1)
    HAVING count(*) <= {page})

-- name: few_families
family BETWEEN {least} AND {greatest} AND family IN ({list})

-- name: many_families
family BETWEEN {least} AND {greatest} AND family IN (FROM wanted)

-- name: run_columns
-- One column to a line. A query includes only those that it needs, since planning usually takes
-- longer than running it. Names in quotes are sacct's fields as text. Other fields are in
-- `other_fields`.
job_id
array_job_id
array_task_id
het_job_id
het_job_offset
db_index
coalesce(submitted_at, if(has_run, started_at, recorded_started_at)) AS known_since
state = 'RESIZING' AS was_resized
has_run
submitted_at
eligible_at
if(has_run, started_at, recorded_started_at) AS started_at
held_until
suspensions
time_limit_minutes::BIGINT AS time_limit_minutes
if($as_recorded, coalesce(recorded_cpus, cpus), coalesce(cpus, recorded_cpus)) AS cpus
if($as_recorded, coalesce(recorded_nodes, nodes), coalesce(nodes, recorded_nodes)) AS nodes
account AS "Account"
coalesce(repaired_tres, alloc_tres) AS "AllocTRES"
if($as_recorded, coalesce(recorded_user_name, user_name), user_name) AS "User"
uid::VARCHAR AS "UID"
group_name AS "Group"
partition AS "Partition"
qos AS "QOS"
req_mem AS "ReqMem"
req_tres AS "ReqTRES"
req_gres AS "ReqGRES"

-- name: step_columns
step
step_order
started_at
end_is_inherited
tres_usage
cpus
nodes
if($as_recorded, coalesce(recorded_account, account), account) AS "Account"
if($as_recorded, alloc_tres, coalesce(repaired_tres, alloc_tres)) AS "AllocTRES"
tasks::VARCHAR AS "NTasks"

-- name: common_columns
has_ended
ended_at
elapsed_s
suspended_s
cancelled_by_uid::BIGINT AS cancelled_by_uid
user_cpu_us
system_cpu_us
total_cpu_us
max_rss_bytes
energy_joules
-- For a step, these two are its job's ids.
job AS "JobID"
job_id::VARCHAR AS "JobIDRaw"
name AS "JobName"
state AS "State"
exit_code AS "ExitCode"
node_list AS "NodeList"
db_index::VARCHAR AS "DBIndex"
alloc_gres AS "AllocGRES"
tres_usage_in_tot AS "TRESUsageInTot"
