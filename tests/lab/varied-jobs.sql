# Gives the newest of the baseline's jobs wckeys, reservations, energy and partitions' associations.
USE acct;
SET @start = 1735689600, @day = 86400;

# A dump does not date a suspension, which matters in every hour that reaches the capacity.
UPDATE bench_job_table SET time_suspended = 0
WHERE id_wckey = 0 AND time_end > @start + 200 * @day AND time_start < @start + 222 * @day;
DELETE pause FROM bench_suspend_table AS pause JOIN bench_job_table USING (job_db_inx) WHERE time_suspended = 0;

# Slurm counts the whole of a job's energy in each hour in which it waits or runs.
UPDATE bench_job_table SET tres_alloc = concat(tres_alloc, ',3=', (time_end - time_start) * 251)
WHERE id_wckey = 0 AND 0 < time_start AND time_start < time_end AND time_eligible DIV 3600 = time_end DIV 3600;

# Slurm's reservation report leaves out the runs that a requeue (1024) or a node's failure (7) ended.
UPDATE bench_job_table AS job JOIN bench_resv_table AS resv
    ON job.time_start >= resv.time_start AND job.time_start < resv.time_end
SET job.id_resv = resv.id_resv
WHERE job.id_wckey = 0 AND job.id_job % 3 = 0 AND job.time_suspended = 0 AND job.state NOT IN (7, 1024);

UPDATE bench_job_table AS job
JOIN bench_assoc_table AS general ON general.id_assoc = job.id_assoc
JOIN bench_assoc_table AS own
    ON (own.user, own.acct, own.`partition`) = (general.user, general.acct, job.`partition`)
SET job.id_assoc = own.id_assoc
WHERE job.id_wckey = 0;

UPDATE bench_job_table AS job
JOIN bench_assoc_table USING (id_assoc)
JOIN bench_wckey_table AS wckey
    ON wckey.user = bench_assoc_table.user AND wckey.wckey_name = elt(job.id_job % 3 + 1, '*alpha', 'alpha', 'beta')
SET job.id_wckey = wckey.id_wckey, job.wckey = wckey.wckey_name
WHERE job.id_wckey = 0;
