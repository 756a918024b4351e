-- What fair-share reads. `internal.share_days` is kept by store/rollup.sql.

-- name: settings
SELECT key, valid_from, value FROM internal.settings WHERE cluster = $cluster ORDER BY key, valid_from;

-- name: usage_factors
SELECT name, valid_from, usage_factor FROM internal.qos
WHERE cluster = $cluster AND usage_factor IS NOT NULL ORDER BY name, valid_from;

-- name: associations
-- The associations at a given time. For a time before the first listing, that listing is used.
WITH own AS (FROM internal.associations WHERE cluster = $cluster),
    moment AS (SELECT greatest($at, min(valid_from)) AS seen_at FROM own)
SELECT account, user_name, partition, id, parent, shares, grp_tres_mins, is_deleted
FROM own, moment
WHERE valid_from <= seen_at AND coalesce(valid_until > seen_at, true);

-- name: lives
-- The associations of each user whose associations in an account have changed: one was removed
-- while others remain, one was removed and added again, or they were added at different times and
-- one of them is for all partitions.
WITH each_one AS (
    SELECT
        account, user_name, partition, max(id) AS id, min(valid_from) AS listed_at,
        max(valid_from) FILTER (is_deleted) AS removed_at, arg_max(is_deleted, valid_from) AS is_gone
    FROM internal.associations
    WHERE cluster = $cluster AND user_name IS NOT NULL AND valid_from <= $at
    GROUP BY ALL
)
SELECT account, user_name, partition, id, removed_at
FROM each_one
WINDOW own AS (PARTITION BY account, user_name)
QUALIFY (bool_or(removed_at IS NOT NULL) OVER own AND NOT bool_and(is_gone) OVER own)
    OR (bool_or(partition IS NULL) OVER own AND min(listed_at) OVER own < max(listed_at) OVER own);

-- name: of_users
user_name IN (SELECT unnest(internal.items($users)))

-- name: days
SELECT until, payer, usage FROM internal.share_days WHERE cluster = $cluster AND period >= $from AND period < $to;

-- name: charges
-- The runs that can explain a difference from the controller's usage: those that were corrected,
-- those that may have been running, those whose UsageFactor is uncertain, and all runs of the given
-- accounts.
SELECT
    account, user_name, partition, qos, job, started_at, held_until, has_ended, billing_rate,
    is_refunded, is_corrected, recorded_account, association_id
FROM internal.runs
WHERE cluster = $cluster AND started_at < $to AND held_until >= $from AND has_run AND (is_charged OR is_refunded)
    AND (
        is_corrected OR NOT has_ended OR held_until >= $running_since OR account IN internal.items($accounts)
        OR (started_at < $doubtful_to AND held_until > $doubtful_from)
    )
ORDER BY started_at, job;
