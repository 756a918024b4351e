//! Corrections, and their undoing.

use crate::support::{HEADER, Ledger, assert_has, fixture, job};

const BY_ACCOUNT: &str = "SELECT account, sum(tres_seconds) // 3600 FROM usage_hourly WHERE tres = 'cpu' GROUP BY 1 ORDER BY 1";

fn two_jobs() -> Ledger {
    let rows = [
        job("1", 0..2, "n1", "billing=4,cpu=4,gres/gpu:t4=2,gres/gpu=2"),
        job("2", 5..6, "n2", "billing=1,cpu=1"),
    ];
    Ledger::with(&format!("{HEADER}{}", rows.concat()))
}

/// The id of the correction that a command recorded.
fn id(output: &str) -> &str {
    output.strip_prefix("Recorded correction ").unwrap().split(':').next().unwrap()
}

#[test]
fn a_dry_run_shows_the_effect_and_changes_nothing() {
    let ledger = two_jobs();
    let before = ledger.contents();

    let effect = ledger.ok("correct job 2 --set account=biology --new --reason misfiled --dry-run");

    assert_eq!(
        effect,
        "\
Dry run, not recorded: set job 2: account=biology
cluster  account  tres     change_hours
-------  -------  -------  ------------
lab      biology  billing        1.0000
lab      biology  cpu            1.0000
lab      physics  billing       -1.0000
lab      physics  cpu           -1.0000
No account's bill changes.
"
    );
    assert_eq!(ledger.contents(), before);
    assert!(ledger.rows("correct list").is_empty());
}

#[test]
fn the_latest_correction_wins_and_undo_brings_back_the_one_before() {
    let ledger = two_jobs();
    ledger.ok("correct job 1 --set account=zoology --new --reason first --author ana");
    let second = ledger.ok("correct job 1 --set account=biology --new --reason second");
    assert_eq!(ledger.sql(BY_ACCOUNT), ["biology,8", "physics,1"]);
    assert_eq!(ledger.ok("sacct -nP -j 1 -o Account --as-recorded"), "physics\n");

    ledger.ok(&format!("correct undo {} --reason wrong", id(&second)));

    assert_eq!(ledger.sql(BY_ACCOUNT), ["physics,1", "zoology,8"]);
    assert_has(
        &ledger.rows("correct list")[0],
        " for ana,lab,in force,set job 1: account=zoology,first",
    );
    assert_has(&ledger.rows("correct list")[1], ",undone,");
    assert_has(
        &ledger.fails(1, &format!("correct undo {} --reason again", id(&second))),
        "undone already",
    );
    ledger.assert_equals_replay();
}

#[test]
fn a_gpu_total_and_its_models_are_corrected_together() {
    let ledger = two_jobs();
    let gpus = "SELECT tres, count, origin FROM job_tres WHERE tres LIKE 'gres/%' ORDER BY 1";

    ledger.ok("correct job 1 --set tres=gres/gpu=1 --reason fewer");
    assert_eq!(ledger.sql(gpus), ["gres/gpu,1,corrected", "gres/gpu:t4,1,corrected"]);
    ledger.ok("correct job 1 --set gres/gpu:a100=3 --new --reason other");
    assert_eq!(ledger.sql(gpus), ["gres/gpu,3,corrected", "gres/gpu:a100,3,corrected"]);
}

#[test]
fn a_refund_names_the_runs_that_it_matched() {
    let ledger = two_jobs();

    let refund =
        ledger.ok("correct refund --node n1 --from 2025-03-01 --to 2025-03-02 --reason outage");
    ledger.import(&format!("{HEADER}{}", job("3", 7..9, "n1", "cpu=1")));

    assert_has(&refund, "refund 1 run: 1\n");
    assert_eq!(ledger.sql(BY_ACCOUNT), ["physics,3"]);
    assert_has(&ledger.ok("explain 1"), "Nothing: it was refunded.");
    ledger.ok(&format!("correct undo {} --reason no", id(&refund)));
    assert_eq!(ledger.sql(BY_ACCOUNT), ["physics,11"]);
}

#[test]
fn standing_rules_hold_for_records_that_arrive_later() {
    let ledger = two_jobs();
    ledger.ok("correct alias gpu:t4 gpu:tesla_t4 --new --reason renamed");
    ledger.ok(
        "correct node n2 --gres gpu:v100:2 --new --from 2025-01-01 --to 2026-01-01 --reason borrowed",
    );
    ledger.ok("correct rebill --weights CPU=2,GRES/gpu=10 --from 2025-03-01T01:00 --reason prices");

    ledger.import(&format!(
        "{HEADER}{}{}",
        job("3", 7..8, "n1", "cpu=1,gres/gpu:t4=1"),
        job("4", 7..8, "n2", "cpu=1,gres/gpu=2")
    ));

    assert_eq!(ledger.rows("report gpus"), ["gpu,tesla_t4,2,18000,5.0", "gpu,v100,1,7200,2.0"]);
    assert_eq!(
        ledger.sql("SELECT job, billing FROM jobs ORDER BY 1"),
        ["1,4", "2,2", "3,12", "4,22"]
    );
    ledger.assert_equals_replay();
}

#[test]
fn an_unknown_or_ambiguous_job_is_refused_with_the_candidates() {
    let ledger = two_jobs();
    ledger.import(&format!("{HEADER}{}", job("2", 8..9, "n2", "cpu=1").replace("2025", "2026")));

    assert_has(&ledger.fails(1, "correct job 77 --set account=x --reason r"), "no job 77");
    let candidates = ledger.fails(1, "correct job 2 --set account=x --reason r");
    assert_has(&candidates, "--run 1: 2 on lab, submitted 2025-03-01T05:00:00");
    assert_has(&candidates, "--run 2: 2 on lab, submitted 2026-03-01T08:00:00");

    ledger.ok("correct job 2 --run 2 --set account=x --new --reason r");
    assert_eq!(ledger.sql(BY_ACCOUNT), ["physics,9", "x,1"]);
}

#[test]
fn a_correction_that_makes_no_sense_is_refused() {
    let ledger = two_jobs();
    for (status, line, part) in [
        (2, "correct job 1 --set account=x", "--reason"),
        (2, "correct job 1 --set account=physics --reason ' '", "--reason must say why"),
        (2, "correct job 1 --set user=x --reason r", "only account, tres and end"),
        (2, "correct job 1 --set tres=gpu=2 --reason r", "gres/gpu"),
        (2, "correct job 1 --set tres=gres/gpu=1,gres/gpu:t4=2 --reason r", "more than its total"),
        (2, "correct job 1.batch --set account=x --reason r", "is a step"),
        (
            1,
            "correct job 2 --set end=2025-03-01T04:00 --reason r",
            "cannot end before 2025-03-01T05:00:00",
        ),
        (2, "correct refund --reason r", "required"),
        (1, "correct refund --user nobody --reason r", "never seen the user nobody"),
        (1, "correct refund --state FAILED --reason r", "nothing to refund"),
        (2, "correct rebill --reason r", "--from"),
        (
            2,
            "correct rebill --from 2025-01-01 --weights CPU=1,gpu=10 --reason r",
            "gpu is not a TRES",
        ),
        (2, "correct alias gpu gpu:a100 --reason r", "on both sides"),
        (1, "correct retract 9 --reason r", "no import 9"),
    ] {
        assert_has(&ledger.fails(status, line), part);
    }
    assert!(ledger.rows("correct list").is_empty());
}

#[test]
fn an_import_in_the_wrong_zone_is_retracted_and_done_again() {
    let import = format!("import '{}'", fixture("captures/24.11.5/sacct-by-id.txt"));
    let (clean, ledger) = (Ledger::new(), Ledger::new());
    clean.ok(&format!("{import} --timezone Europe/Berlin"));
    ledger.ok(&format!("{import} --timezone America/Chicago"));

    ledger.ok("correct retract 1 --reason zone");
    assert!(ledger.contents().is_empty());
    ledger.ok(&format!("{import} --timezone Europe/Berlin"));

    assert_eq!(ledger.contents(), clean.contents());
    ledger.assert_equals_replay();
}

#[test]
fn the_same_jobs_read_in_two_zones_are_reported() {
    let dump = format!("{HEADER}{}", job("1", 0..2, "n1", "cpu=1"));
    let ledger = Ledger::with(&dump);

    ledger.pipe("import - --timezone Asia/Tokyo", &dump).succeeded();

    assert_has(&ledger.ok("findings"), "a shift of 09:00:00");
}

#[test]
fn a_retraction_spares_what_another_import_brought_too() {
    let ledger = two_jobs();
    ledger.import(&format!(
        "{HEADER}{}{}",
        job("2", 5..6, "n2", "billing=1,cpu=1"),
        job("3", 0..1, "n1", "cpu=1")
    ));
    let jobs = "SELECT job FROM jobs ORDER BY 1";

    let first = ledger.ok("correct retract 1 --reason r");
    assert_eq!(ledger.sql(jobs), ["2", "3"]);
    ledger.ok("correct retract 2 --reason r");
    assert!(ledger.sql(jobs).is_empty());
    ledger.ok(&format!("correct undo {} --reason r", id(&first)));
    assert_eq!(ledger.sql(jobs), ["1", "2"]);
    ledger.assert_equals_replay();
}

#[test]
fn a_correction_whose_run_is_gone_is_reported() {
    let ledger = Ledger::with(&format!("{HEADER}{}", job("1", 0..2, "n1", "cpu=1")));
    ledger.ok("correct refund 1 --reason r");
    ledger.ok("correct retract 1 --reason zone");

    ledger.import(&format!("{HEADER}{}", job("1", 1..3, "n1", "cpu=1")));

    assert_eq!(ledger.findings(), ["correction-unmatched 1"]);
}

#[test]
fn acknowledged_findings_stay_quiet_until_a_new_one_comes() {
    let hashed = |id, day| {
        format!(
            "JobID|Start|End|AllocGRES\n{id}|2025-03-{day}T00:00:00|2025-03-{day}T01:00:00|7696487:1\n"
        )
    };
    let ledger = Ledger::with(&hashed(1, "01"));

    ledger.ok("findings --kind gres-id-resolved --acknowledge --reason known");
    assert_eq!(ledger.ok("findings"), "No findings.\n");
    ledger.import(&hashed(2, "09"));

    let jobs = |options: &str| {
        ledger
            .rows(&format!("findings {options}"))
            .iter()
            .map(|row| row.split(',').nth(2).unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(jobs(""), ["2"]);
    assert_eq!(jobs("--all --cluster lab"), ["1", "2"]);
    assert_eq!(jobs("--all --to 2025-03-05"), ["1"]);
    assert!(jobs("--all --kind runaway-job").is_empty());
}

#[test]
fn a_rebill_never_takes_unknown_for_zero_or_todays_weights_for_those_of_the_past() {
    let ledger = two_jobs();
    ledger.pipe("import -", "PartitionName=main TRESBillingWeights=CPU=100\n").succeeded();
    let billed = ledger.seconds("billing");

    for weights in ["", "--weights CPU=1,Mem=1G"] {
        ledger.ok(&format!("correct rebill --from 2025-01-01 {weights} --reason r"));

        assert_eq!(ledger.seconds("billing"), billed);
        assert_eq!(ledger.findings(), ["rebill-impossible 1", "rebill-impossible 2"]);
    }
}

#[test]
fn an_earlier_end_keeps_its_share_of_the_suspension() {
    let ledger = Ledger::with(
        "JobID|Start|End|Suspended|NCPUS\n1|2025-03-01T10:00:00|2025-03-01T14:00:00|02:00:00|8\n",
    );

    ledger.ok("correct job 1 --set end=2025-03-01T11:30 --reason r");

    assert_eq!(ledger.seconds("cpu"), 8 * 45 * 60);
}

#[test]
fn one_alias_can_lead_to_another() {
    let ledger = two_jobs();
    ledger.ok("correct alias gpu:t4 gpu:turing --new --reason r");
    ledger.ok("correct alias gpu:turing gpu:tesla_t4 --new --reason r");

    assert_eq!(ledger.rows("report gpus"), ["gpu,tesla_t4,1,14400,4.0"]);
}
