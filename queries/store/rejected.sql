-- What imports have left out that may be jobs. docs/importing.md has the rules.

-- name: import
SELECT format, timezone FROM internal.imports WHERE import_number = $number;

-- name: has_any
SELECT
    EXISTS (FROM internal.rejected_rows WHERE may_be_job) OR EXISTS (FROM internal.imports WHERE new IS NULL)
    OR EXISTS (FROM internal.import_findings);

-- name: find
DELETE FROM internal.import_findings;

INSERT INTO internal.import_findings
WITH standing AS (
    -- An import that brought nothing new could be of any cluster.
    SELECT import_number, file, format, received_at, new, coalesce(own.cluster, known.cluster, '') AS cluster
    FROM internal.imports
    LEFT JOIN internal.import_clusters AS own USING (import_number)
    LEFT JOIN internal.clusters AS known ON own.cluster IS NULL
    WHERE NOT is_retracted
), suspects AS (
    SELECT
        *, dense_rank() OVER (ORDER BY import_number, ids, id_start, latest_time) AS likeness,
        count(*) OVER (PARTITION BY import_number, cluster, ids, id_start, latest_time) AS rows_alike
    FROM internal.rejected_rows JOIN standing USING (import_number) WHERE may_be_job
), kinds AS (
    SELECT DISTINCT likeness, import_number, internal.items(ids) AS ids, id_start, latest_time FROM suspects
    WHERE ids <> '' OR id_start IS NOT NULL
), by_time AS (
    SELECT likeness, cluster, family, run
    FROM kinds JOIN (SELECT cluster, family, run, job, job_id, unnest([started_at, ended_at]) AS at_s FROM internal.runs) ON at_s = latest_time
    -- Only an id that is longer than its column was cut.
    WHERE if(id_start IS NULL, list_contains(ids, job) OR list_contains(ids, job_id::VARCHAR), starts_with(job, id_start) AND len(job) > len(id_start) + 1)
), by_id AS (
    -- With no time to go by, a run from the row's own import may be another run of its job.
    SELECT likeness, runs.cluster, family, run
    FROM (FROM kinds WHERE latest_time IS NULL AND id_start IS NULL) AS kinds
    JOIN internal.runs ON ids[1] = job
    JOIN internal.spans ON (spans.cluster, key) = (runs.cluster, family)
    WHERE has_ended AND spans.import_number IS DISTINCT FROM kinds.import_number
), found AS (
    SELECT likeness, count(DISTINCT (cluster, family, run)) AS runs
    FROM (FROM by_time UNION ALL FROM by_id) JOIN (SELECT DISTINCT likeness, cluster FROM suspects) USING (likeness, cluster)
    GROUP BY likeness
)
SELECT
    cluster, coalesce(id_start || '+', internal.items(ids)[1]), first_at, coalesce(last_at, received_at),
    format('import {}, {}', import_number, file),
    if(line > 0, format('Line {} was rejected: {}.', line, reason), format('A record was rejected: {}.', reason))
FROM suspects LEFT JOIN found USING (likeness)
WHERE coalesce(runs, 0) < rows_alike
UNION ALL
SELECT cluster, NULL, NULL, received_at, format('import {}, {}', import_number, file), 'It stopped before the end of its source.'
FROM standing AS stopped
WHERE new IS NULL AND format IN ('sacct', 'JSON', 'jobcomp', 'Avro', 'database', 'ledger') AND NOT EXISTS (
    FROM standing AS again WHERE again.file = stopped.file AND again.import_number > stopped.import_number AND again.new IS NOT NULL
);
