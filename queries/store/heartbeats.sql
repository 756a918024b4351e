-- When each job was last listed as running.

-- name: rosters
SELECT recorded_cluster, source, import_number, seen_at, block, job_id_steps FROM internal.heartbeats WHERE job_id_steps IS NOT NULL;

-- name: drop_rosters
DELETE FROM internal.heartbeats WHERE job_id_steps IS NOT NULL AND recorded_cluster IN internal.items($clusters);

-- name: last_listings
SELECT job_id, is_from_controller, max(seen_at)
FROM internal.last_listings
WHERE cluster = $cluster AND block >= $position
    AND job_id BETWEEN ($least::UBIGINT >> 32)::UINTEGER AND ($greatest::UBIGINT >> 32)::UINTEGER
    AND job_id::UBIGINT << 32 IN (FROM wanted)
    AND coalesce(import_number, 0) NOT IN (SELECT unnest(internal.items($retracted))::UINTEGER)
GROUP BY ALL;

-- name: listed_since
SELECT cluster, job_id::UBIGINT << 32 AS key FROM internal.last_listings WHERE block >= $position;

-- name: listed_by_import
SELECT cluster, job_id::UBIGINT << 32 AS key FROM internal.last_listings WHERE import_number = $number;
