-- The jobs that had a no_consume GRES, such as a file system's tag
WITH tagged AS (
    SELECT *, [entry.key FOR entry IN map_entries(other_tres) IF entry.key LIKE 'gres/%' AND entry.value = 0] AS tags
    FROM {runs}
    WHERE is_charged AND cardinality(other_tres) > 0 AND jobs = 1
)
SELECT
    {by}
    gres, job, user_name, state, node_list,
    started_at AT TIME ZONE 'UTC' AS started_at, ended_at AT TIME ZONE 'UTC' AS ended_at
FROM (SELECT *, unnest(tags) AS gres FROM tagged)
-- A typed tag is also recorded without its type. List only the typed one.
WHERE len([tag FOR tag IN tags IF starts_with(tag, gres || ':')]) = 0
    AND gres NOT IN ('gres/gpumem', 'gres/gpuutil')
ORDER BY ALL;
