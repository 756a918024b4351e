-- Comparing each controller's latest sshare listing with the ledger's usage.

-- name: latest
SELECT cluster, max(seen_at) FILTER (NOT coalesce(is_retracted, false)), max(block)
FROM internal.listings LEFT JOIN internal.imports USING (import_number)
GROUP BY cluster;

-- name: clear
DELETE FROM internal.uncharged WHERE cluster = $cluster;

-- name: listing
SELECT account, user_name, partition, max(raw_usage)
FROM internal.listed_usage LEFT JOIN internal.imports USING (import_number)
WHERE cluster = $cluster AND seen_at = $at AND user_name IS NOT NULL AND NOT coalesce(is_retracted, false)
GROUP BY ALL
ORDER BY ALL;
