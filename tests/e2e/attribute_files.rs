//! Attributes from users' files.

use crate::support::{Ledger, assert_has, jobs};

#[test]
fn nothing_is_recorded_until_the_whole_file_is_good() {
    let ledger = Ledger::with(&jobs(1..2));
    ledger.write("a.csv", "Projects\n\nAccount;Funder\nphysics;NSF\nphisics;DOE\n");

    let ran = ledger.run("account import a.csv --from 2025-01-01 --reason r");

    assert_eq!(ran.status, 2);
    assert_has(
        &ran.err,
        "line 5: the ledger has never seen the account phisics. The nearest are: physics",
    );
    assert_eq!(ledger.sql("SELECT count(*) FROM decisions"), ["0"]);
}

#[test]
fn xdmods_three_files_are_read_as_they_are() {
    let ledger = Ledger::with(&jobs(1..2));
    ledger.write("h.csv", "\"sci\",\"Sciences\",\"\"\n\"nat\",\"Natural, pure\",\"sci\"\n\"phy\",\"Physics\",\"nat\"\n");
    ledger.write("g.csv", "\"physics\",\"phy\"\n");
    ledger.write("n.csv", "ana,Ana,Example\nrobot,,Night Builds\n");
    ledger.write("bad.csv", "physics,phy\nphysics,chem\n");
    let import = |groups| {
        ledger.run(&format!("account import --xdmod-hierarchy h.csv --xdmod-groups {groups} --from 2025-01 --reason r"))
    };

    assert_has(&import("bad.csv").err, "line 2: the hierarchy has no item chem");
    import("g.csv").succeeded();
    ledger.ok("user import --xdmod-names n.csv --from 2025-01 --new --reason r");

    let report = ledger.ok("report usage --by unit,division,department,user.name --format csv");
    assert_has(&report, "unit,division,department,user.name,jobs");
    assert_has(&report, "\nSciences,\"Natural, pure\",Physics,Ana Example,1,1.0,");

    ledger.write("short.csv", "physics,nat\n");
    import("short.csv").succeeded();
    assert_has(&ledger.rows("report usage --by unit,department")[0], "Sciences,\"Natural, pure\",");
}
