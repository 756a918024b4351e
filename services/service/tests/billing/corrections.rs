//! Corrections, and their undoing.

use sledger_api::requests::{
    AcknowledgeFindings, CorrectJob, ExplainJob, GroupFindings, ListCorrections, ListFindings,
    ReplayJournal, RunChoice, RunReport, Signature, StateNodeGres, WhichFindings, WhichJob,
};
use sledger_api::{Error, TimeRange};
use sledger_billing::NameKind;
use sledger_collector::saved::ReadOptions;
use sledger_events::{Action, Body};
use sledger_ledger::Progress;
use sledger_normalizer::Kind;
use sledger_rollup::reports::ReportName;

use crate::requests::*;
use crate::support::{HEADER, Ledger, assert_has, job, signed};

const BY_ACCOUNT: &str = "SELECT account, sum(tres_seconds) // 3600 FROM usage_hourly WHERE tres = 'cpu' GROUP BY 1 ORDER BY 1";

fn two_jobs() -> Ledger {
    let rows = [
        job("1", 0..2, "n1", "billing=4,cpu=4,gres/gpu:t4=2,gres/gpu=2"),
        job("2", 5..6, "n2", "billing=1,cpu=1"),
    ];
    Ledger::with(&format!("{HEADER}{}", rows.concat()))
}

fn gpu_report() -> RunReport {
    RunReport::of(ReportName::Gpus)
}

/// A job on a day of March, whose GPU has a hash for its name.
fn hashed(id: u32, day: &str) -> String {
    format!(
        "JobID|Start|End|AllocGRES\n{id}|2025-03-{day}T00:00:00|2025-03-{day}T01:00:00|7696487:1\n"
    )
}

fn acknowledge_hashes() -> AcknowledgeFindings {
    let which = WhichFindings { kinds: vec![Kind::GresIdResolved], ..WhichFindings::default() };
    AcknowledgeFindings { which, reason: "known".into() }
}

fn jobs_found(ledger: &Ledger, which: WhichFindings) -> Vec<String> {
    ledger.cells(&ListFindings(which)).iter().map(|row| row["job"].clone()).collect()
}

fn all_findings() -> WhichFindings {
    WhichFindings { with_acknowledged: true, ..WhichFindings::default() }
}

#[test]
fn a_dry_run_shows_the_effect_and_changes_nothing() {
    let ledger = two_jobs();
    let before = ledger.contents();

    let effect = ledger.ok(&CorrectJob { signature: dry_run(), ..move_job("2", "biology") });

    let [correction] = &effect.corrections[..] else { panic!("{effect:?}") };
    assert_eq!((&correction.id, &*correction.description), (&None, "set job 2: account=biology"));
    assert_eq!(
        ledger.rows_in(effect.usage_changes),
        [
            "lab,biology,billing,1.0",
            "lab,biology,cpu,1.0",
            "lab,physics,billing,-1.0",
            "lab,physics,cpu,-1.0"
        ]
    );
    assert!(effect.bill_changes.unwrap().is_empty());
    assert_eq!(ledger.contents(), before);
    assert!(ledger.rows(&ListCorrections).is_empty());
}

#[test]
fn the_latest_correction_wins_and_undo_brings_back_the_one_before() {
    let ledger = two_jobs();
    let signature = Signature { on_behalf_of: some("ana"), ..signed("first") };
    ledger.ok(&CorrectJob { signature, ..move_job("1", "zoology") });
    let second = id(&ledger.ok(&move_job("1", "biology")));
    assert_eq!(ledger.sql(BY_ACCOUNT), ["biology,8", "physics,1"]);
    assert_eq!(ledger.slurm("sacct -nP -j 1 -o Account --as-recorded").printed(), "physics\n");

    ledger.ok(&undo(&second));

    assert_eq!(ledger.sql(BY_ACCOUNT), ["physics,1", "zoology,8"]);
    assert_has(
        &ledger.rows(&ListCorrections)[0],
        " for ana,lab,in force,set job 1: account=zoology,first",
    );
    assert_has(&ledger.rows(&ListCorrections)[1], ",undone,");
    assert_eq!(ledger.fails(&undo(&second)), Error::AlreadyUndone { id: second });
    ledger.assert_equals_replay();
}

#[test]
fn a_gpu_total_and_its_models_are_corrected_together() {
    let ledger = two_jobs();
    let gpus = "SELECT tres, count, origin FROM job_tres WHERE tres LIKE 'gres/%' ORDER BY 1";

    ledger.ok(&set_tres("1", "gres/gpu=1"));
    assert_eq!(ledger.sql(gpus), ["gres/gpu,1,corrected", "gres/gpu:t4,1,corrected"]);
    ledger.ok(&CorrectJob { allows_new_names: true, ..set_tres("1", "gres/gpu:a100=3") });
    assert_eq!(ledger.sql(gpus), ["gres/gpu,3,corrected", "gres/gpu:a100,3,corrected"]);
}

#[test]
fn a_refund_names_the_runs_that_it_matched() {
    let ledger = two_jobs();

    let period = ledger.period("2025-03-01", "2025-03-02");
    let outage = ledger.ok(&refund_of(WhichRuns { nodes: some("n1"), period, ..runs_of(&[]) }));
    ledger.import(&format!("{HEADER}{}", job("3", 7..9, "n1", "cpu=1")));

    assert_eq!(outage.corrections[0].description, "refund 1 run: 1");
    assert_eq!(ledger.sql(BY_ACCOUNT), ["physics,3"]);
    let explanation = ledger.ok(&ExplainJob(WhichJob { job: "1".into(), cluster: None }));
    assert_has(&explanation, "Nothing: it was refunded.");
    ledger.ok(&undo(&id(&outage)));
    assert_eq!(ledger.sql(BY_ACCOUNT), ["physics,11"]);
}

#[test]
fn standing_rules_hold_for_records_that_arrive_later() {
    let ledger = two_jobs();
    ledger.ok(&alias("gpu:t4", "gpu:tesla_t4"));
    ledger.ok(&StateNodeGres {
        nodes: "n2".into(),
        gres: "gpu:v100:2".into(),
        period: ledger.period("2025-01-01", "2026-01-01"),
        cluster: None,
        allows_new_names: true,
        signature: signed("borrowed"),
    });
    ledger.ok(&rebill(ledger.since("2025-03-01T01:00"), Some("CPU=2,GRES/gpu=10")));

    ledger.import(&format!(
        "{HEADER}{}{}",
        job("3", 7..8, "n1", "cpu=1,gres/gpu:t4=1"),
        job("4", 7..8, "n2", "cpu=1,gres/gpu=2")
    ));

    assert_eq!(ledger.rows(&gpu_report()), ["gpu,tesla_t4,2,18000,5.0", "gpu,v100,1,7200,2.0"]);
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

    let to_x = |job| CorrectJob { account: some("x"), ..correct(job) };
    assert_eq!(ledger.fails(&to_x("77")), Error::NoMatchingRun { job: "77".into(), number: 77 });
    let error = ledger.fails(&to_x("2"));
    let Error::AmbiguousRun { candidates, .. } = error else { panic!("{error}") };
    let candidates: Vec<_> = candidates
        .iter()
        .map(|run| format!("{} {} {}", run.job, run.cluster, run.submitted_at.unwrap()))
        .collect();
    assert_eq!(candidates, ["2 lab 2025-03-01T05:00:00", "2 lab 2026-03-01T08:00:00"]);

    ledger.ok(&CorrectJob { runs: RunChoice::Numbered(2), ..move_job("2", "x") });
    assert_eq!(ledger.sql(BY_ACCOUNT), ["physics,9", "x,1"]);
}

#[test]
fn a_correction_that_makes_no_sense_is_refused() {
    let ledger = two_jobs();
    let not_a_tres = Error::NotATres { name: "gpu".into() };

    let unexplained = CorrectJob { signature: signed(" "), ..move_job("1", "physics") };
    assert_eq!(ledger.wrong(&unexplained), Error::BlankReason);
    assert_eq!(ledger.wrong(&set_tres("1", "gpu=2")), not_a_tres);
    assert_eq!(
        ledger.wrong(&set_tres("1", "gres/gpu=1,gres/gpu:t4=2")),
        Error::TypesExceedTotal { tres: "gres/gpu".into() }
    );
    assert_eq!(
        ledger.wrong(&move_job("1.batch", "x")),
        Error::StepNotJob { step: "1.batch".into() }
    );
    let earliest = ledger.clock.moment(ledger.time("2025-03-01T05:00:00"));
    assert_eq!(
        ledger
            .fails(&CorrectJob { ended_at: Some(ledger.time("2025-03-01T04:00")), ..correct("2") }),
        Error::EndBeforeStart { job: "2".into(), earliest }
    );

    assert_has(&ledger.wrong(&refund(&[])).sentence(), "name the jobs");
    let error =
        ledger.fails(&refund_of(WhichRuns { users: vec![parsed("nobody")], ..runs_of(&[]) }));
    assert!(
        matches!(&error, Error::UnknownName { of: NameKind::User, name, .. } if name == "nobody"),
        "{error}"
    );
    let failed = refund_of(WhichRuns { states: vec![parsed("FAILED")], ..runs_of(&[]) });
    assert_eq!(ledger.fails(&failed), Error::NothingToRefund);

    assert_has(&ledger.wrong(&rebill(TimeRange::default(), None)).sentence(), "--from");
    assert_eq!(ledger.wrong(&rebill(ledger.since("2025-01-01"), Some("CPU=1,gpu=10"))), not_a_tres);
    assert_eq!(ledger.wrong(&alias("gpu", "gpu:a100")), Error::MixedGresTypes);
    assert_eq!(ledger.fails(&retract(9)), Error::UnknownImport { import: 9 });

    assert!(ledger.rows(&ListCorrections).is_empty());
}

#[test]
fn an_import_in_the_wrong_zone_is_retracted_and_done_again() {
    let import = |ledger: &Ledger, zone| {
        ledger.import_fixtures("captures/24.11.5", &["sacct-by-id.txt"], read_in(zone)).answer();
    };
    let (clean, ledger) = (Ledger::new(), Ledger::new());
    import(&clean, "Europe/Berlin");
    import(&ledger, "America/Chicago");

    ledger.ok(&retract(1));
    assert!(ledger.contents().is_empty());
    import(&ledger, "Europe/Berlin");

    assert_eq!(ledger.contents(), clean.contents());
    ledger.assert_equals_replay();
}

#[test]
fn the_same_jobs_read_in_two_zones_are_reported() {
    let dump = format!("{HEADER}{}", job("1", 0..2, "n1", "cpu=1"));
    let ledger = Ledger::with(&dump);

    ledger.import_as(&dump, read_in("Asia/Tokyo"));

    let groups = ledger.ok(&GroupFindings::default());
    assert_has(&groups[0].examples[0].message, "a shift of 09:00:00");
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

    let first = ledger.ok(&retract(1));
    assert_eq!(ledger.sql(jobs), ["2", "3"]);
    ledger.ok(&retract(2));
    assert!(ledger.sql(jobs).is_empty());
    ledger.ok(&undo(&id(&first)));
    assert_eq!(ledger.sql(jobs), ["1", "2"]);
    ledger.assert_equals_replay();
}

#[test]
fn a_correction_whose_run_is_gone_is_reported() {
    let ledger = Ledger::with(&format!("{HEADER}{}", job("1", 0..2, "n1", "cpu=1")));
    ledger.ok(&refund(&["1"]));
    ledger.ok(&retract(1));

    ledger.import(&format!("{HEADER}{}", job("1", 1..3, "n1", "cpu=1")));

    assert_eq!(ledger.findings(), ["correction-unmatched 1"]);
}

#[test]
fn acknowledged_findings_stay_quiet_until_a_new_one_comes() {
    let ledger = Ledger::with(&hashed(1, "01"));

    ledger.ok(&acknowledge_hashes());
    assert!(ledger.ok(&GroupFindings::default()).is_empty());
    ledger.import(&hashed(2, "09"));

    let jobs = |which| jobs_found(&ledger, which);
    let period = TimeRange { from: None, to: Some(ledger.time("2025-03-05")) };
    assert_eq!(jobs(WhichFindings::default()), ["2"]);
    assert_eq!(jobs(WhichFindings { cluster: some("lab"), ..all_findings() }), ["1", "2"]);
    assert_eq!(jobs(WhichFindings { period, ..all_findings() }), ["1"]);
    assert!(jobs(WhichFindings { kinds: vec![Kind::RunawayJob], ..all_findings() }).is_empty());
}

#[test]
fn an_acknowledgement_holds_the_code_of_its_cause_and_outlasts_a_replay() {
    let ledger = Ledger::with(&hashed(1, "01"));
    let acknowledged = ledger.ok(&acknowledge_hashes());
    ledger.import(&hashed(2, "09"));

    ledger.ok(&ReplayJournal::default());

    assert_eq!(jobs_found(&ledger, WhichFindings::default()), ["2"]);
    assert_eq!(jobs_found(&ledger, all_findings()), ["1", "2"]);
    assert_eq!(
        acknowledged.corrections[0].description,
        "acknowledge gres-id-resolved: 7696487 is gpu"
    );
    let reader =
        sledger_ledger::Ledger::open(&ledger.path("ledger"), &Progress::default()).unwrap();
    let mut next_events = reader.into_events().unwrap();
    let causes: Vec<String> = std::iter::from_fn(|| next_events().unwrap())
        .flatten()
        .filter_map(|event| {
            let Body::Correction(correction) = event.body else { return None };
            let Action::Acknowledge(seen) = correction.action else { return None };
            Some(seen.cause)
        })
        .collect();
    assert_eq!(causes, ["hash-resolved\x1f7696487\x1fgpu"]);
}

#[test]
fn a_rebill_never_takes_unknown_for_zero_or_todays_weights_for_those_of_the_past() {
    let ledger = two_jobs();
    ledger.import_as("PartitionName=main TRESBillingWeights=CPU=100\n", ReadOptions::default());
    let billed = ledger.seconds("billing");

    for weights in [None, Some("CPU=1,Mem=1G")] {
        ledger.ok(&rebill(ledger.since("2025-01-01"), weights));

        assert_eq!(ledger.seconds("billing"), billed);
        assert_eq!(ledger.findings(), ["rebill-impossible 1", "rebill-impossible 2"]);
    }
}

#[test]
fn an_earlier_end_keeps_its_share_of_the_suspension() {
    let ledger = Ledger::with(
        "JobID|Start|End|Suspended|NCPUS\n1|2025-03-01T10:00:00|2025-03-01T14:00:00|02:00:00|8\n",
    );

    ledger.ok(&CorrectJob { ended_at: Some(ledger.time("2025-03-01T11:30")), ..correct("1") });

    assert_eq!(ledger.seconds("cpu"), 8 * 45 * 60);
}

#[test]
fn one_alias_can_lead_to_another() {
    let ledger = two_jobs();
    ledger.ok(&alias("gpu:t4", "gpu:turing"));
    ledger.ok(&alias("gpu:turing", "gpu:tesla_t4"));

    assert_eq!(ledger.rows(&gpu_report()), ["gpu,tesla_t4,1,14400,4.0"]);
}
