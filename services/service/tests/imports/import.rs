//! Reading dumps.

use sledger_api::{ErrorClass, Warning};
use sledger_collector::saved::ReadOptions;
use sledger_events::ImportFinished;
use sledger_service::local::import::Imported;

use crate::asking::{no_options, usage, with_fields, with_times_in};
use crate::support::{HEADER, Ledger, assert_has, job};

fn dump() -> String {
    format!(
        "{HEADER}{}{}{}",
        job("1", 0..1, "n[1,3]", "cpu=2,node=2"),
        job("1.batch", 0..1, "n1", "cpu=1"),
        job("2", 1..3, "n1", "cpu=4")
    )
}

#[test]
fn a_second_import_counts_nothing_twice() {
    let ledger = Ledger::new();
    let counts = |jobs, new, already_known| ImportFinished {
        jobs,
        steps: 1,
        new,
        already_known,
        ..ImportFinished::default()
    };

    let Imported { number, counts: first, .. } = ledger.import(&dump());
    assert_eq!((number, first), (1, counts(2, 3, 0)));
    let overlapping = dump() + &job("3", 0..1, "n1", "cpu=1") + &job("3", 0..1, "n1", "cpu=1");
    let Imported { number, counts: second, .. } = ledger.import(&overlapping);
    assert_eq!((number, second), (2, counts(4, 1, 4)));
    assert_eq!(ledger.seconds("cpu"), (2 + 8 + 1) * 3600);
}

#[test]
fn a_later_dump_completes_a_running_job_and_an_earlier_one_does_not_undo_that() {
    let header = "JobID|Start|End|Elapsed|State|NCPUS\n";
    let running = format!("{header}1|2025-03-01T00:00:00|Unknown|00:10:00|RUNNING|2\n");
    let ledger = Ledger::with(&running);
    assert_eq!(ledger.seconds("cpu"), 2 * 600);

    ledger.import(&format!(
        "{header}1|2025-03-01T00:00:00|2025-03-01T01:00:00|01:00:00|COMPLETED|2\n"
    ));
    ledger.import(&running.replace("00:10", "00:20"));

    assert_eq!(ledger.sql("SELECT state, elapsed_s FROM jobs"), ["COMPLETED,3600"]);
}

#[test]
fn a_bad_row_is_kept_and_the_rest_loads() {
    let ledger = Ledger::new();
    let bad = [
        "4|cut short\n".to_owned(),
        job("5", 0..1, "n1", "cpu=many"),
        job("6", 0..1, "n1", "cpu=1").replace("2025-03-01T", "03/01/2025 "),
    ];

    let reply = ledger.offer(dump() + &bad.concat() + &job("7", 0..1, "n1", "cpu=1"));

    assert_eq!(reply.rejections()[0], (5, "it has 2 fields where 10 are expected"));
    assert_eq!(ledger.sql("SELECT job FROM jobs ORDER BY 1"), ["1", "2", "7"]);
    assert_eq!(ledger.sql("SELECT line, split_part(reason, ':', 1), text[:3] FROM rejected_rows WHERE line > 5 ORDER BY 1"), ["6,AllocTRES,5|a", "7,Submit,6|a"]);
}

#[test]
fn a_dump_gives_the_same_however_it_was_saved() {
    let clean = Ledger::with(&dump()).contents();
    let each_line = |change: &dyn Fn(&str) -> String| {
        dump().lines().map(|line| change(line) + "\n").collect::<String>()
    };
    let fields = HEADER.trim().replace('|', ",");
    let variants = [
        (each_line(&|line| format!("{line}|")), no_options()),
        (
            each_line(&|line| format!("{line}|")).replace(&HEADER.replace('\n', "|\n"), ""),
            with_fields(HEADER),
        ),
        (
            dump().replace(HEADER, "").replace('|', "@@"),
            ReadOptions { delimiter: Some("@@".into()), ..with_fields(&HEADER.to_lowercase()) },
        ),
        (dump().replace('|', ";|;"), no_options()),
        (dump().replace('|', ","), no_options()),
        (each_line(&|line| format!("\"{}\"", line.replace('|', "\",\""))), no_options()),
        (each_line(&|line| line.split('|').rev().collect::<Vec<_>>().join("\t")), no_options()),
        (format!("\u{feff}{}", dump().replace('\n', "\r\n\r\n")), no_options()),
        (
            format!(
                "$ sacct -P -o {fields}\nMarch\n{}{HEADER}",
                dump().replace(HEADER, &HEADER.to_uppercase())
            ),
            no_options(),
        ),
        (dump().replace("-01T", "-01 ").trim_end().to_owned(), no_options()),
        (dump().replace(":00:00|", ":00:00Z|"), with_times_in("Asia/Tokyo")),
    ];
    for (text, options) in variants {
        let ledger = Ledger::new();
        ledger.add_with(&text, ReadOptions { cluster: Some("lab".into()), ..options });
        assert_eq!(ledger.contents(), clean, "{text}");
    }
}

#[test]
fn dumps_with_different_columns_can_follow_each_other_in_one_file() {
    let ledger =
        Ledger::with("JobID|User|Account\n1|ana|physics\nJobID|Account|User\n2|physics|ana\n");

    assert_eq!(ledger.sql("SELECT DISTINCT user_name, account FROM jobs"), ["ana,physics"]);
}

#[test]
fn a_count_may_end_in_point_zero_as_pandas_saves_it_but_a_thousands_mark_is_refused() {
    let ledger = Ledger::with("JobID,UID,NTasks\n1,1000.0,\n1.0,,16.0\n");

    assert_eq!(ledger.sql("SELECT uid, tasks FROM jobs, steps"), ["1000,16"]);
    assert_has(&ledger.offer("JobID;NCPUS\n2;1.000\n").why_rejected(), "is not a count");
}

#[test]
fn what_a_spreadsheet_made_ambiguous_is_rejected() {
    for (rows, part) in [
        ("7,ana,01:00:00\n7,,00:30:00\n", "saving 7.0 as 7"),
        ("7,ana,01:00:00\n8,ana,4:00\n", "hours, minutes and seconds"),
    ] {
        let ledger = Ledger::new();

        assert_has(&ledger.offer(format!("JobID,User,Elapsed\n{rows}")).why_rejected(), part);
        assert_eq!(ledger.sql("SELECT job, elapsed_s FROM jobs"), ["7,3600"]);
    }
}

#[test]
fn a_row_above_the_header_is_not_taken_for_a_title() {
    for dump in [
        "2025 report\n1|x|FAILED\nJobID|State\n2|FAILED\n",
        "2025 report\n1 x FAILED\nJobID  State\n----- ------\n2     FAILED\n",
    ] {
        assert_eq!(Ledger::new().offer(dump).tally(), (1, 0, 1));
    }
}

#[test]
fn a_file_that_ends_within_a_line_is_never_taken_for_whole() {
    for text in
        ["JobID|NCPUS\n1|12", "JobID NCPUS\n----- -----\n1        12", "Name|UsageFactor\nhigh|1"]
    {
        let reply = Ledger::new().offer(text);

        assert!(
            reply.warnings.iter().any(|it| matches!(it, Warning::EndsInMidLine { .. })),
            "{text}"
        );
    }
    let record = "JobId=1 UserId=a(1) GroupId=a(1) Name=n JobState=FAILED Partition=p TimeLimit=1 StartTime=2025-03-01T00:00:00 \
        EndTime=2025-03-01T01:00:00 NodeList=n1 NodeCnt=1 ProcCnt=1 WorkDir=/ Account=phy";
    assert_has(&Ledger::new().offer(record).why_rejected(), "ends before this record does");
}

#[test]
fn a_cut_name_in_a_table_never_replaces_the_whole_one() {
    let ledger = Ledger::new();
    let cut = ledger.offer("JobID,Account\n1,physics_l+\n");
    assert!(
        cut.warnings.contains(&Warning::ValuesCut { columns: vec!["Account".into()] }),
        "{cut:?}"
    );

    ledger.add("JobID|Account\n1|physics_long\n");

    assert_eq!(ledger.sql("SELECT account FROM jobs"), ["physics_long"]);
}

#[test]
fn epoch_times_settle_a_job_in_the_hour_that_clocks_repeat() {
    let ledger = Ledger::new();
    // The second 02:10 of that night in Berlin is 01:10 UTC.
    for times in [
        "2025-10-26T02:10:00|2025-10-26T02:10:00|2025-10-26T02:30:00",
        "1761441000|1761441000|1761442200",
    ] {
        let dump = format!("JobID|Submit|Start|End|NCPUS\n1|{times}|1\n");
        ledger.add_with(dump, with_times_in("Europe/Berlin"));
    }

    assert_eq!(ledger.sql("SELECT started_at, elapsed_s FROM jobs"), ["2025-10-26T01:10:00,1200"]);
    assert!(ledger.findings().is_empty());
}

#[test]
fn every_sum_warns_while_a_job_is_charged_twice() {
    let ledger = Ledger::with(&dump());

    let again = ledger.import_with(dump(), with_times_in("Europe/Berlin"));

    assert_eq!(again.charged_twice(), [("lab", 2)]);
    assert_eq!(ledger.ask(&usage()).charged_twice(), [("lab", 2)]);
    assert_has(&ledger.slurm("sreport user top").said(), "charged twice for 2 runs");
}

#[test]
fn no_column_is_lost() {
    let ledger = Ledger::with("JobID|WorkDir|Priority|Colour\n1|/home/ana|17|green\n");

    assert_eq!(ledger.slurm("sacct -nP -j 1 -o Priority,WorkDir").printed(), "17|/home/ana\n");
    assert_eq!(ledger.sql("SELECT other_fields['Colour'] FROM jobs"), ["green"]);
}

#[test]
fn text_may_hold_the_delimiter_and_line_breaks() {
    let ledger = Ledger::with(
        "JobID|JobName|State|WorkDir|NCPUS|SubmitLine\n1|a|b|COMPLETED|/x|y|4|sbatch --wrap 'ls\n\n  | wc'\n2|c|FAILED|/|1|srun\n",
    );

    assert_eq!(
        ledger
            .slurm("sacct -nP -j 1,2 --delimiter ~ -o JobName,WorkDir,NCPUS,SubmitLine")
            .printed(),
        "a|b~/x|y~4~sbatch --wrap 'ls\n\n  | wc'\nc~/~1~srun\n"
    );
    assert!(ledger.findings().is_empty());
}

#[test]
fn hundreds_of_delimiters_in_one_text_are_recovered_and_a_hopeless_tangle_is_given_up() {
    let text = "a|".repeat(500);
    let ledger = Ledger::with(&format!(
        "JobID|JobName|WorkDir|Comment|State|SubmitLine\n1|n|/|c|FAILED|{text}\n"
    ));
    assert_eq!(ledger.slurm("sacct -nP -j 1 -o SubmitLine").printed().trim_end(), text);

    let tangle = format!("JobID|JobName|WorkDir|Comment|SubmitLine\n2|{text}\n");
    assert_eq!(ledger.offer(tangle).tally(), (0, 0, 1));
}

#[test]
fn a_row_that_is_truly_ambiguous_keeps_its_usage_and_is_flagged() {
    let ledger = Ledger::with(
        "JobID|JobName|WorkDir|Start|End|NCPUS\n1|a|b|c|2025-03-01T00:00:00|2025-03-01T01:00:00|4\n",
    );

    assert_eq!(ledger.seconds("cpu"), 4 * 3600);
    assert_eq!(ledger.findings(), ["row-ambiguous 1"]);
}

#[test]
fn a_name_cannot_move_a_job_to_another_account_unnoticed() {
    let ledger = Ledger::with(
        "JobID|JobName|User|Account|Comment|State\n1|x|ana|physics|biology||COMPLETED\n",
    );

    assert_has(&ledger.evidence(), "User, Account uncertain");
}

#[test]
fn records_that_span_lines_survive_the_edges_of_chunks() {
    let padding = "x".repeat(700);
    let rows: String =
        (1..=7000).map(|id| format!("{id}|one\ntwo|three{padding}|COMPLETED\n")).collect();
    let ledger = Ledger::new();

    let reply = ledger.offer(format!("JobID|JobName|State\n{rows}oops|\n"));

    assert_eq!(reply.rejections()[0].0, 14002);
    assert_eq!(ledger.sql("SELECT count(*), count(DISTINCT name) FROM jobs"), ["7000,1"]);
}

#[test]
fn a_file_that_cannot_be_read_is_refused_before_anything_is_imported() {
    let ledger = Ledger::new();
    let good = ledger.write("good.txt", dump());
    let rows = dump().replace(HEADER, "").repeat(10);
    for (content, options, part) in [
        (rows.as_bytes(), no_options(), "give --fields"),
        (rows.as_bytes(), with_fields("JobID|Start"), "check --fields and --delimiter"),
        (rows.as_bytes(), with_fields("JobID|Colour"), "\"Colour\", which is not a column"),
        (b"JobID  JobName State\n1      a       FAILED\n", no_options(), "without the dashes"),
        (b"User|State\nana|FAILED\n", no_options(), "no JobID"),
        (b"PK\x03\x04\x00\x00", no_options(), "Save a spreadsheet as CSV"),
        (&vec![b'x'; 5 << 20], no_options(), "longer than 4 MiB"),
    ] {
        let files = [good.clone(), ledger.write("bad.txt", content)];
        assert_has(&ledger.import_paths(files, options).why_failed(), part);
    }
    let missing = ledger.import_paths([ledger.path("missing.txt")], no_options());
    assert_has(&missing.why_failed(), "missing.txt");
    assert!(!ledger.path("ledger").exists());
}

#[test]
fn records_with_no_cluster_need_one_when_there_is_a_choice() {
    let ledger = Ledger::with(&dump());
    ledger.add(format!("{HEADER}{}", job("3", 0..1, "n1", "cpu=1")));
    ledger.add("JobID|Cluster\n1|Other\n");

    let error = ledger.offer(dump()).error();

    assert_eq!(error.class(), ErrorClass::WrongRequest);
    assert_has(&error.sentence(), "--cluster: lab, other");
    assert_eq!(
        ledger.sql("SELECT cluster, count(*) FROM jobs GROUP BY 1 ORDER BY 1"),
        ["lab,3", "other,1"]
    );
}
