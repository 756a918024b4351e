-- A live site of 120,000 jobs a day, of which about 20,000 run at once. Every value follows from a
-- job's number and the seed. The variables are `seed`, `first_at` and `days`.

CREATE TABLE settings AS SELECT getvariable('seed') AS seed;

CREATE MACRO draw(number, what, below) AS (hash(number, what, (FROM settings)) % below)::BIGINT;

CREATE TABLE runs AS
WITH numbered AS (
    SELECT
        number, getvariable('first_at') + number * 86400 // 120000 AS started_at,
        -- A quarter of the jobs are tasks of arrays of 5,000.
        if(number % 20000 BETWEEN 500 AND 5499, number % 20000 - 500, NULL) AS task,
        if(task IS NULL, number, number - task) AS first_number
    FROM range(getvariable('days') * 120000) AS numbers(number)
), jobs AS (
    SELECT
        -- As in Slurm, an array's last task keeps the array's id.
        1000 + if(task IS NULL, number, first_number + (task + 1) % 5000) AS job_id,
        if(task IS NULL, NULL, 1000 + first_number) AS array_id, task,
        getvariable('first_at') + first_number * 86400 // 120000 - 1 - draw(first_number, 'wait', 50) AS submitted_at,
        started_at, if(number % 100000 = 10000, 20000, 0) AS numbered_steps,
        started_at + CASE
            WHEN numbered_steps > 0 THEN 86400
            WHEN draw(number, 'months', 5000) = 0 THEN 30 * 86400 + draw(number, 'length', 90 * 86400)
            WHEN draw(number, 'kind', 10) < 6 THEN 60 + draw(number, 'length', 19 * 60)
            WHEN draw(number, 'kind', 10) < 9 THEN 3600 + draw(number, 'length', 6 * 3600)
            ELSE 8 * 3600 + draw(number, 'length', 32 * 3600)
        END AS ended_at,
        -- A few users run most of the jobs.
        (18000 * pow(draw(first_number, 'user', 1000000) / 1e6, 4))::BIGINT % 18000 AS user_number,
        [1, 1, 1, 2, 4, 8, 16][1 + draw(first_number, 'cpus', 7)] AS cpus,
        (draw(first_number, 'gpus', 25) = 0)::BIGINT AS gpus,
        draw(number, 'node', 2000) AS node, if(draw(number, 'fate', 12) = 0, 'FAILED', 'COMPLETED') AS state
    FROM numbered
), scrontab AS (
    -- Twenty entries, each of which runs for 30 seconds in every ten minutes.
    SELECT
        entry AS job_id, getvariable('first_at') + 600 * turn + entry AS started_at, started_at - 570 AS submitted_at,
        started_at + 30 AS ended_at, 0 AS numbered_steps, entry AS user_number, 1 AS cpus, 0 AS gpus, entry AS node,
        'COMPLETED' AS state
    FROM range(1, 21) AS entries(entry), range(getvariable('days') * 144) AS turns(turn)
)
FROM jobs UNION ALL BY NAME FROM scrontab;

-- A run has a NULL `step`. Each has the steps batch and extern.
CREATE VIEW records AS
WITH unnamed AS (
    SELECT *, unnest([NULL, 'batch', 'extern']) AS step, unnest([-3, -2, -1]) AS position FROM runs
    UNION ALL BY NAME
    SELECT * REPLACE (started_at + 4 * position AS started_at, started_at + 4 * position + 3 AS ended_at), position::VARCHAR AS step
    FROM (SELECT *, unnest(range(numbered_steps)) AS position FROM runs WHERE numbered_steps > 0)
)
SELECT
    *, 'u' || user_number AS user_name, 'a' || user_number % 2000 AS account, if(gpus > 0, 'gpu', 'cpu') AS partition,
    'n' || node AS node_list,
    format('billing={0},cpu={0},{1}mem={2}G,node=1', cpus, if(gpus > 0, 'gres/gpu=1,', ''), 4 * cpus) AS alloc_tres,
    if(step = 'extern', 0, cpus * (ended_at - started_at) * draw((job_id, started_at), 'use', 1000)) AS cpu_ms,
    if(step IS NULL, NULL, draw((job_id, started_at, position), 'memory', 4000000 * cpus)) AS max_rss_kib
FROM unnamed;

-- What sacct prints at the time `until`, of all that has run after `since`.
CREATE MACRO dump(since, until) AS TABLE
SELECT
    concat_ws('.', coalesce(array_id || '_' || task, job_id::VARCHAR), step) AS JobID, concat_ws('.', job_id, step) AS JobIDRaw,
    'live' AS Cluster, coalesce(step, 'run' || user_number % 97) AS JobName, if(step IS NULL, user_name, NULL) AS "User",
    account AS Account, if(step IS NULL, partition, NULL) AS Partition, if(step IS NULL, 'normal', NULL) AS QOS,
    if(ended_at <= until, state, 'RUNNING') AS State, if(step IS NULL, submitted_at, started_at) AS Submit, Submit AS Eligible,
    started_at AS Start, if(ended_at <= until, ended_at::VARCHAR, 'Unknown') AS "End", least(ended_at, until) - started_at AS ElapsedRaw,
    node_list AS NodeList, alloc_tres AS AllocTRES,
    if(ended_at <= until, format('{}:{:02}.{:03}', cpu_ms // 60000, cpu_ms // 1000 % 60, cpu_ms % 1000), '00:00:00') AS TotalCPU,
    if(ended_at <= until, max_rss_kib || 'K', NULL) AS MaxRSS
FROM records
WHERE started_at <= until AND ended_at > since
ORDER BY job_id, submitted_at, position;

-- Runs, steps, CPU-seconds and GPU-seconds, up to the time `until`.
CREATE MACRO totals(until) AS TABLE
SELECT
    count(*) FILTER (step IS NULL), count(step),
    sum(cpus * (least(ended_at, until) - started_at)) FILTER (step IS NULL),
    sum(gpus * (least(ended_at, until) - started_at)) FILTER (step IS NULL)
FROM records
WHERE started_at <= until;
