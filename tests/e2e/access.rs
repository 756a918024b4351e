//! What a user sees through a server. The live tests hold each role against each route.

use std::collections::HashMap;

use crate::daemon::Daemon;
use crate::support::{HEADER, Ledger, Ran, assert_has, job, with_shares};

/// ana and ben have a job each in physics, and cleo one in biology. dana coordinates physics.
struct Site {
    ledger: Ledger,
    server: Daemon,
    tokens: HashMap<&'static str, String>,
}

impl Site {
    fn new() -> Self {
        let ledger = with_shares("");
        ledger.import("Account|Coord Accounts\nphysics|dana\nbiology|\n");
        ledger.import(
            &[HEADER, &job("3.0", 1..2, "n1", "cpu=1").replace("ana|physics|main", "|biology|")]
                .concat(),
        );
        ledger.ok("rate set cpu=1 --from 2025-01-01 --reason r");
        let (mut config, mut tokens) =
            ("[access]\noperators = ['olga']\n".to_owned(), HashMap::new());
        for user in ["ana", "dana", "olga", "x' OR true --"] {
            let made = Ran::from(ledger.command("token").arg(user).output().unwrap());
            tokens.insert(
                user,
                made.err
                    .split_whitespace()
                    .find(|word| word.starts_with("sledger_"))
                    .unwrap()
                    .into(),
            );
            config += &made.out;
        }
        ledger.write("sledger.toml", config);
        Self {
            server: Daemon::server(&mut ledger.command("serve --config sledger.toml")),
            ledger,
            tokens,
        }
    }

    fn run(&self, user: &str, line: &str) -> Ran {
        let mut command = self.ledger.command(line);
        command.env("SLEDGER_SERVER", self.server.url()).env("SLEDGER_TOKEN", &self.tokens[user]);
        command.output().unwrap().into()
    }
}

#[test]
fn a_user_sees_their_own_jobs_and_a_coordinator_their_accounts() {
    let site = Site::new();
    let lines = |user, line| {
        site.run(user, line).succeeded().lines().map(str::to_owned).collect::<Vec<_>>()
    };
    let rows = |user, line| lines(user, line).split_off(1);

    for (user, jobs) in [
        ("ana", &["1"][..]),
        ("dana", &["1", "2"]),
        ("olga", &["1", "2", "3", "3.0"]),
        ("x' OR true --", &[]),
    ] {
        assert_eq!(lines(user, "sacct -a -nP -S 2025-01-01 -o JobID"), jobs, "{user}");
        assert_eq!(lines(user, "sacct -nP -j 1,2,3,3.0 -o JobID"), jobs, "{user}");
    }
    assert_eq!(rows("ana", "report usage --by user --format csv"), ["ana,1,4.0,,0.0,6.0,4.000000"]);
    assert_eq!(
        rows("ana", "statement 2025-03 --totals --format csv"),
        ["lab,physics,4.000000,4.000000,0.000000,0.000000"]
    );
    assert_eq!(
        rows("dana", "statement 2025-03 --totals --format csv"),
        ["lab,physics,5.000000,5.000000,0.000000,0.000000"]
    );
    assert_eq!(
        lines("dana", "sreport -nP -t hours user top start=2025-03-01 format=Login,Used"),
        ["ana|4", "ben|1"]
    );
    assert_has(&site.run("ana", "report usage").err, "this covers only the jobs of ana");
    // Her factor is the one that she has among everyone.
    let shares = "sshare -a -nP -U -o User,RawUsage,FairShare";
    assert_eq!(
        lines("ana", shares),
        lines("olga", shares).into_iter().filter(|row| row.starts_with("ana|")).collect::<Vec<_>>()
    );
}

#[test]
fn no_command_of_a_users_names_another() {
    let site = Site::new();
    site.ledger.ok("close 2025-03 --waive stale --reason r");
    site.ledger.ok("correct refund 2 3 --reason r");
    site.ledger.import(&[HEADER, &job("4", 2..3, "n1", "cpu=1").replace("ana", "ben")].concat());

    for line in [
        "sacct -a -D -S 2025-01-01 -o ALL",
        "sacct -a -S 2025-01-01 --as-recorded --json",
        "sreport cluster AccountUtilizationByUser start=2025-03-01",
        "sshare -a -l --history 2026-12-30",
        "sshare -a --json",
        "sshare -a --table csv",
        "report usage --by user,account",
        "statement 2025-03",
        "statement 2025-03 --jobs",
        "statement 2025-04 --jobs",
        "explain 2",
        "explain 2 --format csv",
    ] {
        let [hers, all] =
            ["ana", "olga"].map(|user| site.run(user, line)).map(|ran| ran.out + &ran.err);
        assert!(
            all.contains("ben") && !hers.contains("ben") && !hers.contains("cleo"),
            "{line}:\n{hers}\n{all}"
        );
    }
    assert_has(&site.run("ana", "explain 1").succeeded(), "user ana");
}

#[test]
fn a_refund_of_many_shows_a_user_only_their_own_job() {
    let site = Site::new();
    site.ledger
        .import(&[HEADER, &job("8675309", 2..3, "n1", "cpu=1").replace("ana", "ben")].concat());
    site.ledger.ok("rate set cpu=1 --from 2025-01-01 --reason 'for job 8675309'");
    site.ledger.ok("close 2025-03 --waive stale --reason 'job 8675309 is in'");

    site.ledger.ok("correct refund 1 8675309 --reason outage");

    assert!(!site.run("ana", "rate list").succeeded().contains("8675309"));
    for line in ["explain 1", "statement 2025-03 --changes", "statement 2025-04 --jobs"] {
        let hers = site.run("ana", line).succeeded();
        assert!(hers.contains("outage") && !hers.contains("8675309"), "{line}: {hers}");
    }
}

#[test]
fn a_reused_id_does_not_show_the_other_job() {
    let site = Site::new();

    site.ledger.import(
        &[HEADER, &job("1", 0..1, "n1", "cpu=1").replace("2025", "2026").replace("ana", "ben")]
            .concat(),
    );

    assert_has(&site.run("ana", "explain 1").err, "shares its id with one that you may not see");
    assert!(!site.run("ana", "explain 1 --format csv").succeeded().contains("ben"));
}

#[test]
fn an_operator_works_from_afar_under_their_own_name() {
    let site = Site::new();
    site.ledger.write("more", [HEADER, &job("4", 0..1, "n1", "cpu=1")].concat());
    assert_has(&site.run("ana", "import more").err, "needs the role operator");

    site.run("olga", "import more").succeeded();
    site.run("olga", "correct refund 4 --reason r --author director").succeeded();

    assert_has(&site.ledger.ok("correct list"), "olga for director");
    assert_eq!(
        site.run("olga", "sql 'SELECT job FROM jobs WHERE NOT is_charged' --format csv").out,
        "job\n4\n"
    );
}

#[test]
fn a_pi_sees_their_own_accounts_and_invoices_and_no_others() {
    let site = Site::new();
    let ok = |user, line| site.run(user, line).succeeded();
    ok("olga", "account set biology pi=ana code=SECRET --from 2025-01-01 --reason r");
    ok("olga", "account set biology pi=dana --from 2025-06-01 --reason r");
    ok("olga", "adjust physics 50 --month 2025-03 --reason consulting");
    let accounts = |user| {
        let listed = ok(user, "invoice 2025-03 --format csv --now 2025-04-02");
        listed
            .lines()
            .skip(1)
            .map(|row| row.split(',').nth(5).unwrap().to_owned())
            .collect::<Vec<_>>()
    };

    // ana was the PI of biology, and has a job in physics. dana coordinates physics.
    for is_closed in [false, true] {
        assert_eq!(accounts("ana"), [""; 0], "{is_closed}");
        assert_eq!(accounts("dana"), ["biology", "physics"], "{is_closed}");
        assert!(!ok("ana", "statement 2025-03 --jobs").contains("consulting"));
        site.run("olga", "close 2025-03 --waive stale --reason r");
    }
    assert_eq!(
        ok("dana", "invoice 2025-03 --format csv"),
        ok("olga", "invoice 2025-03 --format csv")
    );
    assert_has(&ok("dana", "report usage --by code"), "SECRET");
    assert!(!ok("ana", "account list").contains("SECRET"));
    assert_has(&ok("ana", "explain 1"), "billed 4.000000 to physics");
    for line in [
        "account set physics pi=dana --from 2025-01-01",
        "reopen 2025-03",
        "adjust biology -1 --month 2025-04",
    ] {
        assert_eq!(site.run("dana", &format!("{line} --reason r")).status, 4, "{line}");
    }
}

#[test]
fn a_user_sees_the_balances_of_their_own_accounts_and_a_stranger_none() {
    let site = Site::new();
    let period = "--from 2025-01-01 --to 2028-01-01 --reason r";
    for grant in [
        "physics cpu=100 --name all",
        "physics cpu=50 --user ben --name ben",
        "biology cpu=9 --name 'a\"b'",
    ] {
        site.ledger.ok(&format!("budget grant {grant} {period}"));
    }
    let seen = |user, line: &str| {
        let table = site.run(user, &format!("budget {line} --format csv")).succeeded();
        table
            .lines()
            .skip(1)
            .map(|row| row.split(',').take(2).collect::<Vec<_>>().join(" "))
            .collect::<Vec<_>>()
    };

    for line in ["list", "statement 2025"] {
        assert_eq!(seen("ana", line), ["physics all"]);
        assert_eq!(seen("dana", line), ["physics all", "physics ben"]);
        assert_eq!(seen("x' OR true --", line), [""; 0]);
    }
    assert_eq!(seen("ana", "list --account biology,nowhere,root"), ["physics all"]);
    assert_eq!(site.run("ana", "budget notices").status, 4);
    assert_eq!(
        site.run("olga", "sql --format csv 'SELECT sum(used) AS used FROM budgets'")
            .succeeded()
            .lines()
            .count(),
        2
    );
    let metrics = |user: &str| {
        site.server
            .ask("/metrics", &[("Authorization", &format!("Bearer {}", site.tokens[user]))], None)
            .1
    };
    assert_has(
        &metrics("olga"),
        "sledger_budget_granted{account=\"biology\",name=\"a\\\"b\",unit=\"cpu\"",
    );
    assert!(
        !metrics("ana").contains("biology") && !site.server.get("/metrics").1.contains("biology")
    );
}

#[test]
fn an_undone_move_leaves_a_user_nothing_of_the_other_account() {
    let site = Site::new();
    for line in [
        "budget grant arts cpu=9 --from 2025-01-01 --to 2028-01-01 --new",
        "account set arts patron=eve --from 2025-01-01",
    ] {
        site.ledger.ok(&format!("{line} --reason r"));
    }
    let sees_arts = || {
        [("budget list", "arts"), ("report --groupings", "patron")]
            .map(|(line, word)| site.run("ana", line).succeeded().contains(word))
    };

    let moved = site.ledger.ok("correct move 1 --into arts --reason r");
    assert_eq!(sees_arts(), [true; 2]);
    let id = moved.split([' ', ':']).nth(2).unwrap();
    site.ledger.ok(&format!("correct undo {id} --reason r"));

    assert_eq!(sees_arts(), [false; 2]);
}
