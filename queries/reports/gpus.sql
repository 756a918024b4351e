-- GPU hours by model; with the untyped ones, they add up to the total
, typed AS (
    SELECT *, [entry FOR entry IN map_entries(other_tres) IF entry.key LIKE 'gres/gpu:%'] AS models
    FROM parts
    WHERE gpus > 0
), by_model AS (
    SELECT *, unnest(list_append(models, {
        'key': 'gres/gpu:(untyped)',
        'value': gpus - coalesce(list_sum([entry.value FOR entry IN models]), 0)::BIGINT
    })) AS entry
    FROM typed
)
SELECT
    {by}
    entry.key[length('gres/gpu:') + 1:] AS model,
    count(*) AS jobs,
    sum(entry.value * held_s)::BIGINT AS gpu_seconds,
    sum(entry.value * held_s) / 3600 AS gpu_hours
FROM by_model
WHERE entry.value > 0
GROUP BY ALL
ORDER BY ALL;
