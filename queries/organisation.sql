-- Reading attributes.

-- name: list
SELECT
    cluster, name, key, value, nullif(set_on, name) AS inherited_from,
    to_timestamp(valid_from) AS valid_from, to_timestamp(valid_until) AS valid_until
FROM internal.attributes
WHERE owner = $owner AND coalesce(cluster = $cluster, true) AND ($names IS NULL OR name IN internal.items($names))
ORDER BY cluster, name, key, valid_from;

-- name: keys
SELECT DISTINCT key FROM internal.attributes WHERE owner = $owner ORDER BY key;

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
