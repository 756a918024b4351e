-- The jobs that had a no_consume GRES, such as a file system's tag
, tags AS (
    SELECT *, [entry.key FOR entry IN map_entries(other_tres) IF entry.key LIKE 'gres/%' AND entry.value = 0] AS tags
    FROM parts
), tagged AS (
    SELECT *, unnest(tags) AS gres FROM tags
)
SELECT
    {by}
    gres, job, user_name, state, node_list, to_timestamp(started_at) AS started_at, to_timestamp(ended_at) AS ended_at
FROM tagged
-- A typed tag stands for its untyped twin.
WHERE len([tag FOR tag IN tags IF starts_with(tag, gres || ':')]) = 0
    AND gres NOT IN ('gres/gpumem', 'gres/gpuutil')
ORDER BY ALL;
