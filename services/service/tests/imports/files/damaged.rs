//! A record that is cut, or that contradicts itself or another, is never billed without a doubt.

use sledger_billing::Code;

use super::text;
use crate::asking::{statement, with_times_in};
use crate::support::{Ledger, on_cluster};

const HEADER: &str = "JobID|State|Submit|Start|End|Elapsed|AllocTRES\n";
const SOUND: &str = "1|COMPLETED|2025-03-01T00:00:00|2025-03-02T00:00:00|2025-03-02T01:00:00|01:00:00|billing=1,cpu=1,node=1\n";
/// 1,280 CPU-hours.
const LARGE: &str = "2|COMPLETED|2025-03-01T00:00:00|2025-03-03T00:00:00|2025-03-03T10:00:00|10:00:00|billing=128,cpu=128,node=1\n";

fn with(files: &[&str]) -> Ledger {
    let ledger = Ledger::new();
    for file in files {
        ledger.import_with(file, on_cluster("c")).answer();
    }
    ledger
}

#[test]
fn columns_that_cannot_all_be_true_stop_the_month() {
    let changed = |from, to| [HEADER, SOUND, &LARGE.replace(from, to)].concat();
    let with_column = |name, cell| HEADER.replace('\n', name) + &LARGE.replace('\n', cell);

    for (dump, doubt) in [
        (changed("cpu=128,node=1", "cpu=12"), Code::RowAmbiguous),
        (changed("03T10:", "03T01:"), Code::ImpossibleValue),
        (changed("2025-03-03T10:", "2026-03-03T10:"), Code::ImpossibleValue),
        (changed("COMPLETED", "PENDING"), Code::ImpossibleValue),
        (with_column("|NCPUS\n", "|12\n"), Code::ImpossibleValue),
        (with_column("|CPUTimeRAW\n", "|432000\n"), Code::ImpossibleValue),
    ] {
        assert_eq!(with(&[&dump]).close_march().doubts(), [doubt], "{dump}");
    }
}

#[test]
fn two_dumps_that_differ_on_the_elapsed_time_stop_the_month() {
    let ledger = with(&[
        &[HEADER, LARGE].concat(),
        &[HEADER, &LARGE.replace("|10:00:00|", "|01:00:00|")].concat(),
    ]);

    assert_eq!(ledger.close_march().doubts(), [Code::SourcesDisagree]);
}

#[test]
fn a_length_that_depends_on_the_repeated_hour_is_a_doubt() {
    let ledger = Ledger::new();
    let dump = "JobID|Start|End|NCPUS\n6|2025-10-26T02:30:00|2025-10-26T03:30:00|100\n";

    ledger.add_with(dump, with_times_in("Europe/Berlin"));

    assert_ne!(ledger.ask(&statement("2025-10")).findings_of(Code::RowAmbiguous), 0);
}

#[test]
fn only_its_own_run_settles_a_rejected_row() {
    let [header, large] = [HEADER, LARGE].map(String::from);
    let with_a_number_for_a_sibling = "JobID|Start|End|NCPUS|NNodes\n\
        128|2025-03-03T00:00:00|2025-03-03T10:00:00|1|1\n500|2025-03-03T00:00:00|2025-03-03T10:00:00|128|x\n";

    for files in [
        vec![with_a_number_for_a_sibling.to_owned()],
        vec![header.clone() + "2|REQUEUED|2025-0\n", header.clone() + LARGE],
        vec![
            header.clone() + LARGE.trim_end() + &large.replacen('2', "3", 1),
            header.clone() + LARGE,
        ],
    ] {
        let ledger = with(&files.iter().map(String::as_str).collect::<Vec<_>>());

        assert_eq!(ledger.close_march().doubts(), [Code::RowRejected], "{files:?}");
    }
    let mended = with(&[&(header.clone() + "2|COMPLETED|2025-0\n"), &(header + LARGE)]);
    assert_eq!(mended.close_march().amount(), "1281.000000");
}

#[test]
fn a_row_that_is_cut_before_its_end_is_a_doubt_for_later_months() {
    let ledger =
        with(&[&[HEADER, SOUND, "2|COMPLETED|2025-03-01T00:00:00|2025-03-20T00:00:00|2025-05\n"]
            .concat()]);

    assert_ne!(ledger.ask(&statement("2025-04")).findings_of(Code::RowRejected), 0);
}

#[test]
fn damage_in_a_completion_log_costs_only_the_damaged_record() {
    let record = text("jobcomp-cluster-unknown/jobcomp.log");
    let (first, last) =
        (record.replace("JobId=7", "JobId=6"), record.replace("JobId=7", "JobId=8"));
    let up_to = |key| record[..record.find(key).unwrap()].to_owned() + "\n";

    for damaged in [up_to(" WorkDir="), up_to(",mem="), record[10..].to_owned(), "\0".repeat(40)] {
        let ledger = Ledger::new();

        let reply = ledger.import_with([&*first, &damaged, &last].concat(), on_cluster("c"));

        assert_eq!(reply.tally(), (2, 0, 1));
        assert_eq!(ledger.close_march().doubts(), [Code::RowRejected], "{damaged}");
    }
}

#[test]
fn a_damaged_record_of_scontrols_is_rejected() {
    let record = text("jobcomp-cluster-unknown/job.txt").replace(" UserId", "\n   UserId");
    let other = record.replace("JobId=7", "JobId=8");

    for damaged in [other.split_once('\n').unwrap().1, other.split_once(",mem=").unwrap().0] {
        let reply = Ledger::new().offer(format!("{record}\n{damaged}\n"));

        assert_eq!(reply.tally(), (1, 0, 1));
    }
}

#[test]
fn a_final_state_with_no_end_is_not_charged_as_the_clock_runs_on() {
    let ledger =
        with(&[&[HEADER, &LARGE.replace("2025-03-03T10:00:00|10:00:00", "Unknown|30-06:00:00")]
            .concat()]);

    assert_eq!((ledger.seconds("cpu"), ledger.findings()), (0, vec!["runaway-job 2".to_owned()]));
}

#[test]
fn a_job_that_is_requeued_after_it_finished_is_charged_up_to_when_it_finished() {
    let requeued = LARGE.replace("COMPLETED", "REQUEUED").replace("10:00:00", "10:04:00");
    let script = LARGE.replacen('2', "2.batch", 1);

    for evidence in [LARGE, &script] {
        let ledger = with(&[&[HEADER, evidence].concat(), &[HEADER, &requeued].concat()]);

        assert_eq!((ledger.seconds("cpu"), ledger.findings()), (1280 * 3600, vec![]), "{evidence}");
    }
}

#[test]
fn a_job_whose_start_slurmdbd_lost_is_charged_from_its_first_step() {
    let without_start =
        LARGE.replace("2025-03-03T00:00:00", "None").replace("|10:00:00|", "|00:00:00|");

    let alone = with(&[&[HEADER, &without_start].concat()]);
    let with_step = with(&[&[HEADER, &without_start, &LARGE.replacen('2', "2.batch", 1)].concat()]);

    assert_eq!(
        (alone.seconds("cpu"), alone.findings()),
        (0, vec!["impossible-value 2".to_owned()])
    );
    assert_eq!((with_step.seconds("cpu"), with_step.findings()), (1280 * 3600, vec![]));
}
