//! An erasure changes no figure, and what it removes does not come back.

use itertools::Itertools;
use sledger_api::requests::{Forget, Forgotten, ListInvoices, ListShares};
use sledger_billing::Code;
use strum::VariantArray;

use super::properties::{Centre, each_centre};
use super::*;
use crate::budgets::{grant, list};
use crate::support::{PRIORITY_CONF, assert_has, kept, on_cluster};

const WITH_TEXT: &str = "JobID|JobName|User|UID|Account|Submit|Start|End|State|AllocTRES|WorkDir\n";

fn forget(login: &str) -> Forget {
    Forget { what: Forgotten::User(login.into()), signature: signed(&format!("{login} has asked")) }
}

fn expire(ledger: &Ledger, before: &str, with_users: bool) -> Forget {
    Forget {
        what: Forgotten::Before { time: ledger.time(before), with_users },
        signature: signed("policy"),
    }
}

/// A job of 2 CPU-hours and its step, on a day such as 2025-03-01.
fn job(id: u32, user: &str, day: &str) -> String {
    let (uid, times) = (1000 + user.len(), format!("{day}T00:00:00|{day}T00:00:00|{day}T01:00:00"));
    format!(
        "{id}|job{id}|{user}|{uid}|optics|{times}|COMPLETED|cpu=2|/w\n{id}.0|step{id}|||optics|{times}|COMPLETED|cpu=2|\n"
    )
}

impl Ledger {
    /// With each pseudonym as a question mark.
    fn texts(&self) -> Vec<String> {
        self.sql(
            "SELECT concat_ws(' ', job, regexp_replace(user_name, '^erased-.*', '?'), uid, jobs.name, steps.name, jobs.other_fields['WorkDir']) \
             FROM jobs JOIN steps USING (cluster, job, job_key, run) ORDER BY job_key, run",
        )
    }

    fn figures(&self) -> Vec<String> {
        // The last digits of a sum of floats depend on its order.
        let rounded = |row: String| {
            row.split(',')
                .map(|it| it.parse::<f64>().map_or(it.into(), |it| format!("{it:.8e}")))
                .join(",")
        };
        let names = ReportName::VARIANTS.iter().filter(|it| it.keys().is_some());
        let mut rows = names.flat_map(|&name| self.rows(&report(name, "month"))).collect_vec();
        rows.extend(
            ["department", "status", "code"]
                .iter()
                .flat_map(|by| self.rows(&report(ReportName::Usage, by))),
        );
        rows.extend(
            self.columns(&report(ReportName::Usage, "wckey"), "cpu_hours cost")
                .into_iter()
                .sorted(),
        );
        rows.extend(
            ["2025-02", "2025-03"].iter().flat_map(|month| self.rows(&statement(month, Totals))),
        );
        rows.extend(self.columns(&ListInvoices(invoices_of("2025-02")), "number account total"));
        rows.extend(
            self.columns(&list(&[]), "id account granted used remaining").into_iter().sorted(),
        );
        let shares = ListShares { clusters: vec![parsed("lab")] };
        rows.extend(self.columns(&shares, "account raw_usage fair_share").into_iter().sorted());
        rows.into_iter().map(rounded).collect()
    }
}

#[test]
fn statements_budgets_fair_share_and_reports_are_the_same_afterwards() {
    each_centre(|Centre { ledger, .. }| {
        let members = ["optics", "genomes", "science"].iter().cartesian_product(0..5);
        let members = members.map(|(account, user)| format!("{account}|u{user}||{}\n", user + 1));
        ledger.import_as(
            &format!("Account|User|ParentName|Share\nscience||root|2\noptics||science|1\ngenomes||root|3\n{}", members.collect::<String>()),
            on_cluster("lab"),
        );
        ledger.import(PRIORITY_CONF);
        ledger.ok(&attributes(Owner::User, "u2 status=staff name=Two", "2025-01-01"));
        let mut own = grant("optics cpu=5000 2025-02-01 2025-04-01");
        own.grants[0].1.user = some("u1");
        ledger.ok(&own);
        ledger.ok(&grant("science cost=900 2025-02-10 2025-03-20"));
        let undone = id(&ledger.ok(&account("optics pi=u1", "2025-02-05")));
        ledger.ok(&undo(&undone));
        ledger.ok(&rename(Renamed::User, "u4", "u1"));
        ledger.ok(&close_waiving("2025-02", &[Code::Unpriced]));
        let refunded =
            ledger.sql("SELECT job FROM jobs WHERE user_name = 'u1' ORDER BY started_at LIMIT 1");
        ledger.ok(&refund(&[&refunded[0]]));
        ledger.ok(&account("loose pi=", "2025-06-01"));
        let before = ledger.figures();

        assert_eq!(ledger.ok(&forget("u1")).logins, ["u1", "u4"]);
        assert_eq!(ledger.ok(&expire(ledger, "2025-07-01", true)).logins, ["u3"]);

        assert_eq!(ledger.figures(), before);
        assert_eq!(
            ledger.sql("SELECT count(*) FROM billed_lines WHERE user_name IN ('u1', 'u4')"),
            ["0"]
        );
        ledger.assert_equals_replay();
    });
}

#[test]
fn the_same_dump_brings_nothing_back_and_a_later_holder_of_the_login_is_left_alone() {
    let dump = [
        WITH_TEXT,
        &job(1, "ada", "2025-03-01"),
        &job(2, "bo", "2025-03-01").replace("/w", "/home/ada"),
        &job(1, "bo", "2025-04-01"),
    ]
    .concat();
    let ledger = Ledger::with(&dump).at("2025-05-01");
    ledger.import(&dump);
    let erased = [
        "1 ? 65534 (erased) (erased) (erased)",
        "1 bo 1002 job1 step1 /w",
        "2 bo 1002 job2 step2 (erased)",
    ];

    ledger.ok(&forget("ada"));

    assert_eq!(
        (ledger.import(&dump).counts.new, ledger.texts()),
        (0, erased.map(String::from).into())
    );
    assert_eq!(ledger.sql("SELECT reason, users FROM erasures"), ["(erased) has asked,1"]);
    assert_eq!(ledger.refused(&forget("ada")).kind(), "unknown-name");
    // The second import had only repeated the first, and must still know where those events lie.
    [1, 3].iter().for_each(|&import| drop(ledger.ok(&retract(import))));
    assert_eq!(ledger.texts(), erased);

    let later = ledger.at("2025-07-01");
    later.import(&[WITH_TEXT, &job(3, "ada", "2025-02-01"), &job(4, "ada", "2025-06-01")].concat());
    assert_eq!(
        later.texts()[3..],
        ["3 ? 65534 (erased) (erased) (erased)", "4 ada 1003 job4 step4 /w"]
    );
    later.ok(&forget("ada"));
    assert_eq!(later.columns(&report(ReportName::Active, ""), "users jobs"), ["3 5"]);
    later.assert_equals_replay();
}

#[test]
fn old_records_lose_their_text_and_only_those_who_have_left_lose_their_logins() {
    let jobs = [
        (1, "ada", "2025-01-01"),
        (2, "bo", "2025-01-01"),
        (3, "bo", "2025-06-01"),
        (4, "chief", "2025-01-01"),
    ];
    let dump = WITH_TEXT.to_owned() + &jobs.map(|(id, user, day)| job(id, user, day)).concat();
    let ledger = Ledger::with(&dump);
    ledger.ok(&account("optics pi=chief", "2025-01-01"));
    assert_has(&ledger.wrong(&expire(&ledger, "2999-01-01", false)).sentence(), "in the future");

    let reach = ledger.ok(&expire(&ledger, "2025-03-01", true)).footprint;

    assert_eq!((reach.old_runs, reach.other_users, ledger.import(&dump).counts.new), (3, 2, 0));
    let gone = "(erased) (erased) (erased)";
    let expected = [
        format!("1 ? 65534 {gone}"),
        format!("2 bo 1002 {gone}"),
        "3 bo 1002 job3 step3 /w".into(),
        format!("4 chief 1005 {gone}"),
    ];
    assert_eq!(ledger.texts(), expected);
}

#[test]
fn a_replica_learns_of_it_and_an_old_backup_undoes_nothing() {
    let (ledger, replica, backup) = (lab(), Ledger::new(), Ledger::new());
    ledger.ok(&account("optics pi=ada", "2025-01-01"));
    ledger.ok(&close("2025-03"));
    replica.import_ledger(&ledger);
    ledger.back_up(&backup);
    ledger.ok(&forget("ada"));
    let people = "SELECT user_name FROM jobs UNION ALL SELECT user_name FROM billed_lines UNION ALL SELECT pi FROM invoices ORDER BY 1";
    let expected = ledger.sql(people);
    assert!(!expected.contains(&"ada".into()));

    replica.import_ledger(&ledger);
    ledger.import_ledger(&backup);

    assert_eq!([replica.sql(people), ledger.sql(people)], [expected.clone(), expected.clone()]);
    ledger.back_up(&backup);
    assert_eq!(backup.sql(people), expected);
    assert_eq!(replica.owed("2025-03"), ["genomes 100", "optics 480"]);
}

#[test]
fn a_ledger_of_the_first_format_keeps_its_bill() {
    let ledger = kept("format-1-billed");
    let bill = || {
        (
            ledger.rows(&statement("2025-03", Totals)),
            ledger.sql("SELECT name, kind FROM decisions ORDER BY ALL"),
        )
    };
    let before = bill();

    assert!(ledger.ok(&forget("ann")).footprint.billed_lines > 0);

    assert_eq!(
        (bill(), ledger.sql("SELECT count(*) FROM jobs WHERE user_name = 'ann'")),
        (before, vec!["0".into()])
    );
    ledger.assert_equals_replay();
}

#[test]
fn the_same_record_wins_a_tie() {
    let row = |name: &str, user: &str, partition: &str| {
        format!(
            "JobID|JobName|User|Partition|Start|End|State|AllocTRES\n1|{name}|{user}|{partition}|2025-03-01T00:00:00|2025-03-01T01:00:00|COMPLETED|cpu=2\n"
        )
    };
    let ledger = Ledger::with(&row("a", "ada", "gpu"));
    ledger.import(&row("z", "ada", "cpu"));
    let before = ledger.sql("SELECT partition FROM jobs");

    ledger.ok(&forget("ada"));

    assert_eq!(ledger.sql("SELECT partition FROM jobs"), before);
}

#[test]
fn two_ledgers_that_have_each_erased_a_person_agree_afterwards() {
    let (ledger, replica) = (lab(), Ledger::new());
    let mut own = grant("optics cpu=500 2025-03-01 2025-04-01");
    own.grants[0].1.user = some("ada");
    ledger.ok(&own);
    replica.import_ledger(&ledger);
    [&ledger, &replica].iter().for_each(|it| drop(it.ok(&forget("ada"))));

    replica.import_ledger(&ledger);

    let users = "SELECT user_name FROM jobs UNION SELECT user_name FROM grants ORDER BY 1";
    assert_eq!((replica.sql(users), replica.findings()), (ledger.sql(users), ledger.findings()));
    assert_eq!(replica.columns(&list(&["optics"]), "used"), ["480"]);
}

#[test]
fn what_is_anothers_stays_and_an_old_list_brings_no_name_back() {
    let ledger = Ledger::new();
    let row = |id, user| run(id, &format!("{user} optics normal"), "03-01T00", "03-01T01", "cpu=1");
    ledger.import_as(
        &[HEADER, &row(1, "ada"), &row(2, "bo"), &row(3, "ada.b")].concat(),
        on_cluster("west"),
    );
    ledger.import_as(&[HEADER, &row(1, "bo")].concat(), on_cluster("east"));
    ledger.ok(&MergeNames { cluster: some("west"), ..rename(Renamed::User, "bo", "ada") });
    ledger.ok(&attributes(Owner::User, "ada.b email=ada.b@x.org", "2025-01-01"));
    let leads = account("optics pi=ada email=ada@x.org,cy@x.org", "2025-01-01");
    ledger.ok(&leads);

    assert_eq!(ledger.ok(&forget("ada")).logins, ["ada", "bo on west"]);
    ledger.at("2027-02-01").ok(&AssignAttributes { values: leads.values[..1].into(), ..leads });

    let left = "SELECT DISTINCT split_part(name, '-', 1) FROM \
        (SELECT cluster || ':' || user_name AS name FROM jobs UNION SELECT value FROM attributes) ORDER BY 1";
    assert_eq!(
        ledger.sql(left),
        ["ada.b@x.org", "cy@x.org", "east:bo", "erased", "west:ada.b", "west:erased"]
    );
}

#[test]
fn a_login_goes_from_others_attributes_and_only_the_names_that_stay_are_told_of() {
    let others = job(2, "ada-b", "2025-03-01").replace("/w", "for Ada Quill");
    let ledger = Ledger::with(&[WITH_TEXT, &job(1, "ada", "2025-03-01"), &others].concat());
    let mut refund = refund(&["1"]);
    refund.signature.on_behalf_of = some("Ada Quill");
    ledger.ok(&refund);
    ledger.ok(&attributes(Owner::User, "ada-b name=Ada sponsor=ada note=/home/ada", "2025-01-01"));
    ledger.ok(&account("optics deputy=ada code=ada-1", "2025-01-01"));
    for name in ["ada-prize", "ada_fund", "2025-ada-b"] {
        let mut named = grant("optics cpu=5 2025-03-01 2025-04-01");
        named.grants[0].1.name = some(name);
        ledger.ok(&named);
    }

    let stay = ledger.ok(&forget("ada")).namesakes;

    let stay = stay.iter().map(|(kind, name)| format!("{kind} {name}")).collect_vec();
    assert_eq!(stay, ["attribute code=ada-1", "grant ada_fund"]);
    assert_eq!(ledger.texts()[1], "2 ada-b 1005 job2 step2 (erased)");
    let left = "SELECT regexp_replace(text, 'erased-[0-9a-f]+', '?') FROM \
        (SELECT key || '=' || value AS text FROM attributes UNION SELECT name FROM grants) ORDER BY 1";
    assert_eq!(
        ledger.sql(left).join(" "),
        "2025-ada-b ?-prize ada_fund code=ada-1 deputy=? name=Ada note=(erased) sponsor=?"
    );
}

#[test]
fn steps_lose_their_text_though_their_job_was_rejected_or_retracted() {
    let unreadable = job(2, "ada", "2025-03-01").replacen("2025-03-01T01:00:00", "soon", 1);
    let dump = [WITH_TEXT, &job(1, "ada", "2025-03-01"), &unreadable].concat();
    let ledger = Ledger::new();
    let import = || ledger.import_with(&dump, on_cluster("lab")).answer()[0].counts.new;
    assert_eq!(import(), 3);
    ledger.import(&[WITH_TEXT, &job(3, "ada", "2025-03-01")].concat());
    let retraction = id(&ledger.ok(&retract(2)));

    ledger.ok(&forget("ada"));

    ledger.ok(&undo(&retraction));
    assert_eq!(import(), 0);
    assert_eq!(ledger.sql("SELECT name FROM steps"), ["(erased)"; 3]);
}

#[test]
fn a_rejected_row_of_someone_who_has_left_loses_their_uid() {
    let unreadable = job(2, "ada", "2025-01-01").replacen("2025-01-01T01:00:00", "soon", 1);
    let dump = [WITH_TEXT, &job(1, "ada", "2025-01-01"), &unreadable].concat();
    let ledger = Ledger::new();
    ledger.import_with(dump, on_cluster("lab")).answer();
    let has_uid = || ledger.sql("SELECT contains(text, '|1003|') FROM rejected_rows");
    assert_eq!(has_uid(), ["true"]);

    ledger.ok(&expire(&ledger, "2025-03-01", true));

    assert_eq!(has_uid(), ["false"]);
}
