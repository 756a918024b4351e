-- A cluster's statement for a month. docs/statements.md has the rules.
--
-- Each line is rounded once, to millionths, and everything else is a sum of lines.

-- name: begin
CREATE OR REPLACE TEMP TABLE lines AS FROM internal.billed_lines LIMIT 0;
CREATE OR REPLACE TEMP TABLE changes (
    cluster VARCHAR, usage_month VARCHAR, account VARCHAR, user_name VARCHAR, job VARCHAR, reservation VARCHAR, tres VARCHAR,
    billed BIGINT, now_known BIGINT, settled BIGINT, unsettled_seconds BIGINT, reason VARCHAR,
    -- True once it is to be shown. Until then it is to be settled.
    is_shown BOOLEAN
);

-- name: end
DROP TABLE lines;
DROP TABLE changes;
DROP TABLE IF EXISTS due;
DROP TABLE IF EXISTS bills;

-- name: priced
-- The TRES that have a price in the month. Those that were already billed are included, so that the
-- withdrawal of a price is noticed.
SELECT split_part(tres, ':', 1) FROM internal.billed_lines WHERE cluster = $cluster AND usage_month = $month AND job IS NOT NULL
UNION
SELECT split_part(tres, ':', 1) FROM internal.tres_rates
WHERE reservation IS NULL AND coalesce(cluster = $cluster, true) AND valid_from[:7] <= $month AND coalesce(valid_until > $month || '-01', true);

-- name: work_out
-- The month's own lines, computed from what the ledger knows now. A line with no `rate` has no
-- price.
--
-- A month that was closed by a version without reservation prices keeps that version's rules: all
-- idle time is billed at the prices of jobs, and the account tree is taken as it was when the month
-- began.
CREATE OR REPLACE TEMP TABLE due AS
WITH rule AS (
    SELECT NOT EXISTS (FROM internal.closings WHERE cluster = $cluster AND month = $month AND NOT has_reservation_prices) AS is_apart
), runs AS (
    SELECT
        job, epoch(started_at)::BIGINT AS started_at, account, user_name, partition, qos, day, period_from, is_charged, correction_notes,
        cpus, held_s, ran_s, energy_joules, internal.tres_of(cpus, mem_mib, nodes, billing, other_tres) AS entries
    FROM runs_during($edges, $days) WHERE cluster = $cluster AND ($jobs IS NULL OR job IN internal.items($jobs))
), held AS (
    SELECT 'usage' AS kind, * EXCLUDE (entry), entry.key AS tres, entry.value::HUGEINT * held_s AS seconds
    FROM (SELECT * EXCLUDE (entries), unnest(entries) AS entry FROM runs) WHERE entry.key <> 'energy'
    UNION ALL BY NAME
    SELECT 'usage' AS kind, * EXCLUDE (entries), 'energy' AS tres, energy_joules AS seconds FROM runs WHERE energy_joules > 0
    UNION ALL BY NAME
    SELECT 'suspended' AS kind, * EXCLUDE (entries), 'cpu' AS tres, cpus::HUGEINT * (ran_s - held_s) AS seconds
    FROM runs WHERE ran_s < held_s
    UNION ALL BY NAME
    SELECT
        'reservation' AS kind, reservation, if((FROM rule), reservation, NULL) AS priced_reservation,
        account, user_name, partition, qos, day, period_from, true AS is_charged, tres, seconds::HUGEINT AS seconds
    FROM internal.days
    JOIN (FROM internal.payers WHERE kind = 'reservation' OR (kind = 'maintenance' AND NOT (FROM rule))) USING (cluster, payer)
    JOIN internal.tres_names USING (cluster, tres_id)
    JOIN periods($edges, $days) ON period >= epoch(period_from) AND period < epoch(period_to)
    WHERE cluster = $cluster AND period >= $from AND period < $to
), wanted AS (
    SELECT
        kind, job, started_at, reservation, priced_reservation, account, user_name, partition, qos, day, period_from,
        is_charged, correction_notes, tres, seconds
    FROM held WHERE (split_part(tres, ':', 1) IN internal.items($priced) OR kind = 'reservation') AND seconds <> 0
), parts AS (
    -- A GRES's total includes its types, so those are taken out of it.
    SELECT * EXCLUDE (seconds), sum(seconds) AS seconds
    FROM (
        FROM wanted
        UNION ALL
        SELECT * REPLACE (split_part(tres, ':', 1) AS tres, -seconds AS seconds) FROM wanted WHERE tres LIKE 'gres/%:%'
    )
    GROUP BY ALL
    HAVING sum(seconds) > 0 OR kind = 'suspended'
), to_price AS (
    SELECT used.*, $cluster AS cluster, coalesce(path, [used.account]) AS path
    FROM (SELECT DISTINCT day, period_from, priced_reservation, account, partition, qos, tres FROM parts) AS used
    CROSS JOIN (SELECT is_apart, (SELECT min(period_from) FROM periods($edges, $days)) AS first_moment FROM rule)
    LEFT JOIN accounts_at($edges) AS tree
        ON (tree.moment, tree.cluster, tree.account) = (if(is_apart, period_from, first_moment), $cluster, used.account)
), summed AS (
    SELECT
        parts.* EXCLUDE (day, period_from, priced_reservation, seconds),
        rate, newest_rate, factors, price_billionths, try_cast(sum(seconds) AS BIGINT) AS tres_seconds
    FROM parts LEFT JOIN internal.prices_for('to_price') AS prices
        ON (parts.period_from, parts.tres) = (prices.period_from, prices.tres) AND parts.account IS NOT DISTINCT FROM prices.account
        AND parts.priced_reservation IS NOT DISTINCT FROM prices.priced_reservation
        AND parts.partition IS NOT DISTINCT FROM prices.partition AND parts.qos IS NOT DISTINCT FROM prices.qos
    -- Idle time needs no price, and is then free.
    WHERE kind <> 'reservation' OR rate IS NOT NULL
    GROUP BY ALL
), rounded AS (
    -- Halves are rounded away from zero.
    SELECT *, sign(tres_seconds) * (
        (abs(tres_seconds)::HUGEINT * price_billionths + internal.unit_size(tres)::BIGINT * 500) // (internal.unit_size(tres)::BIGINT * 1000)
    ) AS amount
    FROM summed
), bounded AS (
    -- An amount of a hundred billion or more can only come from an absurd record. Its line is left
    -- without a price, which raises a doubt.
    SELECT * EXCLUDE (amount) REPLACE (if(abs(amount) < 1e17, rate, NULL) AS rate), if(abs(amount) < 1e17, amount, NULL)::BIGINT AS amount_millionths
    FROM rounded
)
SELECT * EXCLUDE (is_charged), NULL::VARCHAR AS reason FROM bounded
UNION ALL BY NAME
SELECT
    'refund' AS kind, * EXCLUDE (kind, is_charged, tres_seconds, amount_millionths), correction_notes AS reason,
    try_cast(-sum(tres_seconds) AS BIGINT) AS tres_seconds, -sum(amount_millionths)::BIGINT AS amount_millionths
FROM bounded WHERE NOT is_charged
GROUP BY ALL
UNION ALL BY NAME
SELECT
    kind, account, tres, rate, rate AS newest_rate, 1::BIGINT AS tres_seconds, amount_millionths * 1000 AS price_billionths,
    amount_millionths, reason, reason AS correction_notes
FROM (
    FROM internal.flat_charges WHERE cluster = $cluster AND first_month <= $month AND coalesce($month < end_month, true)
    QUALIFY row_number() OVER (PARTITION BY account, tres ORDER BY first_month DESC, sequence DESC, rate) = 1
)
WHERE amount_millionths <> 0;

-- name: unpriced
SELECT tres, count(DISTINCT (job, started_at, reservation)), min(coalesce(job, reservation)) FROM due WHERE rate IS NULL GROUP BY tres ORDER BY tres;

-- name: without_holders
SELECT DISTINCT reservation FROM due WHERE kind = 'reservation' AND account IS NULL AND amount_millionths <> 0 ORDER BY 1;

-- name: amounts
-- Each account's total. For a closed month, that is what was billed plus the changes that `compare`
-- found.
SELECT account, sum(amount_millionths)::BIGINT
FROM (
    SELECT account, amount_millionths FROM due WHERE rate IS NOT NULL AND NOT $is_closed
    UNION ALL
    SELECT present_account, amount_millionths FROM internal.billed_lines WHERE cluster = $cluster AND month = $month AND usage_month = $month
    UNION ALL
    SELECT account, now_known - billed FROM changes
)
GROUP BY account;

-- name: first_usage
SELECT min(period) FROM internal.months WHERE cluster = $cluster;

-- name: flat_months
SELECT DISTINCT first_month FROM internal.flat_charges WHERE cluster = $cluster;

-- name: take_due
INSERT INTO lines BY NAME
SELECT $cluster AS cluster, $month AS month, $month AS usage_month, * EXCLUDE (correction_notes, factors, newest_rate)
FROM due WHERE rate IS NOT NULL;

-- name: take_billed
INSERT INTO lines FROM internal.billed_lines WHERE cluster = $cluster AND month = $month;

-- name: compare
-- Compares three versions of a closed month: as it was billed, as it is now known (`due`), and as
-- later statements have settled it.
INSERT INTO changes
WITH standing_reservations AS (
    -- Versions without reservation prices billed a refunded run's time in a reservation as idle
    -- time. Those reservations are left out of the comparison, and stay as they were billed.
    SELECT runs.reservation AS name
    FROM internal.billed_lines AS lines
    JOIN internal.closings USING (cluster, month)
    JOIN internal.runs USING (cluster, job)
    WHERE cluster = $cluster AND usage_month = $month AND NOT has_reservation_prices AND kind IN ('refund', 'credit') AND is_refunded
        AND runs.started_at < $to AND held_until >= $from
), idle_now AS (
    SELECT account, user_name, reservation, tres, sum(amount_millionths) AS amount
    FROM due WHERE kind = 'reservation' GROUP BY ALL
), idle_then AS (
    SELECT
        present_account AS account, present_user_name AS user_name, reservation, tres,
        sum(tres_seconds) AS seconds, sum(amount_millionths) AS amount, max(rate) AS rate
    FROM internal.billed_lines
    SEMI JOIN (FROM internal.closings WHERE NOT has_reservation_prices) USING (cluster, month)
    WHERE cluster = $cluster AND usage_month = $month AND job IS NULL
    GROUP BY ALL
), idle_capped AS (
    -- Idle time that was billed at the prices of jobs can be credited later, but never charged
    -- more.
    SELECT idle_now.* EXCLUDE (amount), coalesce(seconds, 0) AS seconds, coalesce(idle_then.amount, 0) AS amount, rate
    FROM idle_now LEFT JOIN idle_then
        ON (idle_now.reservation, idle_now.tres) = (idle_then.reservation, idle_then.tres)
        AND idle_now.account IS NOT DISTINCT FROM idle_then.account AND idle_now.user_name IS NOT DISTINCT FROM idle_then.user_name
    WHERE idle_now.amount > coalesce(idle_then.amount, 0)
        AND EXISTS (FROM internal.closings WHERE cluster = $cluster AND month = $month AND NOT has_reservation_prices)
), all_sides AS (
    SELECT 'now' AS side, kind, account, user_name, job, reservation, tres, tres_seconds, amount_millionths, newest_rate AS rate, correction_notes
    FROM due ANTI JOIN idle_capped AS capped
        ON (due.reservation, due.tres) = (capped.reservation, capped.tres)
        AND due.account IS NOT DISTINCT FROM capped.account AND due.user_name IS NOT DISTINCT FROM capped.user_name
    WHERE due.rate IS NOT NULL
    UNION ALL
    SELECT 'now', 'reservation', account, user_name, NULL, reservation, tres, seconds, amount, rate, NULL FROM idle_capped
    UNION ALL
    SELECT
        if(month = usage_month, 'billed', 'settled'), kind, present_account, present_user_name, job, reservation, tres,
        tres_seconds, amount_millionths, rate, NULL
    FROM internal.billed_lines WHERE cluster = $cluster AND usage_month = $month
), sides AS (
    -- From Slurm 23.11, a run records only its reservation's id, which could be that of any
    -- reservation.
    FROM all_sides ANTI JOIN standing_reservations ON reservation = name OR (reservation IS NOT NULL AND name LIKE '#%')
), differing AS (
    SELECT account, user_name, coalesce(job, '') AS job, coalesce(reservation, '') AS reservation, tres
    FROM sides
    GROUP BY ALL
    HAVING sum(CASE side WHEN 'now' THEN amount_millionths WHEN 'billed' THEN -amount_millionths ELSE 0 END) <> 0 OR bool_or(side = 'settled')
), newer_rates AS (
    SELECT DISTINCT rate, concat_ws(': ', rate, rates.reason) AS note FROM internal.rates, internal.closings
    WHERE closings.cluster = $cluster AND month = $month AND sequence >= corrections
), sums AS (
    SELECT
        account, user_name, job, reservation, tres,
        sum(amount_millionths) FILTER (side = 'billed') AS billed, sum(tres_seconds) FILTER (side = 'billed') AS billed_s,
        sum(amount_millionths) FILTER (side = 'now') AS now_known, sum(tres_seconds) FILTER (side = 'now') AS now_s,
        sum(amount_millionths) FILTER (side = 'settled') AS settled, sum(tres_seconds) FILTER (side = 'settled') AS settled_s,
        count(*) FILTER (side = 'now' AND kind = 'refund') - count(*) FILTER (side = 'billed' AND kind = 'refund') AS more_refunds,
        bool_or(side = 'now' AND note IS NOT NULL) AS has_new_price,
        max(note) FILTER (side = 'now') AS price_note, max(correction_notes) AS notes
    FROM sides LEFT JOIN newer_rates USING (rate)
    WHERE (coalesce(job, ''), coalesce(reservation, '')) IN (SELECT job, reservation FROM differing)
    GROUP BY ALL
)
SELECT
    $cluster, $month, account, user_name, job, reservation, tres,
    coalesce(billed, 0), coalesce(now_known, 0), coalesce(settled, 0),
    coalesce(now_s, 0) - coalesce(billed_s, 0) - coalesce(settled_s, 0),
    concat_ws('; ', CASE
        WHEN coalesce(now_known, 0) = coalesce(billed, 0) THEN 'as it was billed again'
        WHEN tres LIKE 'adjustment:%' THEN if(now_known IS NULL, 'adjustment withdrawn', 'adjusted after the close')
        WHEN job IS NULL AND reservation IS NULL THEN 'fee changed'
        WHEN count(billed) OVER of_job = 0 AND NOT has_new_price THEN 'recorded after the close'
        WHEN now_known IS NULL AND (coalesce(job, reservation), tres) IN (SELECT coalesce(job, reservation), tres FROM due WHERE rate IS NULL)
            THEN 'no price holds any more'
        WHEN count(now_known) OVER of_job = 0 THEN 'no longer charged in this month'
        WHEN count(billed) OVER of_account = 0 AND count(billed) OVER of_job > 0 THEN 'moved from another account'
        WHEN count(now_known) OVER of_account = 0 THEN 'moved to another account'
        WHEN more_refunds > 0 THEN 'refunded'
        WHEN more_refunds < 0 THEN 'refund undone'
        WHEN now_s = billed_s OR (billed IS NULL AND has_new_price) THEN 'price changed'
        ELSE 'allocation or times changed'
    END, if(job IS NULL AND reservation IS NULL, notes, max(notes) OVER of_job), price_note),
    false
FROM sums
WINDOW of_job AS (PARTITION BY job, reservation), of_account AS (PARTITION BY job, reservation, account)
QUALIFY coalesce(now_known, 0) <> coalesce(billed, 0) OR settled IS NOT NULL;

-- name: settle
INSERT INTO lines BY NAME
SELECT
    cluster, $month AS month, usage_month, account, user_name, job, reservation, tres, reason,
    unsettled_seconds AS tres_seconds, now_known - billed - settled AS amount_millionths,
    if(amount_millionths < 0, 'credit', 'late charge') AS kind
FROM changes WHERE NOT is_shown AND amount_millionths <> 0;

-- name: is_settled
SELECT NOT EXISTS (FROM changes WHERE now_known - billed - settled <> 0);

-- name: accounts
-- Those with idle time in a reservation are included, even though that has no line while it is free.
SELECT account FROM due WHERE account IS NOT NULL
UNION
SELECT account FROM internal.holders WHERE account IS NOT NULL
ORDER BY account;

-- name: price_digest
-- The month's prices, and each change in the priced accounts that one of `$accounts` is below.
WITH prices AS (
    FROM internal.rates
    WHERE coalesce(cluster = $cluster, true) AND valid_from[:7] <= $month AND coalesce(valid_until > $month || '-01', true)
), above AS (
    SELECT
        moment, account, [name FOR name IN coalesce(path, [account]) IF list_contains(priced, name)] AS names,
        lag(names) OVER (PARTITION BY account ORDER BY moment) AS former_names
    FROM (SELECT unnest(internal.items($accounts)) AS account)
    CROSS JOIN (SELECT unnest($edges::TIMESTAMP[]) AS moment)
    CROSS JOIN (SELECT list(DISTINCT account) FILTER (account <> 'root') AS priced FROM prices)
    LEFT JOIN (FROM accounts_at($edges) WHERE cluster = $cluster) USING (moment, account)
)
SELECT concat(
    (SELECT sum(hash(prices)) FROM prices), '/',
    (SELECT sum(hash(flat)) FROM internal.flat_charges AS flat WHERE cluster = $cluster AND first_month <= $month AND coalesce($month < end_month, true)), '/',
    (SELECT sum(hash((moment, account, names))) FROM above WHERE names IS DISTINCT FROM former_names)
);

-- name: forget_changes
DELETE FROM changes WHERE NOT is_shown;

-- name: show_changes
UPDATE changes SET is_shown = true;

-- name: select_lines
DELETE FROM lines WHERE NOT list_has_any([account, present_account], internal.items($accounts));

-- name: select_changes
DELETE FROM changes WHERE NOT coalesce(account IN internal.items($accounts), false);

-- name: summary
SELECT
    cluster, account, kind, usage_month, tres, count(DISTINCT job) AS jobs,
    sum(tres_seconds) / internal.unit_size(tres) AS quantity, internal.unit(tres) AS unit,
    internal.price(price_billionths) AS price, internal.money(sum(amount_millionths)) AS amount
FROM lines
GROUP BY cluster, account, kind, usage_month, tres, price_billionths
ORDER BY cluster, account, usage_month DESC, kind DESC, tres, price;

-- name: jobs
SELECT
    cluster, account, kind, usage_month, job, to_timestamp(started_at) AS started_at, reservation, user_name, partition, qos, tres,
    tres_seconds, rate, internal.price(price_billionths) AS price, internal.money(amount_millionths) AS amount, reason
FROM lines
ORDER BY cluster, account, usage_month DESC, lines.started_at, job, reservation, user_name, tres, kind DESC, price, amount;

-- name: totals
-- A change that a later month of the same statement settles is in `amount` already.
SELECT
    cluster, account, internal.money(sum(amount)) AS amount, internal.money(sum(amount + change)) AS now_known,
    internal.money(sum(change)) AS difference, internal.money(sum(settled)) AS settled
FROM (
    SELECT cluster, account, amount_millionths AS amount, 0 AS change, 0 AS settled FROM lines
    UNION ALL
    SELECT cluster, account, 0, now_known - billed, settled FROM changes
    UNION ALL
    SELECT cluster, coalesce(present_account, account), 0, -amount_millionths, if(revision IS NULL, 0, -amount_millionths)
    FROM lines WHERE usage_month < month AND usage_month >= $first_month
)
GROUP BY cluster, account
ORDER BY cluster, account;

-- name: changes
SELECT
    cluster, account, job, reservation, user_name, tres, internal.money(billed) AS billed, internal.money(now_known) AS now_known,
    internal.money(changes.now_known - changes.billed) AS difference, internal.money(settled) AS settled, reason
FROM changes
ORDER BY cluster, account, try_cast(regexp_extract(job, '^[0-9]+') AS BIGINT), job, reservation, user_name, tres, usage_month;

-- name: has_changes
SELECT count(*) > 0 FROM changes;

-- name: bill
SELECT coalesce(sum(amount_millionths), 0)::BIGINT, count(DISTINCT [account]), count(*) FROM lines WHERE cluster = $cluster;

-- name: order_bills
CREATE OR REPLACE TEMP TABLE bills AS
FROM lines WHERE cluster IN internal.items($clusters)
ORDER BY list_position(internal.items($clusters), cluster), account, usage_month, started_at, job, reservation, user_name, tres, kind, rate, tres_seconds;

-- name: charges_of_jobs
-- What `work_out` has found for some jobs.
SELECT
    job, started_at, kind, account, tres, coalesce(tres_seconds, 0) / internal.unit_size(tres), internal.unit(tres),
    price_billionths, amount_millionths, concat_ws(' ', rate, array_to_string(factors, ' '))
FROM due WHERE job IS NOT NULL
ORDER BY started_at, job, tres, kind DESC, price_billionths;

-- name: open_findings
-- Lost messages may also belong to months before the finding, and a runaway job also affects months
-- after it.
SELECT kind, count(*), coalesce(array_to_string(min_by(job, (job_id, job), $examples) FILTER (job IS NOT NULL), ' '), '')
FROM internal.all_findings
WHERE cluster = $cluster AND NOT is_acknowledged AND casts_doubt
    AND (coalesce(occurred_at < $to, true) OR kind = 'stream-gap') AND (coalesce(last_at >= $from, true) OR kind = 'runaway-job')
GROUP BY kind ORDER BY kind;

-- name: last_seen_running
SELECT count(*), min(job) FROM internal.runs
WHERE cluster = $cluster AND is_charged AND has_run AND NOT has_ended AND held_until > started_at AND held_until < $to;

-- name: rates
SELECT * FROM rates
WHERE coalesce(cluster = $cluster, true)
ORDER BY valid_from, cluster NULLS FIRST, partition NULLS FIRST, qos NULLS FIRST, account NULLS FIRST, tres, rate;
