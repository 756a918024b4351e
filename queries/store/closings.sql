-- Copying closings from the journal. If two have the same month and revision, the first in the
-- journal counts.

-- name: parts
SELECT closed_at, author, recorded_at, part, amount_millionths FROM internal.all_closings
WHERE recorded_cluster = $cluster AND month = $month AND revision = $revision;

-- name: has_any
SELECT EXISTS (FROM internal.all_closings);

-- name: add
INSERT INTO internal.all_closings VALUES (
    $cluster, $month, $revision, $closed_at, $part, $author, $reason, internal.items($doubts), $corrections, $evidence, $proved_runs,
    $proved_at, $recorded_at, $has_reservation_prices, $amount_millionths
);

-- name: revise
DELETE FROM internal.revisions;
INSERT INTO internal.revisions
SELECT
    coalesce(cluster, recorded_cluster), recorded_cluster, month, revision,
    is_reopened IS NOT NULL OR revision < max(revision) OVER (PARTITION BY recorded_cluster, month)
FROM (SELECT DISTINCT recorded_cluster, month, revision FROM internal.all_closings)
LEFT JOIN (SELECT DISTINCT *, true AS is_reopened FROM internal.reopenings) USING (recorded_cluster, month, revision)
LEFT JOIN internal.cluster_renames USING (recorded_cluster);

DELETE FROM internal.all_invoices WHERE head IS NULL;
INSERT INTO internal.all_invoices BY NAME
SELECT
    recorded_cluster, month, revision, account, sum(amount_millionths) AS amount_millionths,
    format(
        '{}-{}{}-{:04d}', month, recorded_cluster, if(revision > 0, '-' || revision, ''),
        row_number() OVER (PARTITION BY recorded_cluster, month, revision ORDER BY account)
    ) AS number
FROM internal.all_billed_lines AS lines
SEMI JOIN (FROM internal.revisions ANTI JOIN internal.all_invoices USING (recorded_cluster, month, revision))
    USING (recorded_cluster, month, revision)
GROUP BY recorded_cluster, month, revision, account
HAVING sum(lines.amount_millionths) <> 0;

-- name: settled
SELECT cluster, month, period_start, period_end, price_digest, accounts, priced, unpriced, without_holders FROM internal.settled_months;

-- name: unsettle
DELETE FROM internal.settled_months WHERE cluster = $cluster AND month IN internal.items($months);
