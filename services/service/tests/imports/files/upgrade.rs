//! Files that the first release misread give the right answers from the journal that it wrote.

use sledger_api::requests::ShowStatement;
use sledger_billing::Code;
use sledger_slurm::names::ClusterName;

use crate::asking::{statement, totals};
use crate::support::kept;

#[test]
fn a_closed_month_stays_as_billed_and_the_next_settles_what_is_now_read_rightly() {
    let ledger = kept("format-1-files");
    let of_lab = |month| {
        ["floats", "no-start", "raw-ids"].map(|cluster| {
            let cluster = Some(ClusterName::new(cluster));
            ledger.rows(&ShowStatement { cluster, ..totals(month) }).concat()
        })
    };

    // What was billed, what the files truly show, and the difference. An hour of a CPU costs 1.
    assert_eq!(
        of_lab("2025-03"),
        [
            "floats,lab,0.000000,12.000000,12.000000,0.000000",
            "no-start,lab,0.000000,4.000000,4.000000,0.000000",
            "raw-ids,lab,16.000000,8.000000,-8.000000,0.000000",
        ]
    );
    assert_eq!(
        of_lab("2025-04"),
        [
            "floats,lab,12.000000,12.000000,0.000000,0.000000",
            "no-start,lab,4.000000,4.000000,0.000000,0.000000",
            "raw-ids,lab,-8.000000,-8.000000,0.000000,0.000000",
        ]
    );
}

#[test]
fn what_was_in_no_bill_is_read_rightly_too() {
    let ledger = kept("format-1-files");
    let of = |cluster, columns| {
        ledger.sql(&format!("SELECT {columns} FROM jobs WHERE cluster = '{cluster}' ORDER BY job"))
    };

    assert_eq!(of("windows", "cpus * elapsed_s / 3600"), ["20.0"]);
    assert_eq!(of("energy", "energy_joules"), ["36000000", "\"\""]);
    assert_eq!(of("bench", "started_at IS NULL"), ["true"]);
    let march =
        ShowStatement { cluster: Some(ClusterName::new("rejected")), ..statement("2025-03") };
    assert_ne!(ledger.ask(&march).findings_of(Code::RowRejected), 0);
}
