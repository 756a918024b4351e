-- Comparing each controller's latest sshare listing with the ledger's usage.

-- name: has_listings
SELECT count(*) > 0 FROM internal.listings;

-- name: due
-- The clusters to compare again, because their listing or their usage before it has changed.
WITH latest AS (
    SELECT cluster, max(seen_at) FILTER (NOT coalesce(is_retracted, false)) AS seen_at, max(block) AS block
    FROM internal.listings LEFT JOIN internal.imports USING (import_number)
    GROUP BY cluster
)
SELECT cluster, seen_at FROM latest
WHERE $has_learned OR block >= $position
    OR EXISTS (FROM changed_periods AS changed WHERE changed.cluster = latest.cluster AND started_at < seen_at);

-- name: clear
DELETE FROM internal.uncharged WHERE cluster = $cluster;

-- name: listing
SELECT account, user_name, partition, max(raw_usage)
FROM internal.listed_usage LEFT JOIN internal.imports USING (import_number)
WHERE cluster = $cluster AND seen_at = $at AND user_name IS NOT NULL AND NOT coalesce(is_retracted, false)
GROUP BY ALL
ORDER BY ALL;
