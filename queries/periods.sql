-- Where a period must be cut, so that each of its parts has one price for any usage.

-- name: price_changes
SELECT DISTINCT unnest([valid_from, valid_until]) FROM internal.rates WHERE coalesce(cluster = $cluster, true);

-- name: has_account_prices
SELECT EXISTS (FROM internal.rates WHERE coalesce(cluster = $cluster, true) AND account <> 'root' AND tres NOT LIKE 'fee%');

-- name: account_moves
WITH history AS (
    SELECT valid_from, valid_until, parent, lag(parent, 1, parent) OVER own AS former_parent, lead(valid_from) OVER own AS next_from
    FROM internal.associations WHERE user_name IS NULL AND partition IS NULL AND cluster = $cluster
    WINDOW own AS (PARTITION BY cluster, account ORDER BY valid_from)
)
SELECT valid_from FROM history WHERE parent IS DISTINCT FROM former_parent
UNION
SELECT unnest(list_distinct([valid_until, next_from])) FROM history WHERE valid_until IS DISTINCT FROM next_from;
