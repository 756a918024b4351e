-- As `sledger report gpus --by cluster,month`.
WITH held AS (
    SELECT cluster, month, split_part(tres, ':', 1) AS gres, split_part(tres, ':', 2) AS type, sum(tres_seconds) AS seconds
    FROM usage_hourly
    WHERE split_part(tres, ':', 1) IN ('gres/gpu', 'gres/shard', 'gres/mps')
    GROUP BY ALL
), parts AS (
    -- A GRES's total includes its types, so the untyped part is what they leave of it.
    SELECT *, seconds - if(type = '', sum(if(type = '', 0, seconds)) OVER (PARTITION BY cluster, month, gres), 0) AS own_seconds
    FROM held
)
SELECT
    cluster, month,
    if(gres = 'gres/gpu' AND type RLIKE '[0-9]g[.][0-9]+gb', 'mig', substr(gres, 6)) AS kind,
    if(type = '', '(untyped)', type) AS model,
    own_seconds / 3600 AS gpu_hours
FROM parts
WHERE own_seconds > 0
ORDER BY ALL
