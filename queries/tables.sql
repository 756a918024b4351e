-- The store is a cache of the journal. Its tables may change in any release; views.sql is the
-- contract. Times are epoch seconds, and NULL is unknown.
CREATE SCHEMA internal;

-- One row: which journal the other tables were built from, and up to which position.
CREATE TABLE internal.state (version VARCHAR, journal_id VARCHAR, position UBIGINT);

-- The renames of clusters that the other tables were built with. A column named `cluster` has the
-- present name, and one named `recorded_cluster` the name in the journal.
CREATE TABLE internal.cluster_renames (recorded_cluster VARCHAR, cluster VARCHAR);

-- Where each job's events lie in the journal. Site facts and corrections are under key 0.
CREATE TABLE internal.spans (
    cluster VARCHAR, key UBIGINT, alias UBIGINT, import_number UINTEGER,
    block UBIGINT, start UINTEGER, "end" UINTEGER
);

-- The spans under key 0 again, with the time that their events describe. A copy of an event has the
-- same time, so it is found without reading the rest.
CREATE TABLE internal.site_spans (
    cluster VARCHAR, as_of BIGINT, block UBIGINT, start UINTEGER, "end" UINTEGER
);

-- The corrections, and the site facts that still count, in Avro. Facts that only restate what was
-- known of an association are left out, and `restated_at` is the time of the latest such.
CREATE TABLE internal.site_events (is_association BOOLEAN, restated_at BIGINT, event BLOB);

-- Journal entries that a later import supplied again. `noted_at` is the block that records the
-- repeat.
CREATE TABLE internal.repeats (
    import_number UINTEGER, noted_at UBIGINT, block UBIGINT, start UINTEGER, "end" UINTEGER
);

CREATE TABLE internal.imports (
    import_number UINTEGER, received_at BIGINT, file VARCHAR, format VARCHAR, timezone VARCHAR,
    jobs BIGINT, steps BIGINT, facts BIGINT, new BIGINT, already_known BIGINT, rejected BIGINT,
    is_retracted BOOLEAN DEFAULT false
);

-- The columns after `may_be_job` are the clues about the job that could be read from the row's
-- text.
CREATE TABLE internal.rejected_rows (
    import_number UINTEGER, line UBIGINT, text VARCHAR, reason VARCHAR,
    may_be_job BOOLEAN, job VARCHAR, ids VARCHAR, id_start VARCHAR, state VARCHAR,
    latest_time BIGINT, first_at BIGINT, last_at BIGINT
);

-- Rejected rows whose jobs are not in the ledger, and interrupted imports. It is always rebuilt in
-- full.
CREATE TABLE internal.import_findings (
    cluster VARCHAR, job VARCHAR, first_at BIGINT, last_at BIGINT, cause VARCHAR, message VARCHAR
);

CREATE TABLE internal.progress (import_number UINTEGER, part VARCHAR, position BIGINT, block UBIGINT);

-- Each run of heartbeats from one source and import, with the time of its last. Only a source's
-- latest has `job_id_steps`, the jobs that it lists, as in schemas/sledger.JournalEntry.avsc.
CREATE TABLE internal.heartbeats (
    cluster VARCHAR, recorded_cluster VARCHAR, source BLOB, import_number UINTEGER, seen_at BIGINT, block UBIGINT, job_id_steps BLOB
);
-- The heartbeats after which a job was no longer listed.
CREATE TABLE internal.last_listings (
    cluster VARCHAR, job_id UINTEGER, import_number UINTEGER, is_from_controller BOOLEAN, seen_at BIGINT, block UBIGINT
);

-- What controllers' sshare showed, and when.
CREATE TABLE internal.listings (cluster VARCHAR, seen_at BIGINT, import_number UINTEGER, block UBIGINT);
CREATE TABLE internal.listed_usage (
    cluster VARCHAR, seen_at BIGINT, import_number UINTEGER,
    account VARCHAR, user_name VARCHAR, partition VARCHAR, raw_usage UBIGINT
);

-- How far each Kafka partition has been read, which messages were lost, and which are in
-- quarantine.
CREATE TABLE internal.offsets (
    topic VARCHAR, partition UINTEGER, topic_id VARCHAR, clusters VARCHAR, next BIGINT, leader_epoch BIGINT,
    received_at BIGINT, block UBIGINT
);
CREATE TABLE internal.gaps (topic VARCHAR, clusters VARCHAR, message VARCHAR, received_at BIGINT);
CREATE TABLE internal.quarantine (
    topic VARCHAR, partition UINTEGER, "offset" BIGINT, reason VARCHAR, received_at BIGINT,
    block UBIGINT, start UINTEGER, "end" UINTEGER
);

-- The digests by which an erased person is known again stay in the journal, where SQL cannot read them.
CREATE TABLE internal.erasures (
    erased_at BIGINT, author VARCHAR, reason VARCHAR, users BIGINT, text_before BIGINT,
    block UBIGINT, start UINTEGER, "end" UINTEGER
);

-- Proofs, and notices of rows that were set aside, as copied from the journal.
-- schemas/sledger.Proof.avsc and sledger.SetAside.avsc describe them. A proof is identified by its
-- cluster, `period_start` and `gathered_at_us`.
CREATE TABLE internal.proof_parts (
    cluster VARCHAR, period_start BIGINT, period_end BIGINT, gathered_at_us BIGINT, part UINTEGER,
    import_number UINTEGER, block UBIGINT, runs_in_part UBIGINT, started_runs_in_part UBIGINT,
    runs UBIGINT, cpu_seconds BIGINT, ineligible_cpu_seconds BIGINT, suspended_cpu_seconds BIGINT,
    reserved_cpu_seconds BIGINT, rolled_up_cpu_seconds BIGINT, ids_asked UBIGINT, ids_without_row UBIGINT, may_be_purged BOOLEAN
);
-- Only the runs that started, since no other is charged.
CREATE TABLE internal.proved_runs (
    cluster VARCHAR, period_start BIGINT, period_end BIGINT, gathered_at_us BIGINT, block UBIGINT,
    job_id UINTEGER, array_job_id UINTEGER, array_task_id UINTEGER, het_job_id UINTEGER, het_job_offset UINTEGER,
    submitted_at BIGINT, started_at BIGINT, ended_at BIGINT, suspended_s BIGINT, state VARCHAR,
    user_name VARCHAR, account VARCHAR, partition VARCHAR, qos VARCHAR, alloc_tres VARCHAR, ended_steps UINTEGER
);
CREATE TABLE internal.set_aside (
    cluster VARCHAR, import_number UINTEGER, noted_at BIGINT, cause VARCHAR, job_id UINTEGER, since BIGINT, until BIGINT,
    reason VARCHAR, block UBIGINT
);

-- Each run in a proof that is missing from the ledger or differs there. `first_at` and `last_at`
-- give the part of the proof's period in which it ran.
CREATE TABLE internal.unmatched_runs (
    cluster VARCHAR, period_start BIGINT, gathered_at_us BIGINT, job_id UINTEGER, job VARCHAR, submitted_at BIGINT,
    first_at BIGINT, last_at BIGINT, kind VARCHAR, cause VARCHAR, message VARCHAR, effect VARCHAR
);

-- The proofs that no later one has replaced, and their findings. Both tables are always rebuilt in
-- full.
CREATE TABLE internal.proofs (
    cluster VARCHAR, period_start BIGINT, period_end BIGINT, gathered_at_us BIGINT, verdict VARCHAR,
    started_runs UBIGINT, unmatched_runs UBIGINT, ids_asked UBIGINT, ids_without_row UBIGINT,
    cpu_seconds BIGINT, rolled_up_cpu_seconds BIGINT, unexplained_cpu_seconds BIGINT, needs_own_total BOOLEAN
);
CREATE TABLE internal.proof_findings (
    cluster VARCHAR, kind VARCHAR, job VARCHAR, job_id UINTEGER, first_at BIGINT, last_at BIGINT,
    cause VARCHAR, message VARCHAR, effect VARCHAR
);

CREATE TABLE internal.import_clusters (import_number UINTEGER, cluster VARCHAR);

-- One row for each known cluster. `last_seen` is the latest time in its runs, and `last_heard` that of
-- its latest heartbeat. Its rollups extend to the end of the hour of the later one.
CREATE TABLE internal.clusters (
    cluster VARCHAR, release VARCHAR, timezone VARCHAR, last_seen BIGINT, last_heard BIGINT,
    has_orphan_steps BOOLEAN, runs_charged_twice UBIGINT
);

-- Site facts, as the normalizer resolves them. A table is replaced whole when it changes.
CREATE TABLE internal.sites (cluster VARCHAR, release VARCHAR, timezone VARCHAR);

CREATE TABLE internal.settings (cluster VARCHAR, key VARCHAR, value VARCHAR, valid_from BIGINT);

CREATE TABLE internal.tres_table (cluster VARCHAR, id UINTEGER, tres VARCHAR);

CREATE TABLE internal.associations (
    cluster VARCHAR, account VARCHAR, user_name VARCHAR, partition VARCHAR, id UINTEGER,
    parent VARCHAR, shares VARCHAR, default_qos VARCHAR, grp_tres_mins VARCHAR, is_deleted BOOLEAN,
    valid_from BIGINT, valid_until BIGINT
);

CREATE TABLE internal.coordinators (cluster VARCHAR, account VARCHAR, user_name VARCHAR);

CREATE TABLE internal.qos (
    cluster VARCHAR, name VARCHAR, id UINTEGER, usage_factor VARCHAR, flags VARCHAR,
    valid_from BIGINT, valid_until BIGINT
);

CREATE TABLE internal.node_events (
    cluster VARCHAR, node VARCHAR, kind VARCHAR, state VARCHAR, reason VARCHAR, tres VARCHAR,
    started_at BIGINT, ended_at BIGINT
);

CREATE TABLE internal.reservations (
    cluster VARCHAR, name VARCHAR, id UINTEGER, tres VARCHAR, node_list VARCHAR, flags VARCHAR,
    association_ids VARCHAR, started_at BIGINT, ended_at BIGINT
);

-- Who pays for a reservation's idle time. The account is NULL for a holder who is not known.
CREATE TABLE internal.holders (
    cluster VARCHAR, reservation VARCHAR, position UINTEGER, account VARCHAR, user_name VARCHAR,
    partition VARCHAR, qos VARCHAR, started_at BIGINT, ended_at BIGINT
);

-- A family is a job id with its aliases, identified by the smallest of their keys. It is normalized
-- as a unit, and its rows in `runs`, `steps`, `findings` and `holdings` are replaced together.
--
-- Each of those four is a view of two tables. The rows that are expected to change are in a small
-- `open_` table, so that replacing them does not search the history in the `final_` one. The
-- sealed rows of an open family are final. A late event or a correction replaces final rows too.
--
-- Runs and steps begin with the same columns. The four TRES that nearly all have get a column each.
-- `tres_origins`, `repaired_tres`, `recorded_account` and `recorded_user_name` are filled only where
-- the ledger's value is not the one that Slurm recorded, and an empty map is NULL. `total_cpu_us` is
-- the CPU time that sacct prints, and `cpu_used_us` is the time that was really used.
--
-- `has_run` and `has_ended` are the normalizer's `Phase`, and `is_charged` and `is_refunded` its
-- `Charging`. They are stored as separate flags because nearly every query filters on one of them.
CREATE TABLE internal.final_runs (
    cluster VARCHAR, family UBIGINT, run UINTEGER,
    -- Every sacct reads it, and compressing it saves only 1% of the store.
    job VARCHAR USING COMPRESSION uncompressed, job_id UINTEGER,
    name VARCHAR, account VARCHAR, state VARCHAR, cancelled_by_uid UINTEGER, exit_code VARCHAR,
    started_at BIGINT, ended_at BIGINT, held_until BIGINT, elapsed_s BIGINT, suspended_s BIGINT,
    has_ended BOOLEAN, node_list VARCHAR,
    cpus BIGINT, nodes BIGINT, mem_mib BIGINT, billing BIGINT, gpus BIGINT,
    other_tres MAP(VARCHAR, BIGINT), tres_origins MAP(VARCHAR, VARCHAR),
    alloc_tres VARCHAR, alloc_gres VARCHAR, repaired_tres VARCHAR,
    user_cpu_us BIGINT, system_cpu_us BIGINT, total_cpu_us BIGINT, cpu_used_us BIGINT,
    max_rss_bytes BIGINT, peak_memory_bytes BIGINT, energy_joules BIGINT, tres_usage_in_tot VARCHAR,
    other_fields MAP(VARCHAR, VARCHAR), mentions_gres BOOLEAN, awaits_dated_inventory BOOLEAN,
    db_index UBIGINT, recorded_account VARCHAR,

    array_job_id UINTEGER, array_task_id UINTEGER, array_tasks VARCHAR,
    het_job_id UINTEGER, het_job_offset UINTEGER,
    user_name VARCHAR, uid UINTEGER, group_name VARCHAR, partition VARCHAR, qos VARCHAR,
    submitted_at BIGINT, eligible_at BIGINT, time_limit_minutes UINTEGER,
    req_mem VARCHAR, req_mem_mib BIGINT, req_tres VARCHAR, req_gres VARCHAR,
    suspensions MAP(BIGINT, BIGINT), has_run BOOLEAN, is_charged BOOLEAN, gpus_untracked BOOLEAN,
    recorded_state VARCHAR, recorded_started_at BIGINT,
    recorded_ended_at BIGINT, recorded_has_ended BOOLEAN, recorded_elapsed_s BIGINT,
    recorded_cpus BIGINT, recorded_nodes BIGINT, is_refunded BOOLEAN, is_corrected BOOLEAN,
    billing_rate DOUBLE, correction_notes VARCHAR, follows_resize BOOLEAN, gpu_busy_s DOUBLE,
    -- A reservation of which only the id is known is `#ID`.
    wckey VARCHAR, reservation VARCHAR, req_cpus BIGINT, association_id UINTEGER,
    -- These let a query skip most of the table. `queued_at` is Eligible, or else Submit or Start.
    -- `active_from` is when the run first waited or ran, and `active_until` when it last did or may
    -- have. `last_at` is the latest of its times, and `greatest_id` the largest of its ids.
    queued_at BIGINT, active_from BIGINT, active_until BIGINT, last_at BIGINT, greatest_id UINTEGER,
    -- True if the run is still running, or a value that its usage or wait is computed from is
    -- unknown.
    is_incomplete BOOLEAN,
    -- True if the run ran at an unknown time. `undated_cpu_s` then has its CPU-seconds, if they are
    -- known.
    is_undated BOOLEAN, undated_cpu_s BIGINT,
    -- The normalizer's `RunOrigin`: controller, raw-id-dump or accounting.
    origin VARCHAR,
    -- True if the run's records would show any time for which it was suspended.
    states_elapsed BOOLEAN,
    -- True for a record of pending array tasks once all those tasks have records of their own.
    is_spent BOOLEAN,
    recorded_user_name VARCHAR,
    -- The shares of its allocation that it used, according to jobstats.
    measured_cpu DOUBLE, measured_memory DOUBLE, measured_gpu DOUBLE
);

CREATE TABLE internal.final_steps (
    cluster VARCHAR, family UBIGINT, run UINTEGER, job VARCHAR, job_id UINTEGER,
    name VARCHAR, account VARCHAR, state VARCHAR, cancelled_by_uid UINTEGER, exit_code VARCHAR,
    started_at BIGINT, ended_at BIGINT, held_until BIGINT, elapsed_s BIGINT, suspended_s BIGINT,
    has_ended BOOLEAN, node_list VARCHAR,
    cpus BIGINT, nodes BIGINT, mem_mib BIGINT, billing BIGINT, gpus BIGINT,
    other_tres MAP(VARCHAR, BIGINT), tres_origins MAP(VARCHAR, VARCHAR),
    alloc_tres VARCHAR, alloc_gres VARCHAR, repaired_tres VARCHAR,
    user_cpu_us BIGINT, system_cpu_us BIGINT, total_cpu_us BIGINT, cpu_used_us BIGINT,
    max_rss_bytes BIGINT, peak_memory_bytes BIGINT, energy_joules BIGINT, tres_usage_in_tot VARCHAR,
    other_fields MAP(VARCHAR, VARCHAR), mentions_gres BOOLEAN, awaits_dated_inventory BOOLEAN,
    db_index UBIGINT, recorded_account VARCHAR,

    step VARCHAR, step_order BIGINT, tasks UINTEGER, end_is_inherited BOOLEAN,
    -- The largest column. This saves a third over what DuckDB would choose.
    tres_usage VARCHAR USING COMPRESSION zstd
);

-- The text that is shown for each cause's code. Every column named `cause` in this schema contains
-- a key (a code and its values), as the normalizer's cause.rs describes.
CREATE TABLE internal.causes (code VARCHAR, words VARCHAR);

-- Findings about site facts, rather than about a job, are under family 0.
CREATE TABLE internal.final_findings (
    cluster VARCHAR, family UBIGINT, kind VARCHAR, job VARCHAR, job_id UINTEGER, step VARCHAR,
    node VARCHAR, occurred_at BIGINT, cause VARCHAR, message VARCHAR, effect VARCHAR, casts_doubt BOOLEAN, until BIGINT
);

-- `links` pairs a label with a raw id that evidence shows to be the same job. `halves` keeps the
-- runs that each of the two had before they were linked.
CREATE TABLE internal.links (cluster VARCHAR, label UBIGINT, raw UBIGINT);
CREATE TABLE internal.halves (
    cluster VARCHAR, family UBIGINT, run UINTEGER, job VARCHAR, is_label BOOLEAN, has_run BOOLEAN,
    submitted_at BIGINT, started_at BIGINT, ended_at BIGINT, held_until BIGINT, elapsed_s BIGINT, cpus BIGINT,
    user_hash BIGINT, node_list_hash BIGINT
);

-- Runs that may be in the ledger twice: also under `other_cluster` or, if that is NULL, also under
-- a raw id.
CREATE TABLE internal.doubles (
    cluster VARCHAR, family UBIGINT, job VARCHAR, started_at BIGINT, held_until BIGINT, other_cluster VARCHAR, other_family UBIGINT,
    run UINTEGER, other_run UINTEGER
);

-- How much of a GRES each run provably held on each node.
CREATE TABLE internal.final_holdings (
    cluster VARCHAR, family UBIGINT, node VARCHAR, tres VARCHAR, job VARCHAR,
    held_from BIGINT, held_until BIGINT, count UBIGINT, capacity UBIGINT
);

CREATE TABLE internal.open_runs AS FROM internal.final_runs;
CREATE TABLE internal.open_steps AS FROM internal.final_steps;
CREATE TABLE internal.open_findings AS FROM internal.final_findings;
CREATE TABLE internal.open_holdings AS FROM internal.final_holdings;
CREATE VIEW internal.runs AS FROM internal.final_runs UNION ALL FROM internal.open_runs;
CREATE VIEW internal.steps AS FROM internal.final_steps UNION ALL FROM internal.open_steps;
CREATE VIEW internal.findings AS FROM internal.final_findings UNION ALL FROM internal.open_findings;
CREATE VIEW internal.holdings AS FROM internal.final_holdings UNION ALL FROM internal.open_holdings;

-- What it takes to normalize an open family again without searching the index, in JSON. There is a
-- row for each of its keys, and only that of its smallest has the `state`.
CREATE TABLE internal.open_families (cluster VARCHAR, key UBIGINT, family UBIGINT, state VARCHAR);

CREATE TABLE internal.overallocations (
    cluster VARCHAR, node VARCHAR, tres VARCHAR, held_from BIGINT, held_until BIGINT,
    cause VARCHAR, message VARCHAR, effect VARCHAR
);

CREATE TABLE internal.uncharged (cluster VARCHAR, seen_at BIGINT, cause VARCHAR, message VARCHAR, effect VARCHAR);

CREATE TABLE internal.acknowledgements (cluster VARCHAR, kind VARCHAR, cause VARCHAR, since BIGINT, through BIGINT);

-- The rollups. `period` is the start of an hour, day or month on the cluster's clocks. Payers and
-- TRES are numbered in order of first use, and never removed. `seconds` has the type that Arrow gives,
-- since a cast is slow.
CREATE TABLE internal.payers (
    cluster VARCHAR, payer UINTEGER, kind VARCHAR, account VARCHAR, user_name VARCHAR,
    partition VARCHAR, qos VARCHAR, wckey VARCHAR, reservation VARCHAR
);
CREATE TABLE internal.tres_names (cluster VARCHAR, tres_id UINTEGER, tres VARCHAR);

CREATE TABLE internal.hours (cluster VARCHAR, period BIGINT, payer UINTEGER, tres_id UINTEGER, seconds DECIMAL(38, 0));
CREATE TABLE internal.days (cluster VARCHAR, period BIGINT, payer UINTEGER, tres_id UINTEGER, seconds DECIMAL(38, 0));
CREATE TABLE internal.months (cluster VARCHAR, period BIGINT, payer UINTEGER, tres_id UINTEGER, seconds DECIMAL(38, 0));

-- What the runs of an hour ask of the cluster's time, before it is capped: the rollup's `Claim`.
CREATE TABLE internal.claims (
    cluster VARCHAR, period BIGINT, kind VARCHAR, position UINTEGER, tres_id UINTEGER, seconds DECIMAL(38, 0)
);

-- The next three tables have only the days before a cluster's latest.
--
-- Fair-share's usage of each day, decayed to `until`, which is that day's end.
CREATE TABLE internal.share_days (cluster VARCHAR, period BIGINT, until BIGINT, payer UINTEGER, usage DOUBLE);
-- How many charged runs began in a period, and how many were running as it began. Each flag is true
-- if that count is known for any of them.
CREATE TABLE internal.run_days (
    cluster VARCHAR, period BIGINT, payer UINTEGER, begun BIGINT, carried_over BIGINT,
    has_cpus BOOLEAN, has_nodes BOOLEAN, has_gpus BOOLEAN, has_billing BOOLEAN
);
CREATE TABLE internal.run_months AS FROM internal.run_days;

-- A payer stays after its runs were moved or retracted. What a user may see must go by these instead.
CREATE VIEW internal.present_payers AS
FROM internal.payers
SEMI JOIN (SELECT cluster, payer FROM internal.months UNION ALL SELECT cluster, payer FROM internal.run_months) USING (cluster, payer);

-- The date on which each of the periods in `days` and `months` begins.
CREATE TABLE internal.dates (cluster VARCHAR, period BIGINT, date VARCHAR);

CREATE TABLE internal.utilization (
    cluster VARCHAR, period BIGINT, day BIGINT, tres_id UINTEGER, count BIGINT, allocated HUGEINT,
    down HUGEINT, planned_down HUGEINT, planned HUGEINT, idle HUGEINT, overcommitted HUGEINT
);

-- The renames of accounts and of users that are in force on each cluster.
CREATE TABLE internal.renames (cluster VARCHAR, kind VARCHAR, former VARCHAR, name VARCHAR);

-- Each time in which an account was below another, other than the root. NULL is no bound.
CREATE TABLE internal.lineage (cluster VARCHAR, account VARCHAR, ancestor VARCHAR, valid_from BIGINT, valid_until BIGINT);

-- The attributes of users, and of the accounts that are in the tree or have any of their own. What
-- an account inherits is included.
CREATE TABLE internal.placed_attributes (
    cluster VARCHAR, owner VARCHAR, name VARCHAR, key VARCHAR, value VARCHAR, set_on VARCHAR, valid_from BIGINT, valid_until BIGINT
);
CREATE TABLE internal.centre (key VARCHAR, value VARCHAR);

-- Fees and adjustments, each for the months from `first_month` up to `end_month`. Of an account's
-- rows with one `tres`, only the latest counts in a month.
CREATE TABLE internal.flat_charges (
    cluster VARCHAR, kind VARCHAR, account VARCHAR, tres VARCHAR, first_month VARCHAR, end_month VARCHAR,
    amount_millionths BIGINT, rate VARCHAR, sequence UINTEGER, reason VARCHAR
);

-- Any other account that is charged inherits from the root.
CREATE VIEW internal.attributes AS
FROM internal.placed_attributes
UNION ALL
SELECT roots.* REPLACE (account AS name)
FROM (SELECT cluster, account FROM internal.payers UNION SELECT cluster, account FROM internal.flat_charges) AS charged
JOIN (FROM internal.placed_attributes WHERE owner = 'account' AND name = 'root') AS roots USING (cluster)
WHERE account IS NOT NULL AND NOT EXISTS (
    FROM internal.placed_attributes AS own WHERE own.cluster = charged.cluster AND own.owner = 'account' AND own.name = account
);

-- The prices in force, with factors and fees as sledger.Price describes them. `rate` and `sequence`
-- identify the correction that set each. A NULL cluster, partition, QOS or account matches any.
CREATE TABLE internal.rates (
    rate VARCHAR, sequence UINTEGER, cluster VARCHAR, partition VARCHAR, qos VARCHAR, account VARCHAR,
    tres VARCHAR, price_billionths BIGINT, valid_from VARCHAR, valid_until VARCHAR, author VARCHAR, reason VARCHAR,
    reservation VARCHAR
);

CREATE TABLE internal.corrections (kind VARCHAR, cluster VARCHAR, name VARCHAR, author VARCHAR, issued_at BIGINT, recorded_at BIGINT);

-- These four tables are copied from the journal, void closings included, and never recomputed.
-- schemas/sledger.Closing.avsc describes them.
CREATE TABLE internal.all_closings (
    recorded_cluster VARCHAR, month VARCHAR, revision UINTEGER, closed_at BIGINT, part UINTEGER, author VARCHAR, reason VARCHAR,
    doubts VARCHAR[], corrections UINTEGER, evidence VARCHAR, proved_runs UBIGINT, proved_at BIGINT,
    recorded_at BIGINT, has_reservation_prices BOOLEAN, amount_millionths BIGINT
);
CREATE TABLE internal.all_waivers (
    recorded_cluster VARCHAR, closed_month VARCHAR, revision UINTEGER,
    code VARCHAR, month VARCHAR, subject VARCHAR, count UBIGINT, job VARCHAR, at_s BIGINT
);
CREATE TABLE internal.all_billed_lines (
    recorded_cluster VARCHAR, month VARCHAR, revision UINTEGER, kind VARCHAR, usage_month VARCHAR, account VARCHAR, user_name VARCHAR,
    partition VARCHAR, qos VARCHAR, job VARCHAR, started_at BIGINT, reservation VARCHAR, tres VARCHAR,
    tres_seconds BIGINT, rate VARCHAR, price_billionths BIGINT, amount_millionths BIGINT, reason VARCHAR
);
-- `head` is the whole sledger.InvoiceHead, in Avro. A closing from before there were invoices has
-- none, and its numbers follow from its lines.
CREATE TABLE internal.all_invoices (
    recorded_cluster VARCHAR, month VARCHAR, revision UINTEGER, number VARCHAR, account VARCHAR, amount_millionths BIGINT,
    currency VARCHAR, pi VARCHAR, code VARCHAR, head BLOB
);

CREATE TABLE internal.reopenings (recorded_cluster VARCHAR, month VARCHAR, revision UINTEGER);
-- One row for each closing. It is always rebuilt in full.
CREATE TABLE internal.revisions (cluster VARCHAR, recorded_cluster VARCHAR, month VARCHAR, revision UINTEGER, is_void BOOLEAN);

-- The closings that stand. A month has two if two clusters that had closed it have become one.
CREATE VIEW internal.closings AS
SELECT cluster, all_closings.* FROM internal.all_closings JOIN internal.revisions USING (recorded_cluster, month, revision) WHERE NOT is_void;
CREATE VIEW internal.waivers AS
SELECT cluster, all_waivers.*
FROM internal.all_waivers
JOIN (SELECT * RENAME (month AS closed_month) FROM internal.revisions WHERE NOT is_void) USING (recorded_cluster, closed_month, revision);
-- A line keeps the names that it was billed to, and is compared with usage by their present forms.
CREATE VIEW internal.billed_lines AS
SELECT
    standing.cluster, lines.*,
    coalesce(accounts.name, lower(account)) AS present_account, coalesce(users.name, user_name) AS present_user_name
FROM internal.all_billed_lines AS lines
JOIN (FROM internal.revisions WHERE NOT is_void) AS standing USING (recorded_cluster, month, revision)
LEFT JOIN internal.renames AS accounts ON accounts.cluster = standing.cluster AND accounts.kind = 'account' AND accounts.former = lower(account)
LEFT JOIN internal.renames AS users ON users.cluster = standing.cluster AND users.kind = 'user' AND users.former = user_name;
CREATE VIEW internal.invoices AS
SELECT revisions.cluster, all_invoices.*, is_void, coalesce(name, lower(account)) AS present_account
FROM internal.all_invoices JOIN internal.revisions USING (recorded_cluster, month, revision)
LEFT JOIN internal.renames ON renames.cluster = revisions.cluster AND kind = 'account' AND former = lower(account);

-- The closed months that have nothing left to settle, which a statement need not work out again. A
-- row is deleted when the month's usage changes, or its `price_digest`. The lists are billing's
-- `Pricing`, and the accounts that had usage.
CREATE TABLE internal.settled_months (
    cluster VARCHAR, month VARCHAR, period_start BIGINT, period_end BIGINT, price_digest VARCHAR,
    accounts VARCHAR, priced VARCHAR, unpriced VARCHAR, without_holders VARCHAR
);

-- The grants in force, with their present terms and names. schemas/sledger.SetGrants.avsc describes them.
CREATE TABLE internal.grants (
    id VARCHAR, account VARCHAR, name VARCHAR, unit VARCHAR, amount_millionths BIGINT, starts_at BIGINT, ends_at BIGINT,
    timezone VARCHAR, cluster VARCHAR, user_name VARCHAR, partition VARCHAR, qos VARCHAR, renewal_months UINTEGER,
    carry_over_millionths BIGINT, taken_from VARCHAR
);

-- These four are copied from the journal, and have a row twice if it has. `notice` is a sledger.Notice, in Avro.
CREATE TABLE internal.notices (id VARCHAR, raised_at BIGINT, notice BLOB);
CREATE TABLE internal.deliveries (notice VARCHAR, destination VARCHAR, ended_at BIGINT, refusal VARCHAR);
CREATE TABLE internal.limit_changes (
    cluster VARCHAR, sequence UINTEGER, changed_at BIGINT, author VARCHAR, account VARCHAR, user_name VARCHAR, partition VARCHAR,
    tres VARCHAR, before_minutes UBIGINT, after_minutes UBIGINT, original_minutes UBIGINT, is_release BOOLEAN
);
CREATE TABLE internal.completed_limits (cluster VARCHAR, sequence UINTEGER);
