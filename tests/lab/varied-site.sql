# Gives the baseline's cluster each kind of event and reservation that a rollup treats apart.
USE acct;
SET @start = 1735689600, @day = 86400;
SET @whole = (SELECT concat(tres, ',3=0,4=500') FROM bench_event_table WHERE node_name = '');

# For three weeks the cluster is too small for its jobs, and for five hours the controller is away.
UPDATE bench_event_table SET time_end = @start + 200 * @day + 1234, tres = @whole WHERE node_name = '';
INSERT INTO bench_event_table (time_start, time_end, node_name, cluster_nodes, reason, state, tres) VALUES
    (@start + 200 * @day + 1234, @start + 221 * @day + 77, '', 'n[001-500]', 'Cluster Registered TRES', 0, '1=96,2=400000,3=0,4=2,5=96,1001=4,1002=4'),
    (@start + 221 * @day + 77, 0, '', 'n[001-500]', 'Cluster Registered TRES', 0, @whole),
    (@start + 3 * @day + 40000, @start + 3 * @day + 58000, '', '', 'slurmctld disconnect', 1, @whole);
DELETE FROM bench_event_table WHERE node_name <> '' AND time_start < @start + 4 * @day;

# A cloud node powered down, FUTURE, and down for maintenance.
UPDATE bench_event_table SET state = elt(time_start % 6 + 1, 4226, 6, 32769, 1, 1, 514), reason = 'fan | noisy'
WHERE node_name <> '';

# An ordinary reservation that is changed once, one for maintenance, and one that ignores jobs.
INSERT INTO bench_resv_table (id_resv, resv_name, assoclist, flags, nodelist, node_inx, time_start, time_end, tres) VALUES
    (1, 'course', '23,110', 0, 'n[001-040]', '0-39', @start + 40 * @day + 500, @start + 55 * @day + 100, '1=2560'),
    (1, 'course', '23,110,300', 0, 'n[001-050]', '0-49', @start + 55 * @day + 100, @start + 95 * @day, '1=3200'),
    (2, 'upgrade', '2', 1, 'n[201-300]', '200-299', @start + 130 * @day, @start + 140 * @day + 1800, '1=6400'),
    (3, 'urgent', '40', 64, 'n[301-320]', '300-319', @start + 280 * @day + 10, @start + 310 * @day, '1=1280');

INSERT INTO bench_wckey_table (creation_time, wckey_name, user)
SELECT 0, wckey, name
FROM user_table, (SELECT '*alpha' AS wckey UNION SELECT 'alpha' UNION SELECT 'beta') AS wckeys
ORDER BY name DESC, wckey;
