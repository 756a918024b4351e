-- The choice of a price, for statements and for the cost in reports. docs/statements.md has the rules.

-- Each row of the table named `usage` that has a price, with that price after all factors. A row
-- has a `cluster`, a `day` on its clocks, the `path` to an account, a `partition`, a `qos`, a `tres`
-- and, for idle time, a `priced_reservation`. `newest_rate` is the last to be set of the price and
-- its factors.
CREATE MACRO internal.prices_for(usage) AS TABLE
WITH best AS (
    -- Prices compete with each other, and a factor only with those that have its conditions.
    SELECT
        used.*, rates.tres = 'factor' AS is_factor,
        if(rates.tres = 'factor', [rates.partition, rates.qos, rates.account, rates.reservation], NULL) AS conditions,
        arg_max(
            {'sequence': sequence, 'rate': rate, 'billionths': price_billionths::HUGEINT},
            (
                rates.tres = used.tres, coalesce(rates.reservation <> 'all', false), coalesce(list_position(path, rates.account), 0),
                rates.qos IS NOT NULL, rates.partition IS NOT NULL, rates.cluster IS NOT NULL, valid_from, sequence, rate
            )
        ) AS offer
    FROM (SELECT *, unnest([split_part(tres, ':', 1), 'factor']) AS wanted FROM query_table(usage)) AS used
    JOIN internal.rates ON split_part(rates.tres, ':', 1) = wanted
    WHERE rates.tres IN (used.tres, wanted)
        AND if(priced_reservation IS NULL, rates.reservation IS NULL, rates.reservation IN (priced_reservation, 'all'))
        AND coalesce(rates.cluster = used.cluster, true)
        AND (rates.partition IS NULL OR rates.partition = used.partition)
        AND (rates.qos IS NULL OR rates.qos = lower(used.qos))
        AND (rates.account IS NULL OR rates.account = 'root' OR list_contains(path, rates.account))
        AND valid_from <= day AND coalesce(day < valid_until, true)
    GROUP BY ALL
), chosen AS (
    SELECT
        * EXCLUDE (wanted, is_factor, conditions, offer), any_value(offer) FILTER (NOT is_factor) AS price,
        list_sort(coalesce(list(offer) FILTER (is_factor), [])) AS factor_offers, max(offer) AS newest
    FROM best
    GROUP BY ALL
), scaled AS (
    SELECT
        * EXCLUDE (price, factor_offers, newest), price.rate AS rate, newest.rate AS newest_rate,
        [it.rate FOR it IN factor_offers] AS factors,
        list_reduce(
            list_prepend(price.billionths, [it.billionths FOR it IN factor_offers]),
            lambda so_far, factor: if(so_far < 1000000000000000000, (so_far * factor + 500000000) // 1000000000, so_far)
        ) AS price_billionths
    FROM chosen WHERE price IS NOT NULL
)
SELECT * REPLACE (price_billionths::BIGINT AS price_billionths) FROM scaled WHERE price_billionths < 1000000000000000000;

-- Cost is summed exactly, in parts so small that a second of any TRES costs a whole number of them.
CREATE MACRO internal.parts_per_billionth() AS 460800000::HUGEINT;
CREATE MACRO cost_of(parts) AS
    internal.money((parts::HUGEINT + internal.parts_per_billionth() * 500) // (internal.parts_per_billionth() * 1000));

-- What a second of each TRES costs in each period, in parts. A GRES's total includes its types, so
-- `others` has for a type only what it costs beyond that.
CREATE MACRO tariffs_during(of_cluster, edges, days) AS TABLE
WITH priced AS (
    SELECT tres FROM internal.tres_rates
    UNION
    SELECT tres FROM internal.tres_names WHERE split_part(tres, ':', 1) IN (SELECT tres FROM internal.tres_rates)
), to_price AS (
    SELECT
        payers.*, period_from, period_to, day, coalesce(path, [payers.account]) AS path, tres, NULL::VARCHAR AS priced_reservation
    FROM (SELECT DISTINCT cluster, account, partition, qos FROM internal.payers WHERE cluster = of_cluster AND kind = 'job') AS payers
    CROSS JOIN periods(edges, days)
    LEFT JOIN accounts_at(edges) AS tree ON tree.moment = period_from AND tree.cluster = payers.cluster AND tree.account = payers.account
    CROSS JOIN priced
), in_parts AS (
    SELECT
        cluster, account, partition, qos, period_from, period_to, tres,
        (price_billionths - if(contains(tres, ':'), coalesce(max(price_billionths) FILTER (NOT contains(tres, ':')) OVER of_gres, 0), 0))
            * (internal.parts_per_billionth() // internal.unit_size(tres)) AS parts
    FROM internal.prices_for('to_price')
    WINDOW of_gres AS (PARTITION BY account, partition, qos, period_from, split_part(tres, ':', 1))
)
SELECT
    cluster, account, partition, qos, period_from, period_to,
    sum(if(tres = 'cpu', parts, 0)) AS cpu, sum(if(tres = 'mem', parts, 0)) AS mem, sum(if(tres = 'node', parts, 0)) AS node,
    sum(if(tres = 'billing', parts, 0)) AS billing, sum(if(tres = 'energy', parts, 0)) AS energy,
    map_from_entries(list({'key': tres, 'value': parts}) FILTER (tres NOT IN ('cpu', 'mem', 'node', 'billing', 'energy'))) AS others
FROM in_parts
GROUP BY ALL;
