-- The table macros that reports are built on. docs/sql.md describes each column.
--
-- `edges` lists the periods' boundaries in order, in UTC, and `days` the date on which each begins.

CREATE MACRO internal.edge_s(edges, position) AS epoch(edges[position]::TIMESTAMP)::BIGINT;

-- Runs are joined to periods on a bucket number, where a bucket is about one period long. A join on
-- time ranges is seven times slower.
CREATE MACRO internal.bucket(edges, t) AS (t - internal.edge_s(edges, 1))
    // greatest((internal.edge_s(edges, -1) - internal.edge_s(edges, 1)) // greatest(len(edges) - 1, 1), 1);

-- Slurm puts a star before a WCKey that a job got by default.
CREATE MACRO internal.wckey_name(wckey) AS nullif(ltrim(wckey, '*'), '');

CREATE MACRO periods(edges, days := NULL) AS TABLE
SELECT period_from, period_to, period_from AT TIME ZONE 'UTC' AS hour, day, day[:7] AS month,
    day[:4] || '-Q' || ((day[6:7]::INTEGER + 2) // 3) AS quarter, day[:4] AS year
FROM (
    SELECT
        unnest((edges::TIMESTAMP[])[:-2]) AS period_from, unnest((edges::TIMESTAMP[])[2:]) AS period_to,
        unnest(days::VARCHAR[]) AS day
);

CREATE MACRO runs_during(edges, days := NULL, with_undated := false) AS TABLE
WITH buckets AS (
    SELECT *, unnest(range(internal.bucket(edges, from_s), internal.bucket(edges, to_s - 1) + 1)) AS bucket
    FROM (SELECT *, epoch(period_from)::BIGINT AS from_s, epoch(period_to)::BIGINT AS to_s FROM periods(edges, days))
), spans AS NOT MATERIALIZED (
    SELECT
        *, internal.bucket(edges, greatest(started_at, internal.edge_s(edges, 1))) AS first_bucket,
        internal.bucket(edges, least(held_until, internal.edge_s(edges, -1)) - 1) AS last_bucket
    FROM internal.runs
    WHERE started_at < internal.edge_s(edges, -1) AND held_until >= internal.edge_s(edges, 1) AND (is_charged OR is_refunded)
        AND NOT is_undated
), cut AS (
    SELECT *, greatest(started_at, from_s) AS a, least(held_until, to_s) AS b
    FROM (
        SELECT *, first_bucket AS bucket FROM spans
        UNION ALL
        SELECT *, unnest(range(first_bucket + 1, last_bucket + 1)) FROM spans WHERE last_bucket > first_bucket
    )
    JOIN buckets USING (bucket)
    -- A run that took no time counts in the period in which it started.
    WHERE (b > a OR (started_at = a AND a < to_s)) AND bucket = internal.bucket(edges, a)
), parts AS (
    SELECT
        *, b - a AS held_s,
        internal.ran_s(started_at, held_until, elapsed_s, suspended_s, suspensions, b)
            - internal.ran_s(started_at, held_until, elapsed_s, suspended_s, suspensions, a) AS ran_s,
        held_until - started_at AS span_s, a = started_at AS is_first, b = held_until AS is_last
    FROM cut
    UNION ALL BY NAME
    SELECT *, elapsed_s + suspended_s AS held_s, elapsed_s AS ran_s, elapsed_s + suspended_s AS span_s, true AS is_last
    FROM internal.runs
    WHERE with_undated AND is_undated AND (is_charged OR is_refunded)
)
SELECT
    cluster, job, name, user_name, user_name AS "user", account, partition, qos, state, node_list, is_charged,
    internal.utc(parts.started_at) AS started_at, internal.utc(parts.ended_at) AS ended_at, correction_notes,
    cpus, nodes, gpus, mem_mib, billing, other_tres, hour, day, month, held_s, ran_s,
    if(is_first AND NOT follows_resize, a - coalesce(nullif(eligible_at, 0), submitted_at), NULL) AS waited_s,
    -- Slurm reports 0 for what it does not measure, and reports a step's usage only when the step
    -- ends.
    if(is_last, nullif(parts.energy_joules, 0), NULL) AS energy_joules,
    coalesce(measured_cpu, if(has_ended, cpu_used_us / 1e6 / nullif(elapsed_s, 0) / nullif(cpus, 0), NULL)) AS cpu_efficiency,
    coalesce(measured_memory, if(has_ended, nullif(peak_memory_bytes, 0) / nullif(mem_mib, 0) / 1048576, NULL)) AS memory_efficiency,
    coalesce(measured_gpu, if(has_ended, gpu_busy_s / nullif(span_s, 0) / nullif(gpus, 0), NULL)) AS gpu_efficiency,
    coalesce(cpus::HUGEINT * ran_s, undated_cpu_s) AS cpu_s, period_from, period_to, quarter, year,
    internal.wckey_name(wckey) AS wckey, if(cpus > 0, 1::BIGINT << ceil(log2(cpus))::BIGINT, cpus) AS size,
    1 AS jobs, coalesce(parts.started_at < from_s, false)::INTEGER AS jobs_carried_over,
    nodes::HUGEINT * held_s AS node_s, gpus::HUGEINT * held_s AS gpu_s, billing::HUGEINT * held_s AS billing_s,
    mem_mib::HUGEINT * held_s AS mem_s,
    [{'key': entry.key, 'value': entry.value::HUGEINT * held_s} FOR entry IN map_entries(other_tres)] AS other_s,
    family AS job_key, run::BIGINT + 1 AS run
FROM parts;

-- The charged runs' usage in each period.
CREATE MACRO totals_during(edges, days := NULL, with_undated := false) AS TABLE
SELECT
    cluster, account, user_name, "user", partition, qos, job, hour, day, month, period_from, period_to,
    jobs, jobs_carried_over, cpu_s, node_s, gpu_s, billing_s, mem_s, other_s, energy_joules, quarter, year, wckey, size, is_charged,
    job_key, run
FROM runs_during(edges, days, with_undated)
WHERE is_charged;

-- An attribute of an account or of a user, at a moment.
CREATE MACRO attribute_at(of_cluster, of_owner, of_name, of_key, moment) AS (
    SELECT value FROM attributes AS spell
    WHERE spell.cluster = of_cluster AND spell.owner = of_owner AND spell.name = of_name AND spell.key = of_key
        AND spell.valid_from <= moment AND coalesce(moment < spell.valid_until, true)
);

-- Whether an account was one of some accounts at a moment, or below one.
CREATE MACRO is_within(of_cluster, of_account, ancestors, moment) AS
list_contains(ancestors, 'root') OR coalesce(list_contains(ancestors, of_account), false) OR EXISTS (
    FROM account_lineage AS spell
    WHERE spell.cluster = of_cluster AND spell.account = of_account AND list_contains(ancestors, spell.ancestor)
        AND coalesce(spell.valid_from <= moment, true) AND coalesce(moment < spell.valid_until, true)
);

-- Each account's path from the top of its tree, at each of some moments.
CREATE MACRO accounts_at(moments) AS TABLE
WITH RECURSIVE histories AS (
    SELECT *, valid_from = min(valid_from) OVER (PARTITION BY cluster, account) AS is_first
    FROM internal.associations WHERE user_name IS NULL AND partition IS NULL
), parents AS (
    SELECT moment, cluster, account, parent
    FROM histories, (SELECT unnest(moments::TIMESTAMP[]) AS moment)
    WHERE (is_first OR valid_from <= epoch(moment)) AND coalesce(valid_until > epoch(moment), true)
), upwards AS (
    SELECT moment, cluster, account, [account] AS path, parent FROM parents
    UNION ALL
    SELECT below.moment, below.cluster, below.account, list_prepend(below.parent, path), above.parent
    FROM upwards AS below
    LEFT JOIN parents AS above ON (above.moment, above.cluster, above.account) = (below.moment, below.cluster, below.parent)
    WHERE NOT list_contains(path, below.parent)
)
SELECT moment, cluster, account, arg_max(path, len(path)) AS path FROM upwards GROUP BY ALL;
