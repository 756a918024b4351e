-- Reading attributes.

-- name: list
SELECT
    cluster, name, key, value, nullif(set_on, name) AS inherited_from,
    to_timestamp(valid_from) AS valid_from, to_timestamp(valid_until) AS valid_until
FROM internal.attributes
WHERE owner = $owner AND coalesce(cluster = $cluster, true) AND ($names IS NULL OR name IN internal.items($names))
ORDER BY cluster, name, key, valid_from;

-- name: members
WITH roles AS (
    SELECT cluster, account, user_name, 'member' AS role FROM internal.associations
    WHERE user_name IS NOT NULL AND valid_until IS NULL AND NOT coalesce(is_deleted, false)
    UNION
    SELECT cluster, account, user_name, 'coordinator' FROM internal.coordinators
    UNION
    SELECT cluster, name, value, 'pi' FROM internal.attributes
    WHERE owner = 'account' AND key = 'pi' AND valid_from <= $now AND coalesce($now < valid_until, true)
), names AS (
    SELECT cluster, name AS user_name, value AS full_name FROM internal.attributes
    WHERE owner = 'user' AND key = 'name' AND valid_from <= $now AND coalesce($now < valid_until, true)
)
SELECT cluster, account, user_name, full_name, role
FROM roles LEFT JOIN names USING (cluster, user_name)
WHERE coalesce(cluster = $cluster, true) AND ($accounts IS NULL OR account IN internal.items($accounts))
  AND ($users IS NULL OR user_name IN internal.items($users))
ORDER BY cluster, account, user_name, role;

-- name: keys
SELECT DISTINCT key FROM internal.attributes WHERE owner = $owner ORDER BY key;

-- name: values
SELECT DISTINCT value FROM internal.attributes WHERE owner = $owner AND key = $key AND value IS NOT NULL ORDER BY value;

-- name: centre
FROM internal.centre ORDER BY key;

-- name: overridden_by_merge
SELECT key, former.value, kept.value
FROM internal.attributes AS kept JOIN internal.attributes AS former USING (cluster, owner, key)
WHERE owner = 'account' AND coalesce(cluster = $cluster, true)
    AND kept.name = $name AND kept.set_on <> kept.name AND kept.valid_until IS NULL
    AND former.name = $former AND former.set_on = former.name AND former.valid_until IS NULL
    AND kept.value <> former.value
ORDER BY key <> 'pi', key LIMIT 1;
