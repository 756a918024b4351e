-- The names that a ledger has seen, of one cluster or of all.

-- name: account
SELECT cluster, account AS name FROM internal.runs
UNION SELECT cluster, unnest([account, parent]) FROM internal.associations
UNION SELECT cluster, account FROM internal.rates
UNION SELECT cluster, account FROM internal.flat_charges
UNION SELECT cluster, account FROM internal.grants
UNION SELECT cluster, name FROM internal.placed_attributes WHERE owner = 'account'
UNION SELECT NULL, 'root'

-- name: user
SELECT cluster, user_name AS name FROM internal.runs UNION SELECT cluster, user_name FROM internal.associations
UNION SELECT cluster, if(owner = 'user', name, value) FROM internal.placed_attributes WHERE owner = 'user' OR key = 'pi'

-- name: partition
SELECT cluster, partition AS name FROM internal.runs
UNION SELECT cluster, partition FROM internal.associations
UNION SELECT cluster, partition FROM internal.rates

-- name: QOS
SELECT cluster, lower(qos) AS name FROM internal.runs
UNION SELECT cluster, lower(name) FROM internal.qos
UNION SELECT cluster, qos FROM internal.rates

-- name: reservation
SELECT cluster, name FROM internal.reservations
UNION SELECT cluster, reservation FROM internal.runs
UNION SELECT cluster, reservation FROM internal.rates
UNION SELECT NULL, 'all'

-- name: TRES
SELECT cluster, unnest(map_keys(other_tres)) AS name FROM internal.runs
UNION SELECT cluster, unnest(map_keys(other_tres)) FROM internal.steps
UNION SELECT cluster, tres FROM internal.tres_names
UNION SELECT cluster, tres FROM internal.tres_table
UNION SELECT cluster, tres FROM internal.tres_rates
UNION SELECT NULL, unnest(['cpu', 'mem', 'node', 'billing', 'energy', 'gres/gpu', 'gres/mps', 'gres/shard'])

-- name: known
SELECT DISTINCT name FROM ({names}) WHERE name IS NOT NULL AND coalesce(cluster = $cluster, true);

-- name: nested
-- Pairs each account with every account that was its ancestor at some time between two dates.
WITH RECURSIVE parents AS (
    SELECT DISTINCT cluster, account, parent FROM internal.associations
    WHERE user_name IS NULL AND parent IS NOT NULL AND coalesce(cluster = $cluster, true)
        AND coalesce(valid_until > epoch($from::DATE), true) AND coalesce(valid_from < epoch($to::DATE), true)
), nested AS (
    FROM parents
    UNION
    SELECT nested.cluster, nested.account, parents.parent
    FROM nested JOIN parents ON (nested.cluster, nested.parent) = (parents.cluster, parents.account)
)
SELECT DISTINCT account, parent FROM nested;

-- name: renamed
SELECT former, name FROM internal.renames WHERE kind = $kind AND coalesce(cluster = $cluster, true);
