//! `sledger rate`, `statement`, `close` and `correct`: what only the binary does.
//!
//! The rules themselves are in the service's test `billing`.

use std::fs;
use std::os::unix::fs::symlink;

use crate::daemon::Daemon;
use crate::support::{HEADER, Ledger, Ran, assert_has, fixture, job, jobs, kept};

fn two_jobs() -> Ledger {
    let rows = [
        job("1", 0..2, "n1", "billing=4,cpu=4,gres/gpu:t4=2,gres/gpu=2"),
        job("2", 5..6, "n2", "billing=1,cpu=1"),
    ];
    Ledger::with(&[HEADER, &rows.concat()].concat())
}

/// From `Recorded correction ID: ...`.
fn id_in(receipt: &str) -> &str {
    receipt.strip_prefix("Recorded correction ").unwrap().split(':').next().unwrap()
}

fn run_in_zone(ledger: &Ledger, zone: &str, line: &str) -> String {
    Ran::from(ledger.command(line).env("TZ", zone).output().unwrap()).succeeded()
}

#[test]
fn a_command_line_that_could_be_misread_is_refused() {
    let ledger = two_jobs();

    for (line, part) in [
        ("correct job 1 --set account=x", "--reason"),
        ("correct job 1 --set account=physics --reason ' '", "--reason must say why"),
        ("correct job 1 --set user=x --reason r", "only account, tres and end"),
        ("correct job 1 --set tres=gpu=2 --reason r", "gres/gpu"),
        ("correct refund --reason r", "required"),
        ("correct rebill --reason r", "--from"),
        ("rate set cpu=0,5 --from 2025-01-01 --reason r", "a point before the decimals"),
        ("rate set cpu=0.0000000001 --from 2025-01-01 --reason r", "at most nine decimals"),
        ("rate set cpu=-1 --from 2025-01-01 --reason r", "from 0"),
        ("rate set gpu=1 --from 2025-01-01 --reason r", "is not a TRES"),
        ("rate set cpu=1 cpu=2 --from 2025-01-01 --reason r", "given twice"),
        ("rate set cpu=1 --from 2025-01-01T12:00 --reason r", "change at midnight"),
        ("close 2025-03 --waive stale", "--reason"),
        ("close 2025-03 --waive stail --reason r", "stale, step-exceeds-job"),
    ] {
        assert_has(&ledger.fails(2, line), part);
    }
    assert_eq!(ledger.rows("correct list"), [""; 0]);
}

#[test]
fn a_dry_run_prints_its_effect() {
    let effect =
        two_jobs().ok("correct job 2 --set account=biology --new --reason misfiled --dry-run");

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
}

#[test]
fn each_option_of_a_correction_reaches_the_service() {
    let ledger = two_jobs();
    let again =
        job("2", 8..9, "n2", "cpu=1").replace("2025", "2026").replace("COMPLETED", "FAILED");
    ledger.import(&[HEADER, &again].concat());

    for (line, part) in [
        ("job 2 --set account=x", "--run 2: 2 on lab, submitted 2026-03-01T08:00:00"),
        ("job 1 --set account=phyiscs", "The nearest are: physics"),
        ("refund --user anna", "never seen the user anna"),
    ] {
        assert_has(&ledger.fails(1, &format!("correct {line} --reason r")), part);
    }
    for (line, description) in [
        (
            "job 2 --run 2 --set end=2026-03-01T08:30 --author ana",
            "set job 2: end=2026-03-01T08:30:00",
        ),
        (
            "job 1 --set tres=cpu=3 --set gres/gpu:a100=3 --new",
            "set job 1: tres=cpu=3,gres/gpu:a100=3",
        ),
        ("refund 2 --all-runs --dry-run", "refund 2 runs: 2, 2"),
        ("refund --state FAILED --dry-run", "refund 1 run: 2"),
        ("refund --node n2 --from 2025-03-01 --to 2025-03-02", "refund 1 run: 2"),
        ("alias gpu:t4 gpu:tesla_t4 --new", "read GRES gpu:t4 as gpu:tesla_t4"),
        (
            "node n9 --gres gpu:v100:2 --new --from 2025-01-01 --to 2026-01-01",
            "n9 had gpu:v100:2 from 2025-01-01T00:00:00 to 2026-01-01T00:00:00",
        ),
        (
            "rebill --partition big --new --weights CPU=2 --from 2025-03-01T01:00",
            "rebill partition big from 2025-03-01T01:00:00 on by CPU=2",
        ),
        ("retract 2 --dry-run", "retract import 2"),
    ] {
        let receipt = ledger.ok(&format!("correct {line} --reason why"));
        assert_has(&receipt, &format!(": {description}\n"));
        assert_eq!(receipt.starts_with("Dry run"), line.ends_with("--dry-run"), "{receipt}");
    }

    assert_has(
        &ledger.rows("correct list")[0],
        " for ana,lab,in force,set job 2: end=2026-03-01T08:30:00,why",
    );
    assert_has(&ledger.ok("explain 2"), "Nothing: it was refunded.");
}

#[test]
fn each_option_of_a_price_reaches_the_service() {
    let ledger = two_jobs();
    let list = ledger.ok("rate set cpu=2 GRES/gpu:t4=0.5 --from 2025-01 --reason list");
    let list = id_in(&list);

    let narrow = ledger
        .ok("rate set cpu=1 --cluster lab --account Physics --qos low --partition main --new \
         --from 2025-02-01 --to 2025-04 --reason r");
    let idle = ledger.ok("rate set cpu=1 --reservation all --from 2025-01-01 --reason r --dry-run");
    let undo = ledger.ok(&format!("correct undo {list} --reason r --dry-run"));

    assert_eq!(
        narrow.split_once(": ").unwrap().1,
        format!(
            "price cpu=1 for account physics for QOS low for partition main from 2025-02-01 to 2025-04-01, only on lab\n\
             For cpu with account physics and QOS low and partition main and cluster lab \
             from 2025-02-01 to 2025-04-01, it wins over {list} (cpu=2).\n"
        )
    );
    assert_has(
        &idle,
        "not recorded: price cpu=1 for idle time in reservation all from 2025-01-01 on\n",
    );
    assert_eq!(
        undo,
        format!(
            "\
Dry run, not recorded: undo {list}

cluster  account  month       before     after      change
-------  -------  -------  ---------  --------  ----------
lab      physics  2025-03  20.000000  0.000000  -20.000000
"
        )
    );
    assert_eq!(ledger.rows("rate list").len(), 3);
}

#[test]
fn a_month_is_closed_and_shown_the_same_from_any_zone() {
    let ledger = Ledger::with(&jobs(1..3));
    ledger.pipe("import - --cluster east", jobs(5..6)).succeeded();

    let refusal = ledger.fails(1, "close 2025-03 --cluster lab --reason 'month end'");
    assert_has(&refusal, "\n  [stale] lab: ");
    assert_has(&refusal, "\n  [no-prices] lab: no price applies to jobs in 2025-03");
    assert_has(&refusal, "`--waive stale,no-prices --reason TEXT`");
    ledger.ok("rate set cpu=1.5 --from 2025-01-01 --reason r");
    let close =
        "close 2025-03 --cluster lab --waive Stale,quarantine --reason retired --now 2025-09-01";
    let sum = "2025-03 for lab: 3.000000 in 2 lines for 1 account.\n";
    assert_eq!(ledger.ok(&format!("{close} --dry-run")), format!("Dry run: would close {sum}"));
    assert_eq!(ledger.ok(close), format!("Closed {sum}"));
    ledger.ok("correct refund 1 --reason r");

    let show = "statement 2025-03 --cluster lab";
    let statement = ledger.ok(show);
    assert_has(&statement, "closed on 2025-09-01T00:00:00 by ");
    assert_has(&statement, " (retired)\nIt rests on imported files alone");
    for (table, rows, start) in [
        ("", 1, "lab,physics,usage,2025-03,cpu,2,2.0,hour,1.500000000,3.000000"),
        ("--jobs", 2, "lab,physics,usage,2025-03,1,"),
        ("--totals", 1, "lab,physics,3.000000,1.500000,-1.500000,0.000000"),
        ("--changes", 1, "lab,physics,1,,ana,cpu,1.500000,0.000000,-1.500000,0.000000,refunded"),
    ] {
        let found = ledger.rows(&format!("{show} {table}"));
        assert!(found.len() == rows && found[0].starts_with(start), "{found:?}");
    }
    assert_has(&ledger.run("statement 2025-03 --cluster east").err, "warning: east: ");

    assert_eq!(run_in_zone(&ledger, "Pacific/Auckland", show), statement);
    run_in_zone(&ledger, "America/Los_Angeles", "--data replica import ledger");
    assert_eq!(ledger.ok(&format!("{show} --data replica")), statement);
}

#[test]
fn each_option_of_findings_reaches_the_service() {
    let ledger = Ledger::with(
        "JobID|Start|End|AllocGRES\n\
         1|2025-03-01T00:00:00|2025-03-01T01:00:00|7696487:1\n\
         2|2025-03-09T00:00:00|2025-03-09T01:00:00|7696487:1\n",
    );

    ledger.ok("findings --kind gres-id-resolved --acknowledge --reason known");

    assert_eq!(ledger.ok("findings"), "No findings.\n");
    let early = ledger.rows("findings --all --cluster lab --to 2025-03-05");
    assert!(early.len() == 1 && early[0].starts_with("gres-id-resolved,lab,1,"), "{early:?}");
    assert_eq!(ledger.rows("findings --all --kind runaway-job"), [""; 0]);
    assert_has(&ledger.fails(1, "findings --cluster east"), "no cluster east");
}

#[test]
fn a_server_refuses_a_rival_closing_with_all_that_came_with_it() {
    let ledger = Ledger::with(&[HEADER, &job("1", 0..10, "n1", "cpu=10")].concat());
    ledger.ok("backup rival");
    for (data, price, day) in [("rival", 2, "2025-09-01"), ("ledger", 1, "2025-09-02")] {
        ledger.ok(&format!("--data {data} rate set cpu={price} --from 2025-01-01 --reason r"));
        ledger.ok(&format!("--data {data} close 2025-03 --waive stale --reason r --now {day}"));
    }
    let prices = ledger.ok("rate list");
    let _server = Daemon::server(&mut ledger.command("serve"));

    let refusal = ledger.fails(1, "import rival");

    for part in ["2025-03", "2025-09-01", "2025-09-02"] {
        assert_has(&refusal, part);
    }
    assert_eq!(
        ledger.rows("statement 2025-03 --totals"),
        ["lab,physics,100.000000,100.000000,0.000000,0.000000"]
    );
    assert_eq!(ledger.ok("rate list"), prices);
    ledger.assert_equals_replay();
}

#[test]
fn a_server_refuses_a_newer_format_and_leaves_it_alone() {
    let ledger = kept("format-1");
    let manifest = fs::read_to_string(ledger.path("ledger/journal/manifest.json")).unwrap();
    let newer = manifest.replace("\"format\":1", "\"format\":99");
    ledger.write("ledger/journal/manifest.json", &newer);

    assert_has(&ledger.fails(1, "serve --listen 127.0.0.1:0"), "has journal format 99");

    assert_eq!(fs::read_to_string(ledger.path("ledger/journal/manifest.json")).unwrap(), newer);
}

#[test]
fn the_first_format_gives_what_its_command_lines_give_today() {
    let (kept, anew) = (kept("format-1"), Ledger::new());
    for folder in ["captures", "cases", "journals"] {
        symlink(fixture(folder), anew.path(folder)).unwrap();
    }
    for line in fs::read_to_string(fixture("journals/format-1.txt")).unwrap().lines() {
        let line = line.replace(
            "--reason late",
            "--waive row-rejected,stale,unpriced,unknown-usage --reason late",
        );
        let line = line.replace("--reason moved", "--new --reason moved");
        assert!([0, 3].contains(&anew.run(&line).status), "{line}");
    }
    anew.ok("import cases/uncharged-job/jobs.psv --cluster streamed");

    assert_eq!(kept.contents(), anew.contents());
    for view in ["associations", "qos", "node_events", "reservations", "rejected_rows"] {
        let query = format!("FROM {view} ORDER BY ALL");
        assert_eq!(kept.sql(&query), anew.sql(&query), "{view}");
    }
}

#[test]
fn a_billed_ledger_of_the_first_format_gives_the_answers_that_its_release_gave() {
    let ledger = kept("format-1-billed");
    let transcript = fs::read_to_string(fixture("journals/format-1-billed.txt")).unwrap();
    let each = transcript.split("$ sledger ").filter_map(|example| example.split_once('\n'));
    let questions: Vec<_> = each.skip_while(|(line, _)| !line.starts_with("statement")).collect();

    assert_eq!(questions.len(), 4);
    for (line, answer) in questions {
        let ran = ledger.run(&line.replace("FROM closings", "'FROM closings'"));
        // The one line that an open month's statement has gained.
        let basis = "It rests on imported files alone, which have not been proved complete.\n";
        assert_eq!(ran.out.replace(basis, ""), answer, "{line}");
        assert!(ran.err.lines().all(|note| note.contains("not checked for")), "{ran:?}");
    }
}
