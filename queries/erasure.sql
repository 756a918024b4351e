-- What an erasure needs to know of the people in a ledger.

-- name: logins
-- Every login that the ledger has, as it was recorded.
SELECT DISTINCT login FROM (
    SELECT unnest([user_name, recorded_user_name]) AS login FROM internal.runs
    UNION SELECT user_name FROM internal.associations
    UNION SELECT user_name FROM internal.coordinators
    UNION SELECT user_name FROM internal.billed_lines
    UNION SELECT user_name FROM internal.grants
    UNION SELECT unnest([former, name]) FROM internal.renames WHERE kind = 'user'
    UNION SELECT if(owner = 'user', name, value) FROM internal.placed_attributes WHERE owner = 'user' OR key = 'pi'
    UNION SELECT split_part(author, ' for ', 1) FROM decisions
) WHERE login IS NOT NULL;

-- name: has_decided
-- `--author` is free text, so it is no proof that such a user exists.
SELECT EXISTS (FROM decisions WHERE list_contains(string_split(author, ' for '), $login));

-- name: renames
SELECT DISTINCT cluster, former, name FROM internal.renames WHERE kind = 'user';

-- name: clusters_of
SELECT cluster FROM internal.runs WHERE coalesce(recorded_user_name, user_name) = $login
UNION SELECT cluster FROM internal.associations WHERE user_name = $login;

-- name: first_runs
SELECT coalesce(recorded_user_name, user_name), arg_min(concat_ws(' ', cluster, job, queued_at), (queued_at, cluster, job))
FROM internal.runs WHERE user_name IN internal.items($logins) GROUP BY ALL;

-- name: personal_values
SELECT DISTINCT value FROM internal.attributes
WHERE owner = 'user' AND name IN internal.items($logins) AND key IN internal.items($keys) AND value IS NOT NULL;

-- name: departed
-- Those who have run jobs, but none since a time, and who have no duty and no grant of their own now.
SELECT user_name FROM internal.runs WHERE user_name IS NOT NULL
GROUP BY ALL HAVING bool_and(has_ended) AND coalesce(max(last_at) < $before, true)
EXCEPT SELECT user_name FROM internal.coordinators
EXCEPT SELECT user_name FROM internal.grants WHERE ends_at > $now
EXCEPT SELECT value FROM internal.placed_attributes WHERE key = 'pi' AND coalesce(valid_until > $now, true)
ORDER BY 1;

-- name: uids
SELECT DISTINCT coalesce(recorded_user_name, user_name), cluster, uid FROM internal.runs
WHERE user_name IN internal.items($logins) AND uid NOT IN (0, 65534);

-- name: own_wckeys
SELECT any_value(user_name), ltrim(wckey, '*') AS bare FROM internal.runs WHERE bare <> ''
GROUP BY bare HAVING bool_and(coalesce(user_name IN internal.items($logins), false));

-- name: footprint
-- Of some users, and of all that ended before a time.
WITH own AS (SELECT * FROM internal.runs WHERE user_name IN internal.items($logins))
SELECT
    (SELECT count(*) FROM own),
    (SELECT count(*) FROM internal.steps SEMI JOIN own USING (cluster, family, run)),
    (SELECT count(*) FROM own WHERE NOT has_ended AND state IS NOT NULL),
    (SELECT count(DISTINCT (cluster, account, partition)) FROM internal.associations WHERE user_name IN internal.items($logins)),
    (SELECT count(*) FROM internal.billed_lines WHERE present_user_name IN internal.items($logins)),
    (SELECT count(DISTINCT key) FROM internal.placed_attributes WHERE owner = 'user' AND name IN internal.items($logins)),
    (SELECT count(*) FROM internal.runs WHERE has_ended AND coalesce(last_at, 0) < $before),
    (SELECT count(DISTINCT user_name) FROM internal.runs WHERE coalesce(last_at, 0) < $before AND user_name NOT IN internal.items($logins) AND NOT starts_with(user_name, $prefix)),
    (SELECT count(*) FROM internal.quarantine);

-- name: last_at
-- The latest time that the ledger has for some users. A clock may have been ahead.
SELECT max("at") FROM (
    SELECT coalesce(submitted_at, started_at, last_at) AS "at" FROM internal.runs WHERE user_name IN internal.items($logins)
    UNION ALL SELECT valid_from FROM internal.associations WHERE user_name IN internal.items($logins)
    UNION ALL SELECT epoch(issued_at)::BIGINT FROM decisions WHERE $logins <> ''
);

-- name: other_names
-- The names of things that are not users.
SELECT DISTINCT kind, name FROM (
    SELECT unnest(['account', 'partition', 'QOS', 'reservation', 'cluster']) AS kind, unnest([account, partition, qos, reservation, cluster]) AS name FROM internal.payers
    UNION SELECT 'account', account FROM internal.associations
    UNION SELECT 'node', node FROM internal.node_events
    UNION SELECT 'reservation', name FROM internal.reservations
    UNION SELECT 'wckey', wckey FROM internal.payers WHERE NOT coalesce(user_name IN internal.items($logins), false)
    UNION SELECT 'grant', name FROM internal.grants
    WHERE NOT list_bool_or([contains('-' || name || '-', '-' || login || '-') FOR login IN internal.items($logins)])
    UNION SELECT 'fee', tres FROM internal.flat_charges WHERE kind = 'fee'
    UNION SELECT 'attribute', key || '=' || value FROM internal.placed_attributes
    WHERE owner = 'account' AND key <> 'pi' AND NOT contains(value, '@')
    UNION SELECT 'detail of the centre', value FROM internal.centre
) WHERE name IS NOT NULL ORDER BY ALL;

-- name: jobs
SELECT
    cluster, user_name, job_id, array_job_id, array_task_id, het_job_id, het_job_offset, submitted_at, started_at,
    if(has_ended, last_at, NULL)
FROM internal.runs WHERE user_name IN internal.items($logins);

-- name: owners
SELECT DISTINCT user_name FROM internal.runs WHERE user_name IS NOT NULL;

-- name: tenure
-- Each place with whether the login is another's there. A person who has run jobs where the ledger
-- has no association of theirs may yet be listed there.
SELECT cluster, account, user_name = $login FROM internal.associations
WHERE user_name = $login OR user_name = $pseudonym AND valid_until IS NULL AND NOT is_deleted
UNION SELECT cluster, account, user_name = $login FROM internal.coordinators WHERE user_name IN ($login, $pseudonym)
UNION SELECT cluster, account, false FROM internal.payers ANTI JOIN internal.associations USING (cluster, account, user_name)
WHERE user_name = $pseudonym AND account IS NOT NULL;

-- name: has_jobs
SELECT EXISTS (FROM internal.runs WHERE user_name = $login);

-- name: totals
-- Each user's sums, without their names. Two users may have the same.
SELECT what, seconds || ' ' || count(*) FROM (
    SELECT
        concat_ws(' ', 'the', tres, 'usage of', account, 'on', cluster, 'in', strftime(month, '%Y-%m')) AS what,
        concat_ws(' ', partition, qos, sum(tres_seconds)) AS seconds
    FROM usage_monthly GROUP BY what, partition, qos, user_name HAVING sum(tres_seconds) <> 0
) GROUP BY what, seconds
UNION ALL
SELECT concat_ws(' ', 'the bill of', account, 'on', cluster, 'for', month), sum(amount)::VARCHAR FROM billed_lines GROUP BY ALL;

-- name: rejected_jobs
-- With each cluster that the row may be of.
SELECT DISTINCT cluster, text FROM internal.rejected_rows JOIN internal.import_clusters USING (import_number) WHERE may_be_job;

-- name: retracted
SELECT block, start, "end" FROM internal.spans
WHERE key > 0 AND import_number IN (SELECT import_number FROM internal.imports WHERE is_retracted) ORDER BY block, start;
