-- When each job was last listed as running.

-- name: drop_old
DELETE FROM internal.heartbeats WHERE rowid IN (
    SELECT rowid FROM internal.heartbeats
    QUALIFY row_number() OVER (PARTITION BY cluster, key, import_number, is_from_controller ORDER BY seen_at DESC, block DESC) > 1
);

-- name: latest
SELECT key, is_from_controller, max(seen_at)
FROM internal.heartbeats
WHERE cluster = $cluster AND key BETWEEN $least AND $greatest AND key IN (FROM wanted)
    AND coalesce(import_number, 0) NOT IN (SELECT unnest(internal.items($retracted))::UINTEGER)
GROUP BY ALL;
