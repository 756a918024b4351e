//! slurmdbd's tables, read from a real MariaDB.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::baseline::Baseline;
use crate::mariadb::MariaDb;
use crate::support::{Ledger, RELEASES, Ran, assert_has};

fn backfilled(database: &MariaDb) -> Ledger {
    let ledger = Ledger::new();
    ledger.ok(&format!("import {}", database.url("root")));
    ledger
}

#[test]
fn the_database_agrees_with_the_text_dump_and_together_with_the_rest_counts_nothing_twice() {
    for release in RELEASES {
        let database = MariaDb::of_capture(release);
        let (ledger, text) =
            (backfilled(&database), Ledger::of_capture(release, &["sacct-by-id.txt"]));

        assert_eq!(ledger.records(), text.records(), "{release}");
        let fields = "JobID,JobIDRaw,JobName,User,UID,GID,Account,AssocID,Partition,QOS,State,ExitCode,DerivedExitCode,\
            Submit,Eligible,Start,End,Timelimit,NCPUS,NNodes,NTasks,NodeList,ReqCPUS,ReqMem,ReqTRES,AllocTRES,Reason,\
            Flags,Priority,Comment,Constraints,WCKey,WorkDir,SubmitLine,ReservationId,DBIndex,TotalCPU,UserCPU,SystemCPU,\
            MaxRSS,MaxRSSNode,AveCPU,MaxDiskRead,AveCPUFreq,ConsumedEnergy,Layout,ReqCPUFreq,TRESUsageInMaxNode,TRESUsageInTot,TRESUsageOutMax";
        let sacct = format!("sacct -a -D -P -S 2026-01-01 -o {fields}");
        let version = format!("import - --slurm-version {release}");
        [&ledger, &text].into_iter().for_each(|ledger| drop(ledger.pipe(&version, "").succeeded()));
        for sacct in [format!("{sacct} --as-recorded"), sacct] {
            for (ours, theirs) in ledger.ok(&sacct).lines().zip(text.ok(&sacct).lines()) {
                assert_eq!(ours, theirs, "{release}");
            }
        }

        let files = ["sacct-by-id.txt", "sacct-json.txt", "jobcomp.txt"];
        ledger.import_fixtures(&format!("captures/{release}"), &files, "");
        assert_eq!(ledger.records(), text.records(), "{release}");
        ledger.assert_equals_replay();
    }
}

#[test]
fn a_second_backfill_takes_what_was_changed_and_an_old_copy_charges_nothing_since() {
    let database = MariaDb::of_capture("24.11.5");
    let ledger = backfilled(&database);
    let import = format!("import {}", database.url("root"));
    assert_has(&ledger.ok(&import), " 0 new");
    // The capture's three running jobs had begun in its last two minutes.
    assert_eq!(
        ledger.sql("SELECT count(*), max(elapsed_s) < 120 FROM jobs WHERE state = 'RUNNING'"),
        ["3,true"]
    );

    database.sql(
        "UPDATE lab_job_table SET wckey = 'zebra', account = 'zoo', mod_time = mod_time + 1 WHERE id_job = 1;
         UPDATE lab_assoc_table SET parent_acct = 'teaching', mod_time = mod_time + 1 WHERE acct = 'physics' AND user = '';
         UPDATE lab_resv_table SET time_end = time_start + 4000",
    );
    ledger.ok(&import);

    let changed = "SELECT (SELECT account || other_fields['WCKey'] FROM jobs WHERE job = '1'), \
        (SELECT parent FROM associations WHERE account = 'physics' AND user_name IS NULL AND valid_until IS NULL), \
        (SELECT epoch(ended_at - started_at)::INT FROM reservations)";
    assert_eq!(ledger.sql(changed), ["zoozebra,teaching,4000"]);
}

#[test]
fn a_row_made_from_a_jobs_end_alone_gives_way_to_a_less_trusted_source() {
    let database = MariaDb::of_capture("22.05.8");
    database.sql(
        "UPDATE lab_job_table SET job_name = 'allocation', id_user = 0, id_group = 0, id_qos = 0,
             `partition` = '', priority = 0, time_eligible = 0, cpus_req = 0, timelimit = 0, tres_req = '' WHERE id_job = 1",
    );
    let (ledger, text) =
        (backfilled(&database), Ledger::of_capture("22.05.8", &["sacct-by-id.txt"]));
    let sacct = "sacct -nPXj 1 -o JobName,UID,GID,QOS,Partition,Priority,Eligible,ReqTRES";
    assert_has(&ledger.ok(sacct), "allocation|0|0|");

    ledger.import_fixtures("captures/22.05.8", &["sacct-by-id.txt"], "");
    assert_eq!(ledger.ok(sacct), text.ok(sacct));
}

/// No 18.08 can be installed here, so the changes since then are undone in 22.05's tables.
#[test]
fn the_tables_of_18_08_give_the_same_records_and_hashed_gres_their_names() {
    let database = MariaDb::of_capture("22.05.8");
    // Before 20.11 there were no interactive steps, and no components of steps.
    database.sql("DELETE FROM lab_step_table WHERE id_step = -6 OR step_het_comp < 4294967294");
    let expected = backfilled(&database).records();
    database.sql(
        "ALTER TABLE lab_job_table
             DROP constraints, DROP flags, DROP state_reason_prev, DROP container, DROP submit_line,
             DROP script_hash_inx, DROP env_hash_inx, ADD gres_req text, ADD gres_alloc text,
             RENAME COLUMN het_job_id TO pack_job_id, RENAME COLUMN het_job_offset TO pack_job_offset;
         ALTER TABLE lab_step_table
             DROP PRIMARY KEY, DROP step_het_comp, DROP container, DROP submit_line, ADD PRIMARY KEY (job_db_inx, id_step);
         UPDATE lab_step_table SET id_step = id_step + 3 WHERE id_step < 0;
         UPDATE lab_job_table SET kill_requid = 4294967295 WHERE kill_requid IS NULL;
         UPDATE cluster_table SET rpc_version = 33 << 8",
    );
    assert_eq!(backfilled(&database).records(), expected);

    database.sql("UPDATE lab_job_table SET tres_alloc = '1=1,4=1', gres_alloc = '7696487:2' WHERE id_job = 10");
    let gpus = "SELECT count, origin FROM job_tres WHERE job = '10' AND tres = 'gres/gpu'";
    assert_eq!(backfilled(&database).sql(gpus), ["2,resolved"]);
}

#[test]
fn a_reader_with_a_password_gets_everything_while_a_writer_holds_every_row() {
    let database = MariaDb::of_capture("26.05.5");
    database.sql("GRANT SELECT ON slurm_acct_db.* TO reader@localhost IDENTIFIED BY 'p#ss; word'");
    let mut writer = database.client();
    writer.args(["--unbuffered", "slurm_acct_db"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut writer = writer.spawn().unwrap();
    let update = "BEGIN; UPDATE lab_job_table SET account = 'uncommitted'; SELECT 1;";
    writeln!(writer.stdin.as_ref().unwrap(), "{update}").unwrap();
    BufReader::new(writer.stdout.as_mut().unwrap()).lines().next();
    let (ledger, import) = (Ledger::new(), format!("import {}", database.url("reader")));

    assert_has(&ledger.fails(1, &import), "MYSQL_PWD");
    let refusal = ledger.fails(2, &import.replace("reader", "reader:secret"));
    assert!(refusal.contains("a password in the address") && !refusal.contains("secret"));
    let by_variable = ledger.command(&import).env("MYSQL_PWD", "p#ss; word").output().unwrap();
    assert_has(&Ran::from(by_variable).succeeded(), "44 jobs");
    ledger.write(
        "my.cnf",
        "[mysqld]\nskip-networking\n!includedir /none\n[client]\npassword = \"p#ss; word\"\n",
    );
    assert_has(&ledger.ok(&format!("{import} --option-file my.cnf")), "44 jobs");

    assert_eq!(
        ledger.sql("SELECT count(*), count_if(account = 'uncommitted') FROM jobs"),
        ["44,0"]
    );
    writer.wait().unwrap();
}

#[test]
fn an_interrupted_backfill_goes_on_where_it_stopped() {
    let database = MariaDb::of_capture("22.05.8");
    // The steps of the last jobs cannot be read until the view is replaced.
    database.sql(
        "INSERT INTO lab_job_table (job_db_inx, id_job, job_name, cpus_req, id_assoc, id_qos, id_resv, id_wckey, id_user, id_group,
             het_job_id, het_job_offset, state_reason_prev, nodes_alloc, `partition`, priority, state, time_start, time_end, tres_alloc)
         SELECT seq, seq, 'many', 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 'cpu', 0, 3, 1798100000, 1798100010, '1=1' FROM seq_1001_to_10000;
         INSERT INTO lab_step_table (job_db_inx, id_step, step_name, nodelist, nodes_alloc, state, task_cnt)
         VALUES (10000, 0, 'last', '', 1, 3, 1);
         RENAME TABLE lab_step_table TO steps;
         ALTER TABLE steps DROP task_dist;
         CREATE VIEW lab_step_table AS SELECT *, exp(if(job_db_inx = 10000, 1000, 0)) AS task_dist FROM steps",
    );
    let (ledger, import) = (Ledger::new(), format!("import {}", database.url("root")));
    assert_has(&ledger.fails(1, &import), "keeps what came before");
    database.sql("DROP VIEW lab_step_table; RENAME TABLE steps TO lab_step_table");

    // Two pages of 4000 were done, of 44 + 9000.
    assert_has(&ledger.ok(&import), "1044 jobs, 1 step,");

    assert_eq!(
        ledger.sql("SELECT count(*), sum(elapsed_s) FROM jobs WHERE name = 'many'"),
        ["9000,90000"]
    );
    assert_has(&ledger.ok(&import), "9044 jobs");
}

/// As docs/backfill.md has it. The purged database stands for the scratch copy of itself.
#[test]
fn purged_years_come_back_from_their_archive_files() {
    const FIELDS: &str =
        "JobID,User,Account,QOS,State,Submit,Start,End,Suspended,AllocTRES,TotalCPU,MaxRSS";
    let baseline = Baseline::plain(1000);
    let ledger = &baseline.ledger;
    let sacctmgr = |words: &str| {
        Ran::from(baseline.slurm("sacctmgr").arg("-i").args(words.split(' ')).output().unwrap())
            .succeeded()
    };
    let everything = |name: &str| {
        baseline.backfill(name);
        ledger.ok(&format!("sacct --data {name} -aDP -S 2025-01-01 -o {FIELDS}"))
            + &ledger.ok(&format!(
                "sreport --data {name} -t seconds cluster Utilization start=2025-01-01"
            ))
    };
    let before = everything("before");
    let archive = ledger.path("archive");
    fs::create_dir(&archive).unwrap();

    let purges = ["Job", "Step", "Suspend", "Event"].map(|kind| format!("Purge{kind}After=1days"));
    sacctmgr(&format!(
        "archive dump Directory={} Jobs Steps Suspend Events {}",
        archive.display(),
        purges.join(" ")
    ));
    assert!(everything("purged").lines().count() < 10 && before.lines().count() > 3000);
    for file in fs::read_dir(&archive).unwrap() {
        sacctmgr(&format!("archive load File={}", file.unwrap().path().display()));
    }

    for (after, before) in everything("after").lines().chain([""]).zip(before.lines()) {
        assert_eq!(after, before);
    }
}
