-- Reading slurmdbd's database. These run on MariaDB or MySQL, and not on DuckDB.
-- Rows that are marked deleted are read too, since old jobs still refer to them.

-- name: read_only
SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY

-- name: last_active
-- The time of the latest job activity. The database may be an old copy, so the server's clock
-- cannot be used.
SELECT greatest(
    (SELECT coalesce(max(time_end), 0) FROM {table} WHERE time_end <= unix_timestamp()),
    (SELECT coalesce(max(mod_time), 0) FROM (SELECT mod_time FROM {table} ORDER BY job_db_inx DESC LIMIT 1000) AS newest))

-- name: clusters
SELECT name, rpc_version, mod_time, deleted > 0 FROM cluster_table ORDER BY name

-- name: columns
SHOW COLUMNS FROM {table}

-- name: tres
SELECT creation_time, id, type, name FROM tres_table WHERE id <> 1000

-- name: qos
SELECT mod_time, id, name, usage_factor, coalesce(flags, 0) FROM qos_table

-- name: associations
SELECT mod_time, id_assoc, acct, user, `partition`, parent_acct, shares, def_qos_id, grp_tres_mins, deleted > 0 FROM {table}

-- name: events
SELECT node_name, time_start, time_end, state, coalesce(reason, ''), tres FROM {table}

-- name: reservations
SELECT id_resv, resv_name, time_start, time_end, tres, nodelist, flags, assoclist FROM {table} ORDER BY time_start

-- name: wckeys
SELECT id_wckey, wckey_name FROM {table}

-- name: jobs
SELECT {columns} FROM {table} WHERE job_db_inx > ? ORDER BY job_db_inx LIMIT ?

-- name: suspensions
SELECT job_db_inx, time_start, time_end FROM {table} WHERE job_db_inx > ? AND job_db_inx <= ?

-- name: steps
SELECT {columns}, concat_ws('|',
    tres_usage_in_ave, tres_usage_in_max, tres_usage_in_max_taskid, tres_usage_in_max_nodeid,
    tres_usage_in_min, tres_usage_in_min_taskid, tres_usage_in_min_nodeid, tres_usage_in_tot,
    tres_usage_out_ave, tres_usage_out_max, tres_usage_out_max_taskid, tres_usage_out_max_nodeid,
    tres_usage_out_min, tres_usage_out_min_taskid, tres_usage_out_min_nodeid, tres_usage_out_tot)
FROM {table}
WHERE job_db_inx BETWEEN ? AND ? AND (job_db_inx, id_step, {component}) > (?, ?, ?)
ORDER BY job_db_inx, id_step, {component}
LIMIT ?
