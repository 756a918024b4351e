-- What arrives without an import: heartbeats, Kafka's offsets, and quarantined messages.

-- name: drop_old_heartbeats
DELETE FROM internal.heartbeats WHERE rowid IN (
    SELECT rowid FROM internal.heartbeats
    QUALIFY row_number() OVER (PARTITION BY cluster, key, import_number ORDER BY seen_at DESC, block DESC) > 1
);

-- name: heartbeats
SELECT key, max(seen_at)
FROM internal.heartbeats
WHERE cluster = $cluster AND key BETWEEN $least AND $greatest AND key IN (FROM wanted)
    AND coalesce(import_number, 0) NOT IN (SELECT unnest(internal.items($retracted))::UINTEGER)
GROUP BY key;

-- name: drop_old_offsets
DELETE FROM internal.offsets WHERE rowid IN (
    SELECT rowid FROM internal.offsets QUALIFY row_number() OVER (PARTITION BY topic, partition ORDER BY block DESC) > 1
);

-- name: offsets
SELECT topic, partition, topic_id, clusters, next, leader_epoch FROM internal.offsets;

-- name: gap_messages
SELECT message FROM internal.gaps;

-- name: drop_old_cursors
DELETE FROM internal.progress WHERE rowid IN (
    SELECT rowid FROM internal.progress WHERE import_number IS NULL
    QUALIFY row_number() OVER (PARTITION BY part ORDER BY block DESC) > 1
);

-- name: cursors
SELECT part, position FROM internal.progress WHERE import_number IS NULL;

-- name: release
DELETE FROM internal.quarantine
WHERE block || ':' || start IN (SELECT unnest(internal.items($places)));

-- name: quarantined
SELECT block, start, "end" FROM internal.quarantine WHERE $topic IS NULL OR topic = $topic ORDER BY block, start;
