-- Linking labels to raw ids, where no record has both. docs/importing.md has the rules.

-- name: has_links
SELECT EXISTS (FROM internal.links);

-- name: links
SELECT label, raw FROM internal.links WHERE cluster = $cluster AND (label IN (FROM wanted) OR raw IN (FROM wanted));

-- name: forget_links
DELETE FROM internal.links WHERE cluster = $cluster AND label IN (FROM wanted);

-- name: forget_halves
DELETE FROM internal.halves WHERE cluster = $cluster AND family IN (FROM wanted);

-- name: may_have_both_kinds
SELECT
    EXISTS (FROM internal.halves WHERE cluster = $cluster)
    OR EXISTS (FROM internal.doubles WHERE cluster = $cluster AND other_cluster IS NULL)
    OR EXISTS (FROM internal.runs WHERE cluster = $cluster AND job_id IS NULL);

-- name: labelling_imports
-- Notes which imports have labels. If an import has any, it has one for every array task, so its
-- plain ids are not tasks. The same is true of a collector.
CREATE OR REPLACE TEMP TABLE labelling AS
SELECT import_number, import_number IS NULL OR bool_or(key & 4294967295 > 0) AS has_labels
FROM internal.spans
WHERE cluster = $cluster AND key > 0
    AND coalesce(import_number, 0) NOT IN (SELECT import_number FROM internal.imports WHERE is_retracted)
GROUP BY import_number;

-- name: has_both_kinds
SELECT
    EXISTS (FROM internal.halves WHERE cluster = $cluster)
    OR EXISTS (FROM internal.doubles WHERE cluster = $cluster AND other_cluster IS NULL)
    OR (
        EXISTS (FROM internal.runs WHERE cluster = $cluster AND job_id IS NULL)
        AND (EXISTS (FROM labelling WHERE NOT has_labels) OR EXISTS (FROM internal.runs WHERE cluster = $cluster AND origin = 'raw-id-dump'))
    );

-- name: gather
-- Collects the runs that are known only by a label or only by a raw id. For families that are
-- already linked, `halves` has the runs as they were before the link.
CREATE OR REPLACE TEMP TABLE half_named AS
WITH labelled AS (
    SELECT key FROM internal.spans JOIN labelling ON spans.import_number IS NOT DISTINCT FROM labelling.import_number
    WHERE cluster = $cluster AND has_labels
), all_runs AS (
    FROM internal.halves WHERE cluster = $cluster
    UNION ALL BY NAME
    SELECT
        cluster, family, run, job, job_id IS NULL AS is_label, has_run, submitted_at, started_at, ended_at, held_until,
        if(has_ended AND has_run, elapsed_s, NULL) AS elapsed_s, cpus,
        if(internal.login(user_name) IS NULL, NULL, (hash(user_name) >> 1)::BIGINT) AS user_hash,
        if(node_list IS NULL, NULL, (hash(node_list) >> 1)::BIGINT) AS node_list_hash
    FROM internal.runs
    WHERE cluster = $cluster AND family NOT IN (SELECT family FROM internal.halves WHERE cluster = $cluster)
        AND (job_id IS NULL OR (array_job_id IS NULL AND het_job_id IS NULL AND (origin = 'raw-id-dump' OR family NOT IN (FROM labelled))))
)
SELECT *, row_number() OVER (ORDER BY family, run) - 1 AS position FROM all_runs;

-- name: half_named
SELECT
    family, is_label, has_run, submitted_at, started_at, ended_at, held_until, elapsed_s, cpus, user_hash, node_list_hash
FROM half_named ORDER BY position;

-- name: all_links
SELECT label, raw FROM internal.links WHERE cluster = $cluster;

-- name: clear
DELETE FROM internal.{table} WHERE cluster = $cluster;

-- name: keep_halves
INSERT INTO internal.halves BY NAME
SELECT * EXCLUDE (position) FROM half_named
WHERE family IN (SELECT unnest([label, raw]) FROM internal.links WHERE cluster = $cluster);

-- name: clear_undecided
DELETE FROM internal.doubles WHERE cluster = $cluster AND other_cluster IS NULL;

-- name: note_undecided
-- Records the runs that could be neither linked nor ruled out. `wanted` has their positions in
-- `half_named`.
INSERT INTO internal.doubles BY NAME
SELECT cluster, family, job, started_at, held_until FROM half_named WHERE position IN (FROM wanted);
