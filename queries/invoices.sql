-- Invoices, from the lines of a statement. A line of a closed month has the name that its cluster
-- had then.

-- name: totals
SELECT account, sum(amount_millionths)::BIGINT AS total FROM lines WHERE coalesce(recorded_cluster, cluster) = $recorded
GROUP BY account HAVING total <> 0 ORDER BY account;

-- name: attributes
-- Each value that an account's attributes had in the month.
SELECT name, key, value, greatest(valid_from, $from), least(valid_until, $to)
FROM internal.attributes
WHERE cluster = $cluster AND owner = 'account' AND key IN internal.items($keys)
    AND valid_from < $to AND coalesce(valid_until > $from, true);

-- name: full_names
SELECT name, value FROM internal.attributes
WHERE cluster = $cluster AND owner = 'user' AND key = 'name' AND valid_from < $to AND coalesce(valid_until >= $to, true);

-- name: users
SELECT DISTINCT account, user_name FROM lines WHERE cluster = $cluster AND user_name IS NOT NULL;

-- name: costs
SELECT account, epoch(period_from)::BIGINT, (cost_of(coalesce(sum(cost_parts), 0)) * 1000000)::BIGINT
FROM {totals}
WHERE account IN internal.items($accounts)
GROUP BY ALL;

-- name: last_serial
SELECT coalesce(max(try_cast(regexp_extract(number, '[0-9]+$') AS UBIGINT)), 0) FROM internal.all_invoices
WHERE month = $month AND head IS NOT NULL;

-- name: replaced
-- The invoices of the closing that was voided last. A cluster has one under each name that it has had.
SELECT present_account, number FROM internal.invoices
WHERE cluster = $cluster AND month = $month AND is_void
QUALIFY revision = max(revision) OVER (PARTITION BY recorded_cluster)
ORDER BY number;

-- name: standing_numbers
SELECT DISTINCT number FROM internal.invoices WHERE month = $month AND cluster IN internal.items($clusters) AND NOT is_void
ORDER BY length(number), number;

-- name: issued
SELECT recorded_cluster, number, account, head, (
    SELECT min(closed_at) FROM internal.closings WHERE closings.recorded_cluster = own.recorded_cluster AND closings.month = own.month
) AS closed_at
FROM internal.invoices AS own
WHERE cluster = $cluster AND month = $month AND NOT is_void
ORDER BY recorded_cluster, number;

-- name: lines
SELECT
    coalesce(recorded_cluster, cluster) AS cluster, account, kind, usage_month, user_name, reservation, tres, price_billionths, reason,
    count(DISTINCT job) AS jobs,
    -- A reason is of no use without the jobs that it is about.
    coalesce(array_to_string(list_sort(list(DISTINCT job) FILTER (reason IS NOT NULL AND job IS NOT NULL))[:$examples], ' '), '') AS job_ids,
    coalesce(sum(tres_seconds), 0) / internal.unit_size(tres) AS quantity, internal.unit(tres) AS unit,
    sum(amount_millionths)::BIGINT AS amount
FROM lines
GROUP BY coalesce(recorded_cluster, cluster), account, kind, usage_month, user_name, reservation, tres, price_billionths, reason
ORDER BY usage_month DESC, kind IN ('fee', 'adjustment'), kind = 'reservation', user_name, reservation, tres, kind DESC, price_billionths, reason;
