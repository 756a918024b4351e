//! Nothing is open to other users, or kept against the site's wish, by default.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::daemon::Daemon;
use crate::support::{HEADER, Ledger, Ran, assert_has, binary, job, jobs, words};

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

/// The rights that the group or others have to anything at or below `path`.
fn rights_of_others(path: &Path) -> u32 {
    let below = fs::read_dir(path).into_iter().flatten();
    below.fold(mode(path) & 0o077, |rights, it| rights | rights_of_others(&it.unwrap().path()))
}

fn with_open_umask(ledger: &Ledger, line: &str) {
    let mut shell = ledger.program("sh");
    shell.args(["-c", "umask 0; exec \"$0\" \"$@\""]).arg(binary("sledger")).args(words(line));
    Ran::from(shell.output().unwrap()).succeeded();
}

/// As an earlier release left it.
fn open_to_all() -> Ledger {
    let ledger = Ledger::with(&jobs(1..3));
    assert!(ledger.program("chmod").args(["-R", "go+rX", "ledger"]).status().unwrap().success());
    ledger
}

#[test]
fn a_new_ledger_is_its_owners_alone() {
    let ledger = Ledger::new();
    ledger.write("dump", jobs(1..3));
    fs::create_dir(ledger.path("made")).unwrap();
    fs::set_permissions(ledger.path("made"), fs::Permissions::from_mode(0o755)).unwrap();

    for line in ["import dump", "--data made import dump", "demo --into demo"] {
        with_open_umask(&ledger, line);
    }

    for path in ["ledger", "made/journal", "made/store.duckdb", "demo"] {
        assert_eq!(rights_of_others(&ledger.path(path)), 0, "{path}");
    }
}

#[test]
fn a_copy_of_an_open_ledger_is_closed() {
    let ledger = open_to_all();

    for line in ["backup copy", "export exported", "replay --into second"] {
        with_open_umask(&ledger, line);

        assert_eq!(rights_of_others(&ledger.path(&words(line).pop().unwrap())), 0, "{line}");
    }
}

#[test]
fn status_gives_the_command_that_closes_an_open_ledger() {
    let ledger = open_to_all();

    let status = ledger.ok("status");
    let advice = status.split("To close it: ").nth(1).unwrap().lines().next().unwrap();
    assert!(ledger.program("sh").args(["-c", advice]).status().unwrap().success());

    assert_eq!(mode(&ledger.path("ledger")), 0o700);
    assert!(!ledger.ok("status").contains("To close it"));
}

#[test]
fn a_server_with_roles_closes_the_folder_that_would_go_around_them() {
    let ledger = open_to_all();
    ledger.write("sledger.toml", "[access]\nanalysts = ['olga']");

    let server = Daemon::server(&mut ledger.command("serve --config sledger.toml"));

    assert_eq!(mode(&ledger.path("ledger")), 0o700);
    assert_has(&server.log(), "closed ");
}

#[test]
fn dropped_fields_are_kept_by_no_way_in() {
    let dump = HEADER.replace('\n', "|SubmitLine|WorkDir\n")
        + &job("1", 0..1, "n1", "cpu=1").replace('\n', "|sbatch hunter2|/home/ana\n")
        + "2|ana|physics|main|2025-03-01T00:00:00|2025-03-01T00:00:00|2025-03-01Tsoon|COMPLETED|n1|cpu=1|sbatch hunter2|/home/ana\n";

    for way in ["import", "server", "ledger"] {
        let ledger = Ledger::new();
        ledger.write("dump", &dump);
        ledger.write("sledger.toml", "[collect]\ndrop_fields = ['submitline']");
        let _server = (way == "server")
            .then(|| Daemon::server(&mut ledger.command("serve --config sledger.toml")));
        ledger.run("--data other import dump");

        ledger.run(match way {
            "import" => "import dump --config sledger.toml",
            "ledger" => "import other --config sledger.toml",
            _ => "import dump",
        });

        assert_eq!(ledger.ok("sacct -nP -j 1 -o SubmitLine,WorkDir"), "|/home/ana\n", "{way}");
        let rejected = ledger.sql("FROM rejected_rows");
        assert_eq!(rejected.len(), usize::from(way != "ledger"), "{way}");
        assert!(!rejected.concat().contains("hunter2"), "{way}: {rejected:?}");
        let is_in_doubt = ledger.run("statement 2025-06").err.contains("row-rejected");
        assert_eq!(is_in_doubt, way != "ledger", "{way}: its end is unknown");
    }
}
