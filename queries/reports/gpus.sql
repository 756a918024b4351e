-- GPU hours by model, with MIG instances, shards and MPS apart
WITH held AS (
    SELECT *, unnest(map_entries(other_tres)) AS entry
    FROM {runs}
    WHERE is_charged AND cardinality(other_tres) > 0
), sums AS (
    SELECT
        {by}
        split_part(entry.key, ':', 1) AS gres, split_part(entry.key, ':', 2) AS type,
        -- A GRES's total includes its types, so the untyped part is the total minus the typed
        -- counts.
        if(type <> '', entry.value, entry.value - coalesce(list_sum(
            [other.value FOR other IN map_entries(other_tres) IF starts_with(other.key, entry.key || ':')]
        ), 0)) AS count,
        coalesce(other_parts[gres], 0) + if(type = '', 0, coalesce(other_parts[entry.key], 0)) AS parts_a_second, cost_parts, -- priced
        held_s, jobs
    FROM held
    WHERE gres IN ('gres/gpu', 'gres/shard', 'gres/mps')
)
SELECT
    {by}
    if(gres = 'gres/gpu' AND regexp_matches(type, '[0-9]g\.[0-9]+gb'), 'mig', gres[6:]) AS kind,
    if(type = '', '(untyped)', type) AS model,
    sum(jobs)::BIGINT AS jobs,
    try_cast(sum(count::HUGEINT * held_s) AS BIGINT) AS gpu_seconds,
    sum(count::HUGEINT * held_s) / 3600 AS gpu_hours,
    cost_of(sum(count::HUGEINT * held_s * parts_a_second) FILTER (cost_parts IS NOT NULL)) AS cost, -- priced
FROM sums
WHERE count > 0
GROUP BY ALL
ORDER BY ALL;
