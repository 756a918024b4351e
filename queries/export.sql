-- `sledger export`. A part is the rows of one view, cluster and month.

-- name: views
-- One view to a line, followed by the time that decides which month each of its rows belongs to.
jobs coalesce(started_at, submitted_at, ended_at)
steps started_at
job_tres started_at
step_tres started_at
usage_hourly hour
unused_hourly hour
utilization_hourly hour
findings occurred_at
associations valid_from
billed_lines

-- name: begin
SET memory_limit = '1GiB';
SET preserve_insertion_order = false;
CREATE OR REPLACE TEMP TABLE month_starts (cluster VARCHAR, month_name VARCHAR, month_starts_at BIGINT);

-- name: with_month
-- A cluster's month begins within a day of the UTC month, so each row is compared only with the
-- nearest start of a month.
SELECT view.*, coalesce(if(view_at < internal.utc(month_starts_at), month_before, month_name), 'unknown') AS month
FROM (SELECT {moment} AS view_at, date_trunc('month', view_at + INTERVAL 15 DAY) AS nearest, * FROM {view}) AS view
LEFT JOIN (
    SELECT *, (month_name || '-01')::TIMESTAMP AS nearest, strftime(nearest - INTERVAL 1 DAY, '%Y-%m') AS month_before FROM month_starts
) USING (cluster, nearest)

-- name: dated
SELECT * EXCLUDE (view_at, nearest) FROM ({with_month})

-- name: instant
make_timestamptz(epoch_us("{name}")) AS "{name}"

-- name: signed
"{name}"::DECIMAL(20, 0) AS "{name}"

-- name: parts
CREATE OR REPLACE TEMP TABLE parts AS
SELECT row_number() OVER () AS part, cluster, month, format('{:016x}', hash(sum(hash(rows)), {columns})) AS digest, count(*) AS count
FROM ({rows}) AS rows
GROUP BY cluster, month;

-- name: list_parts
SELECT part, cluster, month, digest, count FROM parts;

-- name: write
COPY (
    SELECT part, rows.* EXCLUDE (cluster, month)
    FROM ({rows}) AS rows JOIN (FROM parts WHERE part IN ({parts})) USING (cluster, month)
) TO {folder} (FORMAT parquet, COMPRESSION zstd, PARTITION_BY (part));

-- name: write_empty
COPY (SELECT * EXCLUDE (cluster, month) FROM ({rows}) LIMIT 0) TO {file} (FORMAT parquet);
