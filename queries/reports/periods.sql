-- What every report starts from: each charged run, cut at the edges of each period that it touches.
-- `$edges` holds the periods' boundaries in order, and `$days` the date on which each period begins.
WITH periods AS (
    SELECT
        unnest(edges[:-2]) AS period_from, unnest(edges[2:]) AS period_to,
        unnest(internal.items($days)) AS day
    FROM (SELECT internal.items($edges)::BIGINT[] AS edges)
), cut AS (
    SELECT
        runs.*, user_name AS "user", day, day[:7] AS month,
        greatest(started_at, period_from) AS a, least(held_until, period_to) AS b
    FROM internal.runs
    -- A run that took no time counts in the period in which it started.
    JOIN periods ON started_at < period_to AND greatest(held_until, started_at + 1) > period_from
    WHERE is_charged AND ($cluster IS NULL OR cluster = $cluster)
), parts AS (
    SELECT
        *, (b - a)::HUGEINT AS held_s,
        (internal.ran_s(started_at, held_until, elapsed_s, suspended_s, suspensions, b)
            - internal.ran_s(started_at, held_until, elapsed_s, suspended_s, suspensions, a))::HUGEINT AS ran_s
    FROM cut
)
