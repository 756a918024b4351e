-- What every report in reports/ needs beside its own query.
--
-- A report reads `{runs}` or `{totals}`, which `source` stands in for. A line that ends in the
-- comment `priced` is left out if there are no prices.

-- name: source
(
    SELECT
        used.* REPLACE (used.jobs - jobs_continued AS jobs),
        {columns}
    FROM (SELECT *, {continued} AS jobs_continued FROM {table} AS used WHERE {conditions}) AS used
    {tariffs}
)

-- name: continued
-- Periods are also cut where an attribute, the tree or a price changes. A run that goes on in the
-- same row of the report does not count again.
if(used.period_from IN (SELECT unnest({cuts}::TIMESTAMP[])) AND {is_as_before}, used.jobs_carried_over, 0)

-- name: moment
coalesce(used.period_from, 'infinity')

-- name: moment_before
used.period_from - INTERVAL 1 SECOND

-- name: attribute
attribute_at(used.cluster, {owner}, used.{name}, {key}, {moment})

-- name: within
(is_within(used.cluster, used.account, {accounts}, {moment}))

-- name: among
coalesce(({expression})::VARCHAR, '') IN ({values})

-- name: narrowed
FROM ({report}) WHERE {conditions} ORDER BY ALL

-- name: tariffs
LEFT JOIN ({tariffs}) AS tariff
        ON tariff.cluster = used.cluster AND tariff.account IS NOT DISTINCT FROM used.account
        AND tariff.partition IS NOT DISTINCT FROM used.partition AND tariff.qos IS NOT DISTINCT FROM used.qos
        AND used.period_from >= tariff.period_from AND used.period_from < tariff.period_to

-- name: tariff
FROM tariffs_during({cluster}, $edges, $days)

-- name: price_inputs
-- A digest of all that `tariffs_during` reads.
SELECT concat_ws(
    ' ',
    (SELECT sum(hash(rate, sequence, cluster, partition, qos, account, tres, price_billionths, valid_from, valid_until, reservation)) FROM internal.rates),
    (SELECT sum(hash(cluster, account, parent, valid_from, valid_until)) FROM internal.associations WHERE user_name IS NULL),
    (SELECT sum(DISTINCT hash(cluster, account, partition, qos)) FROM internal.payers WHERE kind = 'job'),
    (SELECT sum(hash(cluster, tres)) FROM internal.tres_names)
);

-- name: forget_tariffs
CREATE TEMP TABLE IF NOT EXISTS known_tariffs (
    cluster VARCHAR, account VARCHAR, partition VARCHAR, qos VARCHAR, period_from TIMESTAMP, period_to TIMESTAMP,
    cpu HUGEINT, mem HUGEINT, node HUGEINT, billing HUGEINT, energy HUGEINT, others MAP(VARCHAR, HUGEINT)
);
DELETE FROM known_tariffs WHERE cluster = {cluster};

-- name: known_tariffs
FROM known_tariffs WHERE cluster = {cluster}

-- name: costs
-- A refunded run costs nothing. The cost of a run that no price applies to is NULL, and so is
-- that of one which would be free only because what it had is unknown.
tariff.others AS other_parts,
        if(is_charged, coalesce(cpu_s, 0) * tariff.cpu, 0) AS cpu_cost_parts,
        if(is_charged, coalesce(mem_s, 0) * tariff.mem, 0) AS mem_cost_parts,
        if(is_charged, energy_joules * tariff.energy, 0) AS energy_cost_parts,
        if(is_charged, list_sum([it.value * other_parts[it.key] FOR it IN other_s IF split_part(it.key, ':', 1) = 'gres/gpu']), 0) AS gpu_cost_parts,
        if(
            is_charged,
            nullif(
                cpu_cost_parts + mem_cost_parts + coalesce(energy_cost_parts, 0) + coalesce(node_s, 0) * tariff.node
                    + coalesce(billing_s, 0) * tariff.billing + coalesce(list_sum([it.value * other_parts[it.key] FOR it IN other_s]), 0),
                if(cpu_s IS NULL AND tariff.cpu > 0 OR node_s IS NULL AND tariff.node > 0 OR billing_s IS NULL AND tariff.billing > 0, 0, NULL)
            ),
            0
        ) AS cost_parts,

-- name: comparison
-- `{figures}` has each figure, what it was before, and its change.
WITH this_period AS (
{now}
), earlier_period AS (
{before}
)
SELECT {keys} {figures}
FROM (SELECT *, true AS is_now FROM this_period UNION ALL SELECT *, false FROM earlier_period) AS periods
GROUP BY ALL
ORDER BY ALL

-- name: figure
{now} AS "{name}", {before} AS "{name}_before", {now}::DOUBLE / nullif({before}::DOUBLE, 0) - 1 AS "{name}_change"

-- name: sum_if
if(count(*) FILTER ({side}) = 0, 0, max(periods."{name}") FILTER ({side}))

-- name: value_if
max(periods."{name}") FILTER ({side})

-- name: priced
SELECT DISTINCT split_part(tres, ':', 1) FROM internal.tres_rates
WHERE reservation IS NULL AND coalesce(cluster = $cluster, true) ORDER BY 1;

-- name: attribute_changes
SELECT DISTINCT unnest([valid_from, valid_until]) FROM internal.attributes
WHERE owner = $owner AND key = $key AND coalesce(cluster = $cluster, true);

-- name: lineage_changes
SELECT DISTINCT unnest([valid_from, valid_until]) FROM internal.lineage
WHERE ancestor IN internal.items($accounts) AND coalesce(cluster = $cluster, true);

-- name: first_capacity
SELECT min(period) FROM internal.utilization WHERE count > 0 GROUP BY cluster, tres_id;

-- name: without_capacity
-- Of the clusters that had usage on the days of a period.
SELECT cluster FROM internal.days WHERE period > $from - 86400 AND period < $to
EXCEPT SELECT cluster FROM internal.utilization WHERE count > 0 AND period >= $from AND period < $to;

-- name: unpriced
-- The first and the last day with usage to which no price applies.
SELECT min(date), max(date)
FROM (FROM internal.payers, periods($edges, $days) WHERE cluster = $cluster AND kind = 'job') AS used
ANTI JOIN ({tariffs}) AS tariff
    ON used.period_from >= tariff.period_from AND used.period_from < tariff.period_to AND tariff.account IS NOT DISTINCT FROM used.account
    AND tariff.partition IS NOT DISTINCT FROM used.partition AND tariff.qos IS NOT DISTINCT FROM used.qos
JOIN internal.days USING (cluster, payer)
JOIN internal.dates USING (cluster, period)
WHERE period >= $from AND period < $to AND date >= day AND period < epoch(period_to);

-- name: span
SELECT
    least(
        -- ORDER BY with LIMIT lets DuckDB skip the later row groups, which min() does not.
        (SELECT started_at FROM internal.runs WHERE is_charged OR is_refunded ORDER BY started_at LIMIT 1),
        (SELECT min(period) FROM internal.utilization)
    ),
    greatest((SELECT max(newest_event_at) FROM internal.newest_events), 0) + 1;

-- name: gaps
-- Counts the runs that the totals leave out because a time or a quantity is unknown. An undated run
-- counts for every period that its known times do not rule out.
WITH incomplete AS (
    SELECT *, is_undated AND NOT ($with_undated AND elapsed_s IS NOT NULL) AS lacks_times
    FROM internal.runs
    WHERE (is_incomplete OR $with_energy) AND is_charged AND has_run AND ($cluster IS NULL OR cluster = $cluster) AND if(
        is_undated,
        coalesce(started_at, submitted_at, 0) < $to AND (ended_at IS NULL OR ended_at < started_at OR ended_at > $from),
        least(if(has_ended, held_until, $to), $to) > greatest(started_at, $from)
    )
)
SELECT
    cluster,
    count(*) FILTER (lacks_times OR (held_until = started_at AND NOT has_ended)),
    count(*) FILTER (NOT lacks_times AND cpus IS NULL AND undated_cpu_s IS NULL),
    count(*) FILTER (NOT lacks_times AND nodes IS NULL),
    count(*) FILTER (NOT lacks_times AND gpus IS NULL),
    count(*) FILTER (NOT lacks_times AND billing IS NULL),
    count(*) FILTER (NOT lacks_times AND mem_mib IS NULL),
    count(*) FILTER (NOT lacks_times AND has_ended AND coalesce(energy_joules, 0) = 0 AND coalesce(held_until <= $to, true))
FROM incomplete
GROUP BY cluster;
