-- What a user may see through a server: their own jobs, and the accounts that they coordinate or
-- are the PI of.
--
-- Each of the store's tables gets a filtered view of the same name in the server's memory, and the
-- public views are created again on top of those. A table that is not named below appears empty.

-- name: tables
SELECT table_name FROM duckdb_tables() WHERE database_name = 'store' AND schema_name = 'internal'
UNION ALL
SELECT unnest(['findings', 'holdings']);

-- name: begin
BEGIN;
USE memory;
CREATE SCHEMA internal;
CREATE MACRO internal.is_visible(cluster, account, user_name) AS user_name = getvariable('login')
    OR list_contains(getvariable('coordinated'), cluster || '/' || account);

-- name: hide
CREATE VIEW internal.{table} AS FROM store.internal.{table} WHERE false;

-- name: whole
-- Tables that are shown in full, since they reveal nothing about any job. `payers` only maps ids to
-- names, and those appear in an answer only when joined to usage that the user may see.
state clusters sites settings tres_table tres_names dates qos payers utilization node_events reservations holders
offsets proofs cluster_renames revisions lineage centre

-- name: show
CREATE OR REPLACE VIEW internal.{table} AS FROM store.internal.{table};

-- name: sums
hours days months run_days run_months

-- name: show_sums
CREATE OR REPLACE VIEW internal.{table} AS
FROM store.internal.{table}
SEMI JOIN (FROM store.internal.payers WHERE internal.is_visible(cluster, account, user_name)) USING (cluster, payer);

-- name: visible
CREATE OR REPLACE VIEW internal.runs AS FROM store.internal.runs WHERE internal.is_visible(cluster, account, user_name);
CREATE OR REPLACE VIEW internal.steps AS FROM store.internal.steps SEMI JOIN internal.runs USING (cluster, family, run);
CREATE OR REPLACE VIEW internal.billed_lines AS
FROM store.internal.billed_lines WHERE internal.is_visible(cluster, present_account, present_user_name);
CREATE OR REPLACE VIEW internal.flat_charges AS FROM store.internal.flat_charges WHERE internal.is_visible(cluster, account, NULL);
-- An invoice for several clusters is seen whole, or not at all.
CREATE OR REPLACE VIEW internal.invoices AS FROM store.internal.invoices
QUALIFY bool_and(coalesce(internal.is_visible(cluster, present_account, NULL), false)) OVER (PARTITION BY number, account);
-- A user sees the attributes of the accounts and users whose usage they see.
CREATE OR REPLACE VIEW internal.attributes AS FROM store.internal.attributes
WHERE if(owner = 'account', internal.is_visible(cluster, name, NULL), name = getvariable('login')) OR EXISTS (
    FROM store.internal.present_payers AS seen
    WHERE seen.cluster = attributes.cluster AND if(owner = 'account', seen.account, seen.user_name) = name
        AND internal.is_visible(seen.cluster, seen.account, seen.user_name)
);
CREATE OR REPLACE VIEW internal.coordinators AS FROM store.internal.coordinators WHERE internal.is_visible(cluster, account, user_name);
CREATE OR REPLACE VIEW internal.heartbeats AS SELECT * REPLACE (NULL::BLOB AS job_id_steps) FROM store.internal.heartbeats;
-- What has no price may be anyone's job, so a user's statement works such a month out again.
CREATE OR REPLACE VIEW internal.settled_months AS
SELECT * REPLACE ('[]' AS accounts) FROM store.internal.settled_months WHERE unpriced = '[]' AND without_holders = '[]';
-- A waiver, or an operator's reason, may name anyone's job.
CREATE OR REPLACE VIEW internal.rates AS SELECT * REPLACE (NULL::VARCHAR AS reason) FROM store.internal.rates;
CREATE OR REPLACE VIEW internal.closings AS SELECT * REPLACE (NULL::VARCHAR AS reason) FROM store.internal.closings;
CREATE OR REPLACE VIEW internal.waivers AS SELECT * REPLACE (NULL::VARCHAR AS job) FROM store.internal.waivers;
CREATE OR REPLACE VIEW internal.associations AS
FROM store.internal.associations WHERE user_name IS NULL OR internal.is_visible(cluster, account, user_name);

-- name: coordinated
SELECT cluster, account FROM internal.coordinators WHERE user_name = $login
UNION
SELECT cluster, name FROM internal.attributes
WHERE owner = 'account' AND key = 'pi' AND value = $login AND valid_from <= $now AND coalesce($now < valid_until, true);

-- name: enter
USE memory;
SET VARIABLE login = {login};
SET VARIABLE coordinated = [{coordinated}]::VARCHAR[];
