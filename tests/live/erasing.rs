//! After `forget`, other programs find nothing of the person in any file.

use std::collections::BTreeSet;

use itertools::Itertools;
use sledger_slurm::field::{Field, Shape};

use crate::daemon::settles_at;
use crate::in_repository;
use crate::kafka::{Kafka, output_of};
use crate::pipeline::Host;

const LOGIN: &str = "quagga";
const COPIES: [&str; 5] = ["ledger", "backup", "replica", "plain", "delta"];

fn leftovers(host: &Host, words: &[String], folders: &[&str]) -> String {
    let mut search = host.ledger.program("python3");
    output_of(
        search.arg(in_repository("tests/live/leftovers.py")).arg(words.join(",")).args(folders),
    )
}

/// Jobs 1 and 2 are theirs, and 3 is bo's. The last row cannot be read. It gives the markers too.
fn dump() -> (String, Vec<String>) {
    let columns = Field::ALL.iter().filter(|it| it.shape() == Shape::Text).map(|it| it.name());
    let markers = columns.clone().map(|name| format!("zz{}zz", name.to_lowercase())).collect_vec();
    let row = |id: &str, user: &str, texts: &str| {
        let uid = if user == LOGIN { "918273645" } else { "" };
        format!(
            "{id}|{user}|{uid}|{user}|optics|2025-03-01T00:00:00|2025-03-01T00:00:00|2025-03-01T01:00:00|COMPLETED|cpu=2|{texts}\n"
        )
    };
    let (marked, blank) = (markers.join("|"), "|".repeat(markers.len() - 1));
    let rows = [
        format!(
            "JobID|User|UID|Group|Account|Submit|Start|End|State|AllocTRES|{}\n",
            columns.format("|")
        ),
        row("1", LOGIN, &marked),
        row("1.0", "", &marked),
        row("2_1", LOGIN, &marked),
        row("3", "bo", &format!("{blank}/home/{LOGIN}/shared")),
        row("1", LOGIN, &marked).replace("T00:00:00|2025-03-01T01", "T00:00:00|2025-13-01T01"),
    ];
    (rows.concat(), markers)
}

#[test]
fn no_file_has_the_login_or_their_text_even_after_all_has_come_again() {
    let kafka = Kafka::start(1);
    let (host, (dump, mut words)) = (Host::new(&kafka.brokers(), ""), dump());
    let readable = dump.lines().take(5).join("\n") + "\n";
    words.extend(
        [LOGIN, "918273645", "Equus", "stripes@example.org", "zzreasonzz"].map(str::to_lowercase),
    );
    host.publish("lab", &readable);
    kafka.send("sledger.lab", &[("lab/1", format!("no event, from {LOGIN}"))]);
    host.ledger.write("jobs.psv", &dump);
    host.ledger.write(
        "tree.psv",
        format!("Account|User|ParentName\noptics||root\noptics|{LOGIN}|\noptics|bo|\n"),
    );
    let server = host.serve();
    let import = || assert_eq!(host.ledger.run("import jobs.psv tree.psv --cluster lab").status, 3);
    import();
    settles_at(1, || host.ledger.rows("quarantine list").len());
    for line in [
        "rate set cpu=1 --from 2025-01-01 --reason list --author quagga",
        "user set quagga name='Equus Q' email=stripes@example.org --from 2025-01-01 --reason zzreasonzz",
        "account set optics pi=quagga --from 2025-01-01 --reason 'Equus Q leads it'",
        "budget grant optics cpu=9 --user quagga --from 2025-01-01 --to 2026-01-01 --reason zzreasonzz",
        "correct refund 2_1 --reason zzreasonzz",
        "close 2025-03 --waive stale,quarantine,row-rejected,unproved --reason 'Quagga says so'",
    ] {
        host.ok(line);
    }
    let renew = || {
        for line in [
            "backup backup",
            "--data replica import ledger",
            "export plain",
            "export delta --format delta",
        ] {
            let ran = host.ledger.run(line);
            assert_eq!(ran.status, 0, "{ran:?}");
        }
    };
    renew();
    let found = leftovers(&host, &words, &["ledger"]);
    let found: BTreeSet<_> = found.lines().filter_map(|it| it.split(' ').next()).collect();
    assert_eq!(found, words.iter().map(String::as_str).collect(), "the search can find each");
    let bill = || host.ledger.rows("statement 2025-03");
    let before = bill();

    host.ok("forget quagga --reason 'Quagga has asked' --yes");

    renew();
    host.ok("invoice 2025-03 --into invoices");
    assert_eq!(leftovers(&host, &words, &[&COPIES[..], &["invoices"]].concat()), "");
    host.publish("lab", &readable);
    kafka.send("sledger.lab", &[("lab/1", format!("again from {LOGIN}"))]);
    import();
    settles_at(2, || host.ledger.rows("quarantine list").len());
    host.ok("replay");
    server.stop();
    assert_eq!((leftovers(&host, &words, &["ledger"]), bill()), (String::new(), before));
    assert_eq!(host.runs(), ["lab 3"]);
    host.ledger.assert_equals_replay();
}
