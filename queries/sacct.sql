-- `sledger sacct`. One query finds the runs, and brings their fields if they are few enough. Else those
-- are read a page at a time, as steps always are, so that memory hardly grows with the answer.
--
-- DuckDB plans a statement when it is prepared and again when it is run. Naming the table by a
-- parameter stops the first.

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
-- None, if the runs are more than a page.
family IN (
    SELECT unnest(list(family)) FROM (SELECT family FROM {runs} WHERE NOT is_spent AND {conditions} LIMIT {page} + 1)
    HAVING count(*) <= {page})

-- name: few_families
family BETWEEN {least} AND {greatest} AND family IN ({list})

-- name: many_families
family BETWEEN {least} AND {greatest} AND family IN (FROM wanted)

-- name: run_columns
-- One to a line. A query has only those that it needs, since planning takes longer than most answers.
-- Names in quotes are sacct's fields as text, and a field that is not here is in `other_fields`.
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
user_name AS "User"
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
-- A step has its job's.
job AS "JobID"
job_id::VARCHAR AS "JobIDRaw"
name AS "JobName"
state AS "State"
exit_code AS "ExitCode"
node_list AS "NodeList"
db_index::VARCHAR AS "DBIndex"
alloc_gres AS "AllocGRES"
tres_usage_in_tot AS "TRESUsageInTot"
