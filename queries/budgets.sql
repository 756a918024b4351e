-- What balances are worked out from. The rules are in `billing`, and in docs/budgets.md.

-- name: grants
FROM internal.grants ORDER BY id;

-- name: parents
SELECT cluster, account, valid_from, parent FROM internal.associations WHERE user_name IS NULL ORDER BY valid_from;

-- name: prices
SELECT rate, sequence, cluster, partition, qos, account, tres, price_billionths, valid_from, valid_until, reservation
FROM internal.rates;

-- name: sums
-- `{table}` is `days` or `hours`. Users, partitions and QOS are told apart only if a grant or a
-- price names them.
WITH payers AS (
    SELECT
        payer, account, if(user_name IN internal.items($users), user_name, NULL) AS user_name,
        if(partition IN internal.items($partitions), partition, NULL) AS partition,
        if(lower(qos) IN internal.items($qos), lower(qos), NULL) AS qos, if(kind = 'job', NULL, reservation) AS reservation
    FROM internal.payers
    WHERE cluster = $cluster AND kind = $kind AND ($accounts IS NULL OR account IN internal.items($accounts))
), names AS (
    SELECT tres_id, tres FROM internal.tres_names WHERE cluster = $cluster AND split_part(tres, ':', 1) IN internal.items($tres)
)
SELECT account, user_name, partition, qos, reservation, tres, period, sum(seconds) AS seconds
FROM internal.{table} JOIN payers USING (payer) JOIN names USING (tres_id)
WHERE cluster = $cluster AND period < $to
GROUP BY ALL;

-- name: on_days
-- A condition on runs. The three lists go together.
cluster = $cluster AND is_charged AND started_at < $to AND held_until > $from AND EXISTS (
    FROM (
        SELECT
            unnest(string_split($accounts, chr(31))) AS of_account,
            unnest(internal.items($starts))::BIGINT AS day_start, unnest(internal.items($ends))::BIGINT AS day_end
    )
    WHERE of_account = coalesce(account, '') AND started_at < day_end AND held_until > day_start
)

-- name: refunded
-- A condition on runs.
cluster = $cluster AND is_refunded AND started_at < $to AND ($accounts IS NULL OR account IN internal.items($accounts))

-- name: running
-- What the runs that are running at `$now` may use from when they were last seen, and the time at
-- which they must end. Both are NULL for a run with no time limit.
SELECT account, user_name, partition, qos, entry.key, ends_at, sum(entry.value::HUGEINT * greatest(ends_at - seen_at, 0))
FROM (
    SELECT
        account, user_name, partition, qos, least(held_until, $now) AS seen_at,
        if(time_limit_minutes < 4294967294, started_at + time_limit_minutes::BIGINT * 60 + coalesce(suspended_s, 0), NULL) AS ends_at,
        unnest(internal.tres_of(cpus, mem_mib, nodes, billing, other_tres)) AS entry
    FROM internal.runs
    WHERE cluster = $cluster AND active_until >= $now AND started_at <= $now AND (held_until > $now OR NOT has_ended)
        AND has_run AND is_charged AND NOT is_undated AND ($accounts IS NULL OR account IN internal.items($accounts))
)
WHERE entry.value > 0 AND entry.key <> 'energy'
GROUP BY ALL;

-- name: own_accounts
-- Those that a user belongs to, and those that they manage. Where the ledger knows none of an
-- account's users, it goes by its jobs.
WITH members AS (
    SELECT cluster, account, user_name, valid_until IS NULL AND NOT is_deleted AS is_present
    FROM internal.associations WHERE user_name IS NOT NULL
), own AS (
    SELECT cluster, account FROM members WHERE user_name = $login AND is_present
    UNION
    SELECT cluster, account FROM internal.present_payers ANTI JOIN members USING (cluster, account)
    WHERE user_name = $login AND kind = 'job' AND account IS NOT NULL
    UNION
    SELECT unnest(internal.items($clusters)), unnest(internal.items($accounts))
)
SELECT cluster, account, true AS is_own FROM own
UNION
SELECT cluster, ancestor, false FROM own JOIN internal.lineage USING (cluster, account) WHERE valid_until IS NULL
UNION
SELECT cluster, 'root', false FROM own;

-- name: make_view
CREATE OR REPLACE TEMP TABLE budgets AS FROM internal.budget_columns LIMIT 0;

-- name: notices
SELECT min(raised_at), arg_min(notice, raised_at) FROM internal.notices GROUP BY id ORDER BY 1, id;

-- name: deliveries
SELECT notice, destination, min(ended_at), arg_min_null(refusal, ended_at) FROM internal.deliveries GROUP BY ALL;

-- name: addresses
-- Each account's `email`, that of its PI, and that of each user.
WITH present AS (FROM internal.attributes WHERE key IN ('email', 'pi') AND valid_from <= $now AND coalesce($now < valid_until, true))
SELECT cluster, owner, name, value FROM present WHERE key = 'email'
UNION
SELECT led.cluster, 'account', led.name, pi.value
FROM present AS led JOIN present AS pi ON (pi.cluster, pi.owner, pi.key, pi.name) = (led.cluster, 'user', 'email', led.value)
WHERE led.owner = 'account' AND led.key = 'pi';

-- name: latest_limits
SELECT
    account, user_name, partition, tres, before_minutes, after_minutes, original_minutes, is_release,
    sequence IN (SELECT sequence FROM internal.completed_limits WHERE cluster = $cluster)
FROM internal.limit_changes
WHERE cluster = $cluster
QUALIFY row_number() OVER (PARTITION BY account, user_name, partition, tres ORDER BY sequence DESC, changed_at DESC) = 1;

-- name: last_limit_sequence
SELECT coalesce(max(sequence), 0) FROM internal.limit_changes WHERE cluster = $cluster;
