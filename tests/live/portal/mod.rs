//! The portal in Chromium. The scripts beside this file start their own servers.

use crate::in_repository;
use crate::kafka::output_of;
use crate::support::{Ledger, binary};

fn drive(script: &str) {
    let ledger = Ledger::new();
    let script = in_repository(&format!("tests/live/portal/{script}"));
    output_of(ledger.program("python3").arg(script).arg(binary("sledger")));
}

#[test]
fn each_page_shows_each_role_what_the_commands_give() {
    drive("pages.py");
}

#[test]
fn a_figure_opens_into_its_runs_and_each_failure_says_what_is_wrong() {
    drive("awkward.py");
}
