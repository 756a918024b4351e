-- Kafka's offsets, collectors' cursors, and quarantined messages.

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

-- name: erasures
SELECT block, start, "end" FROM internal.erasures ORDER BY block, start;
