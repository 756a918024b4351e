-- The store's position in the journal, and its index of that journal.

-- name: start
INSERT INTO internal.state VALUES ($version, $journal_id, 0);

-- name: state
SELECT version, journal_id, position FROM internal.state;

-- name: advance
UPDATE internal.state SET position = $position;

-- name: start_import
INSERT INTO internal.imports (import_number, received_at, file, format, timezone)
VALUES ($number, $received_at, $file, $format, $timezone);

-- name: finish_import
UPDATE internal.imports
SET jobs = $jobs, steps = $steps, facts = $facts, new = $new, already_known = $already_known, rejected = $rejected
WHERE import_number = $number;

-- name: last_import
SELECT coalesce(max(import_number), 0) FROM internal.imports;

-- name: want
-- The keys that the next statements are about. A long list is slow as a parameter.
CREATE OR REPLACE TEMP TABLE wanted (key UBIGINT);

-- name: spans
SELECT key, alias, import_number, block, start, "end"
FROM internal.spans
WHERE cluster = $cluster AND block >= $position AND key BETWEEN $least AND $greatest
    AND key IN (FROM wanted);

-- name: site_spans
SELECT block, start, "end" FROM internal.site_spans WHERE block >= $position;

-- name: site_spans_at
SELECT block, start, "end" FROM internal.site_spans
WHERE cluster = $cluster AND coalesce(as_of, 0) IN (SELECT unnest(internal.items($times))::BIGINT);

-- name: repeats
SELECT block, start, "end"
FROM internal.repeats
WHERE noted_at < $before AND coalesce(import_number, 0) NOT IN (SELECT unnest(internal.items($retracted))::UINTEGER)
    AND block IN (
        SELECT block FROM internal.spans
        WHERE import_number IN (SELECT unnest(internal.items($retracted))::UINTEGER)
    );

-- name: keys_since
-- Key 0 means that site facts or corrections have arrived.
SELECT cluster, key FROM internal.spans WHERE block >= $position;

-- name: keys_of_import
SELECT cluster, key FROM internal.spans WHERE import_number = $number AND key > 0
UNION
SELECT cluster, key
FROM internal.spans JOIN internal.repeats USING (block)
WHERE repeats.import_number = $number AND key > 0 AND spans.start < repeats."end" AND repeats.start < spans."end";

-- name: outdated_copies
-- The imports of the same ledger as `$import`, from when it had retracted other imports than now.
SELECT DISTINCT earlier.import_number
FROM internal.progress AS earlier JOIN internal.progress AS latest USING (part)
JOIN internal.imports ON imports.import_number = earlier.import_number
WHERE latest.import_number = $import AND earlier.position <> latest.position AND format = 'ledger' AND NOT is_retracted
ORDER BY 1;

-- name: progress
-- Where an interrupted import of a source can resume. Progress from before the last finished or
-- retracted import of that source is ignored.
SELECT part, arg_max(position, block)
FROM internal.progress JOIN internal.imports USING (import_number)
WHERE file = $file AND import_number > (
    SELECT coalesce(max(import_number), 0) FROM internal.imports WHERE file = $file AND (new IS NOT NULL OR is_retracted)
)
GROUP BY part;

-- name: note_cluster
INSERT INTO internal.import_clusters (SELECT $number, $cluster EXCEPT FROM internal.import_clusters);

-- name: indexed_clusters
SELECT DISTINCT cluster FROM internal.spans WHERE key > 0 ORDER BY cluster;

-- name: site_events
SELECT restated_at, event FROM internal.site_events;

-- name: drop_site_events
DELETE FROM internal.site_events WHERE is_association = $is_association;
