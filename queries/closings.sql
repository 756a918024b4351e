-- Reading closings.

-- name: closings
SELECT DISTINCT ON (month) month, closed_at, author, reason, evidence, proved_runs, proved_at
FROM internal.closings WHERE cluster = $cluster AND part = 0 ORDER BY month, closed_at DESC, recorded_cluster;

-- name: waivers
SELECT code, month, subject, count, job, at_s FROM internal.waivers WHERE cluster = $cluster;

-- name: to_bill
FROM bills WHERE rowid >= $first AND rowid < $end ORDER BY rowid;

-- name: billed_for_jobs
SELECT month, usage_month, account, sum(amount_millionths)::BIGINT
FROM internal.billed_lines WHERE cluster = $cluster AND job IN internal.items($jobs)
GROUP BY ALL ORDER BY ALL;

-- name: revisions
FROM internal.revisions JOIN internal.all_closings USING (recorded_cluster, month, revision) WHERE part = 0
ORDER BY month, closed_at, recorded_at, recorded_cluster, revision;

-- name: currency
SELECT max(currency) FROM internal.invoices WHERE NOT is_void;
