-- The views that users query. docs/sql.md describes each column.

CREATE MACRO internal.utc(epoch_s) AS make_timestamp(epoch_s * 1000000);

-- Splits a list parameter, which is passed as one string with the ASCII unit separator between
-- items.
CREATE MACRO internal.items(list) AS string_split(nullif(list, ''), chr(31));

CREATE MACRO internal.tres_of(cpus, mem_mib, nodes, billing, other_tres) AS list_concat(
    [
        {'key': 'cpu', 'value': cpus}, {'key': 'mem', 'value': mem_mib},
        {'key': 'node', 'value': nodes}, {'key': 'billing', 'value': billing}
    ],
    map_entries(other_tres)
);

-- The seconds from a run's start to `t`, less its dated suspensions.
CREATE MACRO internal.unsuspended_s(started_at, suspensions, t) AS
    t - started_at - coalesce(list_sum([least(s.value, t) - least(s.key, t) FOR s IN map_entries(suspensions)]), 0);

-- sacct prints a number, or nobody, for a user who has been deleted.
CREATE MACRO internal.login(user_name) AS if(regexp_full_match(user_name, '[0-9]+|nobody'), NULL, user_name);

-- The seconds for which a run had its CPUs, up to `t`. A dump gives only the total time suspended,
-- so that is spread evenly over the run, in whole seconds that add up exactly however the run is
-- split.
CREATE MACRO internal.ran_s(started_at, held_until, elapsed_s, suspended_s, suspensions, t) AS CASE
    WHEN suspended_s = 0 THEN t - started_at
    WHEN elapsed_s = 0 THEN 0
    ELSE (internal.unsuspended_s(started_at, suspensions, t)::HUGEINT * elapsed_s
        // internal.unsuspended_s(started_at, suspensions, held_until))::BIGINT
END;

-- Each TRES of each run that is charged. Energy is a measurement, and not held over time.
CREATE VIEW internal.charges AS
SELECT * EXCLUDE (entry), entry.key AS tres, entry.value AS count
FROM (
    SELECT
        cluster, family, run, account, user_name, partition, qos,
        started_at, held_until, elapsed_s, suspended_s, suspensions,
        unnest(internal.tres_of(cpus, mem_mib, nodes, billing, other_tres)) AS entry
    FROM internal.runs
    WHERE is_charged AND held_until > started_at
)
WHERE entry.value > 0 AND entry.key <> 'energy';

CREATE MACRO internal.tres_seconds(tres, count, started_at, held_until, elapsed_s) AS
    count::HUGEINT * if(tres = 'cpu', elapsed_s, held_until - started_at);

CREATE VIEW jobs AS
SELECT
    cluster, job, job_id::BIGINT AS job_id, user_name, account, partition, qos, name, state,
    internal.utc(submitted_at) AS submitted_at,
    internal.utc(started_at) AS started_at,
    internal.utc(ended_at) AS ended_at,
    elapsed_s,
    if(has_run, cpus, 0) AS cpus,
    if(has_run, nodes, 0) AS nodes,
    gpus,
    family AS job_key, run::BIGINT + 1 AS run,
    array_job_id::BIGINT AS array_job_id, array_task_id::BIGINT AS array_task_id,
    het_job_id::BIGINT AS het_job_id, het_job_offset::BIGINT AS het_job_offset,
    uid::BIGINT AS uid, group_name, exit_code,
    internal.utc(nullif(eligible_at, 0)) AS eligible_at,
    suspended_s,
    if(time_limit_minutes < 4294967294, time_limit_minutes::BIGINT * 60, NULL) AS time_limit_s,
    if(has_run, node_list, NULL) AS node_list,
    mem_mib, billing, req_mem_mib,
    cpu_used_us // 1000 AS total_cpu_ms,
    peak_memory_bytes / nullif(mem_mib, 0) / 1048576 AS memory_efficiency,
    nullif(energy_joules, 0) AS energy_joules, is_charged, req_tres,
    alloc_tres AS recorded_alloc_tres, alloc_gres AS recorded_alloc_gres,
    coalesce(other_fields, MAP {}) AS other_fields
FROM internal.runs
WHERE NOT is_spent;

CREATE VIEW steps AS
SELECT
    cluster, job, job_id::BIGINT AS job_id, step, state,
    internal.utc(started_at) AS started_at,
    internal.utc(ended_at) AS ended_at,
    elapsed_s, cpus, gpus, max_rss_bytes,
    family AS job_key, run::BIGINT + 1 AS run,
    name, exit_code, node_list, nodes, tasks::BIGINT AS tasks, mem_mib,
    cpu_used_us // 1000 AS total_cpu_ms,
    peak_memory_bytes / nullif(mem_mib, 0) / 1048576 AS memory_efficiency,
    nullif(energy_joules, 0) AS energy_joules,
    alloc_tres AS recorded_alloc_tres, alloc_gres AS recorded_alloc_gres,
    coalesce(other_fields, MAP {}) AS other_fields
FROM internal.steps;

CREATE VIEW job_tres AS
SELECT
    cluster, job, job_id::BIGINT AS job_id, entry.key AS tres, entry.value AS count,
    coalesce(tres_origins[entry.key], 'recorded') AS origin,
    family AS job_key, run::BIGINT + 1 AS run, internal.utc(started_at) AS started_at
FROM (SELECT *, unnest(internal.tres_of(cpus, mem_mib, nodes, billing, other_tres)) AS entry FROM internal.runs)
WHERE entry.value IS NOT NULL;

CREATE VIEW step_tres AS
SELECT
    cluster, job, job_id::BIGINT AS job_id, step, entry.key AS tres, entry.value AS count,
    coalesce(tres_origins[entry.key], 'recorded') AS origin,
    family AS job_key, run::BIGINT + 1 AS run, internal.utc(started_at) AS started_at
FROM (SELECT *, unnest(internal.tres_of(cpus, mem_mib, nodes, billing, other_tres)) AS entry FROM internal.steps)
WHERE entry.value IS NOT NULL;

CREATE VIEW usage_hourly AS
SELECT cluster, internal.utc(period) AS hour, account, user_name, partition, qos, tres, try_cast(sum(seconds) AS BIGINT) AS tres_seconds
FROM internal.hours JOIN internal.payers USING (cluster, payer) JOIN internal.tres_names USING (cluster, tres_id)
WHERE kind = 'job' AND tres <> 'energy'
GROUP BY ALL;

CREATE VIEW usage_daily AS
SELECT cluster, date::DATE AS day, account, user_name, partition, qos, tres, try_cast(sum(seconds) AS BIGINT) AS tres_seconds
FROM internal.days JOIN internal.dates USING (cluster, period)
JOIN internal.payers USING (cluster, payer) JOIN internal.tres_names USING (cluster, tres_id)
WHERE kind = 'job' AND tres <> 'energy'
GROUP BY ALL;

CREATE VIEW usage_monthly AS
SELECT cluster, date::DATE AS month, account, user_name, partition, qos, tres, try_cast(sum(seconds) AS BIGINT) AS tres_seconds
FROM internal.months JOIN internal.dates USING (cluster, period)
JOIN internal.payers USING (cluster, payer) JOIN internal.tres_names USING (cluster, tres_id)
WHERE kind = 'job' AND tres <> 'energy'
GROUP BY ALL;

CREATE VIEW unused_hourly AS
SELECT
    cluster, internal.utc(period) AS hour, if(kind = 'maintenance', 'reservation', kind) AS reason, reservation, account, user_name, tres,
    try_cast(sum(seconds) AS BIGINT) AS tres_seconds
FROM internal.hours JOIN internal.payers USING (cluster, payer) JOIN internal.tres_names USING (cluster, tres_id)
WHERE kind <> 'job'
GROUP BY ALL;

CREATE VIEW utilization_hourly AS
SELECT
    cluster, internal.utc(hours.period) AS hour, date::DATE AS day, tres, count,
    allocated::BIGINT AS allocated_s, down::BIGINT AS down_s, planned_down::BIGINT AS planned_down_s,
    planned::BIGINT AS planned_s, idle::BIGINT AS idle_s, overcommitted::BIGINT AS overcommitted_s
FROM internal.utilization AS hours JOIN internal.tres_names USING (cluster, tres_id)
JOIN (SELECT cluster, period AS day, date FROM internal.dates) USING (cluster, day);

CREATE VIEW associations AS
SELECT * REPLACE (id::BIGINT AS id, internal.utc(valid_from) AS valid_from, internal.utc(valid_until) AS valid_until)
FROM internal.associations;

CREATE VIEW qos AS
SELECT * REPLACE (
    id::BIGINT AS id, usage_factor::DOUBLE AS usage_factor,
    internal.utc(valid_from) AS valid_from, internal.utc(valid_until) AS valid_until
)
FROM internal.qos;

CREATE VIEW node_events AS
SELECT * REPLACE (internal.utc(started_at) AS started_at, internal.utc(ended_at) AS ended_at)
FROM internal.node_events;

CREATE VIEW reservations AS
SELECT * REPLACE (id::BIGINT AS id, internal.utc(started_at) AS started_at, internal.utc(ended_at) AS ended_at)
FROM internal.reservations;

-- One of the two numbers in `ARRAY_TASK` or `LEADER+OFFSET`. NULL if the label does not contain
-- `sign`.
CREATE MACRO internal.id_part(job, sign, position) AS
if(contains(job, sign), TRY_CAST(split_part(job, sign, position) AS UINTEGER), NULL);

-- The runs, plus a made-up run for each job of which the ledger has only steps, so that sacct can
-- select those.
CREATE VIEW internal.runs_and_orphans AS
FROM internal.runs
UNION ALL BY NAME
SELECT
    *, started_at AS recorded_started_at, ended_at AS recorded_ended_at, coalesce(started_at, 1) AS queued_at,
    greatest(job_id, array_job_id, het_job_id) AS greatest_id, true AS has_run, false AS is_spent
FROM (
    SELECT
        cluster, family, min(job) AS job, min(job_id) AS job_id, min(account) AS account,
        min(internal.id_part(job, '_', 1)) AS array_job_id, min(internal.id_part(job, '_', 2)) AS array_task_id,
        min(internal.id_part(job, '+', 1)) AS het_job_id, min(internal.id_part(job, '+', 2)) AS het_job_offset,
        min(started_at) AS started_at, max(ended_at) AS ended_at, string_agg(DISTINCT node_list, ',') AS node_list
    FROM internal.steps
    WHERE run IS NULL
    GROUP BY cluster, family
);

-- The present names of the clusters in a list with commas, as offsets and gaps have it.
CREATE MACRO internal.clusters_now(recorded, renames) AS
    list_distinct([coalesce(renames[name], name) FOR name IN string_split(recorded, ',')]);
CREATE VIEW internal.cluster_rename_map AS
SELECT map_from_entries(list({'key': recorded_cluster, 'value': cluster})) AS renames FROM internal.cluster_renames;
CREATE VIEW internal.topics AS
SELECT topic, partition, clusters, internal.clusters_now(clusters, renames) AS clusters_now FROM internal.offsets, internal.cluster_rename_map;

CREATE VIEW internal.newest_events AS
SELECT cluster, greatest(last_seen, last_heard) AS newest_event_at FROM internal.clusters;

CREATE VIEW internal.standing_heartbeats AS
FROM internal.heartbeats ANTI JOIN (FROM internal.imports WHERE is_retracted) USING (import_number);

CREATE VIEW internal.all_findings AS
WITH found AS (
    SELECT
        kind, cluster, job, step, node, message, job_id, cause, effect,
        occurred_at, coalesce(until, occurred_at) AS last_at, casts_doubt
    FROM internal.findings
    UNION ALL
    SELECT 'node-overallocated', cluster, NULL, NULL, node, message, NULL, cause, effect, held_from, held_until, false
    FROM internal.overallocations
    UNION ALL
    SELECT 'usage-not-charged', cluster, NULL, NULL, NULL, message, NULL, cause, effect, NULL, seen_at, false
    FROM internal.uncharged
    UNION ALL
    SELECT
        'gres-untracked', cluster, NULL, NULL, NULL,
        format('The cluster does not record GPUs in its accounting. Runs on nodes that have some: {}.', count(*)),
        NULL, 'gpus-untracked', 'Their GPU use is unknown, not zero.',
        min(started_at), max(held_until), false
    FROM internal.runs
    WHERE gpus_untracked
    GROUP BY cluster
    UNION ALL
    SELECT
        'stream-gap', unnest(if(clusters = '', (SELECT coalesce(list(cluster), ['']) FROM internal.clusters), internal.clusters_now(clusters, renames))),
        NULL, NULL, NULL, message, NULL, 'messages-lost' || chr(31) || topic, 'Jobs may be missing, or never end.',
        received_at, received_at, true
    FROM internal.gaps, internal.cluster_rename_map
    UNION ALL
    SELECT kind, cluster, job, NULL, NULL, message, job_id, cause, effect, first_at, last_at, true FROM internal.proof_findings
    UNION ALL
    SELECT 'row-rejected', cluster, job, NULL, NULL, message, NULL, cause, 'A job may be missing.', first_at, last_at, true
    FROM internal.import_findings
    UNION ALL
    SELECT
        'sources-disagree', cluster, job, NULL, NULL,
        if(
            other_cluster IS NULL,
            'A dump with only raw ids has a run that may be this one, and their times do not decide it.',
            format('The cluster {} has a run with the same id and times. The two are probably one cluster.', other_cluster)
        ),
        NULL, coalesce('twin-cluster' || chr(31) || other_cluster, 'label-and-raw-id'), 'It may be charged twice.',
        started_at, held_until, false
    FROM (SELECT DISTINCT * EXCLUDE (other_family, run, other_run) FROM internal.doubles)
)
SELECT *, EXISTS (
    SELECT 1 FROM internal.acknowledgements AS seen
    WHERE (seen.cluster, seen.kind, seen.cause) = (found.cluster, found.kind, found.cause)
        AND (found.occurred_at IS NULL OR found.occurred_at BETWEEN seen.since AND seen.through)
) AS is_acknowledged
FROM found;

-- `all_findings`, with each cause's key replaced by its text. A cause that is only a name is shown
-- as it is.
CREATE VIEW internal.worded_findings AS
SELECT
    found.* REPLACE (coalesce(format(words, split_part(cause, chr(31), 2), split_part(cause, chr(31), 3)), cause) AS cause),
    found.cause AS cause_key
FROM internal.all_findings AS found LEFT JOIN internal.causes ON code = split_part(cause, chr(31), 1);

CREATE VIEW findings AS
SELECT
    kind, cluster, job, step, node, message, job_id::BIGINT AS job_id, cause, effect,
    internal.utc(occurred_at) AS occurred_at, is_acknowledged
FROM internal.worded_findings;

CREATE VIEW imports AS
SELECT * REPLACE (import_number::BIGINT AS import_number, internal.utc(received_at) AS received_at)
FROM internal.imports;

CREATE VIEW quarantine AS
SELECT topic, partition::BIGINT AS partition, "offset", reason, internal.utc(received_at) AS received_at
FROM internal.quarantine;

CREATE VIEW rejected_rows AS
SELECT import_number::BIGINT AS import_number, file, line::BIGINT AS line, reason, text
FROM internal.rejected_rows LEFT JOIN internal.imports USING (import_number);

CREATE VIEW coordinators AS FROM internal.coordinators;

CREATE MACRO internal.price(billionths) AS (billionths::DECIMAL(28, 0) * 0.000000001)::DECIMAL(18, 9);
CREATE MACRO internal.money(millionths) AS (millionths::DECIMAL(31, 0) * 0.000001)::DECIMAL(28, 6);

-- The unit that a TRES is priced in, and how many TRES-seconds or joules make one unit.
CREATE MACRO internal.unit(tres) AS CASE split_part(tres, ':', 1)
    WHEN 'energy' THEN 'kWh' WHEN 'factor' THEN 'times' WHEN 'fee' THEN 'month' WHEN 'adjustment' THEN 'each'
    ELSE if(tres = 'mem' OR tres LIKE 'bb/%', 'GiB-hour', 'hour')
END;
CREATE MACRO internal.unit_size(tres) AS
    CASE internal.unit(tres) WHEN 'hour' THEN 3600 WHEN 'kWh' THEN 3600000 WHEN 'GiB-hour' THEN 1024 * 3600 ELSE 1 END;

-- The prices of TRES, without factors and fees.
CREATE VIEW internal.tres_rates AS FROM internal.rates WHERE split_part(tres, ':', 1) NOT IN ('factor', 'fee');

CREATE VIEW attributes AS
SELECT * REPLACE (internal.utc(valid_from) AS valid_from, internal.utc(valid_until) AS valid_until) FROM internal.attributes;

CREATE VIEW account_lineage AS
SELECT * REPLACE (internal.utc(valid_from) AS valid_from, internal.utc(valid_until) AS valid_until) FROM internal.lineage;

CREATE VIEW centre AS FROM internal.centre;

CREATE VIEW invoices AS
SELECT number, cluster, month, account, pi, code, currency, internal.money(amount_millionths) AS amount, is_void FROM internal.invoices;

CREATE VIEW rates AS
SELECT
    rate, cluster, partition, qos, account, tres, internal.price(price_billionths) AS price, internal.unit(tres) AS unit,
    valid_from::DATE AS valid_from, valid_until::DATE AS valid_until, author, reason, reservation
FROM internal.rates;

CREATE VIEW closings AS
SELECT cluster, month, internal.utc(closed_at) AS closed_at, author, reason, array_to_string(doubts, '; ') AS doubts
FROM internal.closings WHERE part = 0;

CREATE VIEW decisions AS
SELECT kind, cluster, name, author, internal.utc(issued_at) AS issued_at, internal.utc(recorded_at) AS recorded_at
FROM (
    FROM internal.corrections
    UNION ALL
    SELECT if(is_void, 'void closing', 'closing'), cluster, month, author, closed_at, recorded_at
    FROM internal.all_closings JOIN internal.revisions USING (recorded_cluster, month, revision) WHERE part = 0
);

CREATE VIEW waivers AS
SELECT cluster, closed_month, code, month, subject, count::BIGINT AS count, job, internal.utc(at_s) AS moment
FROM internal.waivers;

CREATE VIEW proofs AS
SELECT
    cluster, internal.utc(period_start) AS period_start, internal.utc(period_end) AS period_end,
    internal.utc(gathered_at_us // 1000000) AS gathered_at, verdict,
    started_runs::BIGINT AS runs, unmatched_runs::BIGINT AS unmatched_runs,
    ids_asked::BIGINT AS ids_asked, ids_without_row::BIGINT AS ids_without_row,
    cpu_seconds, rolled_up_cpu_seconds, unexplained_cpu_seconds
FROM internal.proofs;

CREATE VIEW billed_lines AS
SELECT
    cluster, month, kind, usage_month, account, user_name, partition, qos, job, internal.utc(started_at) AS started_at,
    reservation, tres, tres_seconds, rate, internal.price(price_billionths) AS price,
    internal.money(amount_millionths) AS amount, reason
FROM internal.billed_lines;

CREATE VIEW grants AS
SELECT
    id, account, name, unit, internal.money(amount_millionths) AS amount,
    internal.utc(starts_at) AS valid_from, internal.utc(ends_at) AS valid_until, timezone, cluster, user_name, partition, qos,
    CASE renewal_months WHEN 1 THEN 'month' WHEN 3 THEN 'quarter' WHEN 12 THEN 'year' END AS renews,
    internal.money(carry_over_millionths) AS carry_over, taken_from
FROM internal.grants;

-- Balances depend on the time, and are never stored. For a query that names this view, sledger works
-- them out into a temporary table of the same name and columns.
CREATE VIEW internal.budget_columns AS
SELECT
    account, name, unit, amount AS granted, amount AS used, amount AS held, amount AS remaining, NULL::DATE AS runs_out_on,
    amount AS lapsed, NULL::VARCHAR AS state, NULL::TIMESTAMP AS valid_until, NULL::TIMESTAMP AS valid_from,
    amount AS carried, amount AS transferred, NULL::VARCHAR AS renews, cluster, user_name, partition, qos, id
FROM (SELECT *, internal.money(amount_millionths) AS amount FROM internal.grants);
CREATE VIEW budgets AS FROM internal.budget_columns WHERE error('only sledger can work out the view budgets');

CREATE VIEW erasures AS
SELECT internal.utc(erased_at) AS erased_at, author, reason, users, internal.utc(text_before) AS text_before FROM internal.erasures;

CREATE VIEW limit_changes AS
SELECT DISTINCT
    cluster, internal.utc(changed_at) AS changed_at, author, account, user_name, partition, tres,
    try_cast(before_minutes AS BIGINT) AS before_minutes, try_cast(after_minutes AS BIGINT) AS after_minutes, is_release,
    (cluster, sequence) IN (FROM internal.completed_limits) AS is_confirmed, sequence::BIGINT AS sequence
FROM internal.limit_changes;
