//! A centre's month: attributes, reports by them, fees and factors, invoices, moves and renames.

mod erasing;
mod invoices;
mod measured;
mod prices;
mod properties;
mod renames;
mod reports;
mod runs;

use sledger_api::requests::{
    AdjustAccount, AssignAttributes, MergeNames, ReopenMonth, RunReport, SetCentre, WhichInvoices,
};
use sledger_billing::StatementTable::Totals;
use sledger_events::{Attribute, Owner, Renamed};
use sledger_rollup::reports::ReportName;

use crate::requests::*;
use crate::support::{Ledger, signed};

const HEADER: &str = "JobID|User|Account|Partition|QOS|Submit|Start|End|State|AllocTRES\n";
const TREE: &str = "Account|User|ParentName\nscience||root\noptics||science\ngenomes||root\n";

/// Such as `run(1, "ada optics normal", "03-01T00", "03-01T10", "cpu=4")`, in 2025.
fn run(id: u32, who: &str, from: &str, to: &str, tres: &str) -> String {
    let [user, account, qos] = who.split(' ').collect::<Vec<_>>().try_into().unwrap();
    let [start, end] = [from, to].map(|at| format!("2025-{at}:00:00"));
    format!("{id}|{user}|{account}|main|{qos}|{start}|{start}|{end}|COMPLETED|{tres}\n")
}

/// In March optics has 480 CPU-hours, half of them before the 15th, and genomes has 100. A CPU-hour
/// costs 1.
fn lab() -> Ledger {
    let runs = [
        run(1, "ada optics normal", "03-14T00", "03-16T00", "cpu=10"),
        run(2, "cy genomes low", "03-20T00", "03-20T20", "cpu=5"),
        run(99, "cy genomes normal", "08-01T00", "08-01T00", "cpu=1"),
    ];
    let ledger = Ledger::with(&(HEADER.to_owned() + &runs.concat()));
    ledger.import(TREE);
    ledger.set_price(prices("cpu=1"));
    ledger
}

/// Such as `optics pi=ada code=`.
fn attributes(of: Owner, words: &str, from: &str) -> AssignAttributes {
    let (name, pairs) = words.split_once(' ').unwrap();
    let values = pairs.split(' ').map(|pair| {
        let (key, value) = pair.split_once('=').unwrap();
        let value = Some(value.to_owned()).filter(|it| !it.is_empty());
        (0, Attribute { name: name.into(), key: key.into(), value, valid_from: from.into() })
    });
    let (values, signature) = (values.collect(), signed("r"));
    AssignAttributes { of, values, file: None, cluster: None, allows_new_names: false, signature }
}

fn account(words: &str, from: &str) -> AssignAttributes {
    attributes(Owner::Account, words, from)
}

fn centre(key: &str, value: &str) -> SetCentre {
    SetCentre { details: vec![(key.into(), value.into())], signature: signed("r") }
}

fn adjust(account: &str, amount: &str, month: &str, reason: &str) -> AdjustAccount {
    let (account, amount, month) = (parsed(account), parsed(amount), parsed(month));
    AdjustAccount {
        account,
        amount,
        month,
        cluster: None,
        allows_new_names: false,
        signature: signed(reason),
    }
}

fn rename(of: Renamed, former: &str, name: &str) -> MergeNames {
    let (former, name) = (former.into(), name.into());
    MergeNames { of, former, name, cluster: None, allows_new_names: true, signature: signed("r") }
}

fn reopen(month: &str) -> ReopenMonth {
    ReopenMonth { month: parsed(month), cluster: None, signature: signed("r") }
}

fn invoices_of(month: &str) -> WhichInvoices {
    WhichInvoices { month: parsed(month), cluster: None, accounts: Vec::new() }
}

fn report(name: ReportName, by: &str) -> RunReport {
    RunReport {
        by: by.split_whitespace().map(|it| it.to_owned().into()).collect(),
        ..RunReport::of(name)
    }
}

impl Ledger {
    #[track_caller]
    fn owed(&self, months: &str) -> Vec<String> {
        self.columns(&statement(months, Totals), "account amount")
    }

    fn in_march(&self, request: RunReport) -> RunReport {
        RunReport { period: self.period("2025-03-01", "2025-04-01"), ..request }
    }
}
