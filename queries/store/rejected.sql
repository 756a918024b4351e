-- Finding the jobs that an import may have missed. docs/importing.md has the rules.

-- name: import
SELECT format, timezone FROM internal.imports WHERE import_number = $number;

-- name: has_any
SELECT
    EXISTS (FROM internal.rejected_rows WHERE may_be_job) OR EXISTS (FROM internal.imports WHERE new IS NULL)
    OR EXISTS (FROM internal.import_findings);

-- name: suspected_ids
-- The number that each id begins with. NULL for an id that was cut short.
SELECT DISTINCT try_cast(regexp_extract(id, '^[0-9]+') AS UINTEGER)
FROM (
    SELECT unnest(list_append(internal.items(ids), job)) AS id FROM internal.rejected_rows WHERE may_be_job AND id_start IS NULL
) WHERE regexp_matches(id, '^[0-9]')
UNION
SELECT NULL FROM internal.rejected_rows WHERE may_be_job AND id_start IS NOT NULL;

-- name: find
DELETE FROM internal.import_findings;

INSERT INTO internal.import_findings
WITH standing AS (
    -- An import that added nothing new has no cluster of its own, so it counts for every cluster.
    SELECT import_number, file, format, received_at, new, coalesce(own.cluster, known.cluster, '') AS cluster
    FROM internal.imports
    LEFT JOIN internal.import_clusters AS own USING (import_number)
    LEFT JOIN internal.clusters AS known ON own.cluster IS NULL
    WHERE NOT is_retracted
), suspects AS (
    SELECT
        *, dense_rank() OVER (ORDER BY import_number, job, ids, id_start, state, latest_time) AS likeness,
        count(*) OVER (PARTITION BY import_number, cluster, job, ids, id_start, state, latest_time) AS rows_alike
    FROM internal.rejected_rows JOIN standing USING (import_number) WHERE may_be_job
), kinds AS (
    SELECT DISTINCT
        likeness, cluster, import_number, job AS own_job, internal.items(ids) AS ids, id_start, state AS own_state, latest_time
    FROM suspects WHERE ids <> '' OR id_start IS NOT NULL
), candidates AS (
    SELECT likeness, cluster, import_number, own_job IS NOT NULL OR id_start IS NOT NULL AS is_named, own_state, state, family, run
    FROM kinds JOIN (
        SELECT cluster, family, run, job, job_id, state, unnest([submitted_at, eligible_at, started_at, ended_at]) AS latest_time
        FROM internal.runs
    ) USING (cluster, latest_time)
    -- sacct truncates an id only if it is longer than its column, so the full id must be longer
    -- than that.
    WHERE if(id_start IS NULL, list_contains(ids, job) OR list_contains(ids, job_id::VARCHAR), starts_with(job, id_start) AND len(job) > len(id_start) + 1)
    UNION ALL
    SELECT likeness, cluster, import_number, false, own_state, state, family, run
    FROM kinds JOIN (SELECT cluster, family, run, state, unnest([job, job_id::VARCHAR]) AS own_job FROM internal.runs WHERE has_ended) USING (cluster, own_job)
    WHERE latest_time IS NULL
), found AS (
    -- Another run from the row's own import counts as a match only if the row gives both its id and
    -- a time.
    SELECT likeness, candidates.cluster, count(DISTINCT (family, run)) AS runs
    FROM candidates JOIN internal.spans ON (spans.cluster, key) = (candidates.cluster, family)
    WHERE (is_named OR spans.import_number IS DISTINCT FROM candidates.import_number)
        AND coalesce(own_state IN (state, 'PENDING', 'RUNNING', 'SUSPENDED'), true)
    GROUP BY ALL
), taken_up AS (
    -- Interrupted imports that were completed later. A file name can be reused for other content,
    -- so the later import must also repeat some of what the interrupted one added.
    SELECT stopped.import_number
    FROM standing AS stopped
    JOIN standing AS again ON again.file = stopped.file AND again.import_number > stopped.import_number AND again.new IS NOT NULL
    WHERE stopped.new IS NULL AND (
        stopped.format = 'database' OR stopped.import_number NOT IN (SELECT import_number FROM internal.import_clusters) OR EXISTS (
            FROM internal.repeats JOIN internal.spans USING (block)
            WHERE repeats.import_number = again.import_number AND spans.import_number = stopped.import_number
        )
    )
)
SELECT
    cluster, coalesce(id_start || '+', job), first_at, coalesce(last_at, received_at),
    concat_ws(chr(31), 'rejected-in-import', import_number, file),
    if(line > 0, format('Line {} was rejected: {}.', line, reason), format('A record was rejected: {}.', reason))
FROM suspects LEFT JOIN found USING (likeness, cluster)
WHERE coalesce(runs, 0) < rows_alike
UNION ALL
SELECT cluster, NULL, NULL, received_at, concat_ws(chr(31), 'rejected-in-import', import_number, file), 'It stopped before the end of its source.'
FROM standing ANTI JOIN taken_up USING (import_number)
WHERE new IS NULL AND format IN ('sacct', 'JSON', 'jobcomp', 'Avro', 'database', 'ledger');
