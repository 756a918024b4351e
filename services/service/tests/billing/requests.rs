//! The usual form of each request, and ways to read the answers.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::str::FromStr;

use jiff::tz::TimeZone;
pub use sledger_api::requests::WhichRuns;
use sledger_api::requests::{
    AliasGres, CloseMonth, ClosingReceipt, CorrectJob, Decision, RebillRuns, RefundRuns,
    RetractImport, SetPrices, ShowStatement, Signature, UndoCorrection,
};
use sledger_api::{Error, ErrorClass, TimeRange};
use sledger_billing::{Code, Doubt, StatementTable, parse_price};
use sledger_collector::saved::ReadOptions;
use sledger_service::UseCase;
use sledger_service::local::copies;
use sledger_tables::Table;

use crate::support::{Ledger, signed, without_header};

/// A name, a day or a month.
pub fn parsed<T: FromStr<Err: Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

pub fn some<T: FromStr<Err: Debug>>(text: &str) -> Option<T> {
    Some(parsed(text))
}

pub fn dry_run() -> Signature {
    Signature { dry_run: true, ..signed("r") }
}

/// Such as `cpu=1 mem=0.5`, for all jobs from the start of 2025.
pub fn prices(list: &str) -> SetPrices {
    SetPrices {
        prices: list.split_whitespace().map(|price| parse_price(price).unwrap()).collect(),
        from: parsed("2025-01-01"),
        signature: signed("list"),
        ..SetPrices::default()
    }
}

/// It sets nothing yet.
pub fn correct(job: &str) -> CorrectJob {
    CorrectJob { job: job.into(), signature: signed("r"), ..CorrectJob::default() }
}

/// The account may be new.
pub fn move_job(job: &str, account: &str) -> CorrectJob {
    CorrectJob { account: some(account), allows_new_names: true, ..correct(job) }
}

pub fn set_tres(job: &str, tres: &str) -> CorrectJob {
    CorrectJob { tres: some(tres), ..correct(job) }
}

pub fn runs_of(jobs: &[&str]) -> WhichRuns {
    WhichRuns { jobs: jobs.iter().map(ToString::to_string).collect(), ..WhichRuns::default() }
}

pub fn refund_of(which: WhichRuns) -> RefundRuns {
    RefundRuns { which, signature: signed("r") }
}

pub fn refund(jobs: &[&str]) -> RefundRuns {
    refund_of(runs_of(jobs))
}

/// The names may be new.
pub fn alias(alias: &str, name: &str) -> AliasGres {
    let (alias, name, signature) = (alias.into(), name.into(), signed("r"));
    AliasGres { alias, name, cluster: None, allows_new_names: true, signature }
}

pub fn rebill(period: TimeRange, weights: Option<&str>) -> RebillRuns {
    let weights = weights.map(String::from);
    RebillRuns { period, weights, signature: signed("r"), ..RebillRuns::default() }
}

pub fn retract(import: u32) -> RetractImport {
    RetractImport { import, signature: signed("r") }
}

pub fn undo(id: &str) -> UndoCorrection {
    UndoCorrection { id: id.into(), signature: signed("r") }
}

pub fn statement(month: &str, table: StatementTable) -> ShowStatement {
    ShowStatement { months: parsed(month), cluster: None, accounts: Vec::new(), table: Some(table) }
}

pub fn close(month: &str) -> CloseMonth {
    let month = parsed(month);
    CloseMonth { month, cluster: None, waive: Vec::new(), reason: None, dry_run: false }
}

pub fn close_waiving(month: &str, codes: &[Code]) -> CloseMonth {
    CloseMonth { waive: codes.into(), reason: some("r"), ..close(month) }
}

pub fn try_closing(month: &str) -> CloseMonth {
    CloseMonth { dry_run: true, ..close(month) }
}

pub fn read_in(zone: &str) -> ReadOptions {
    ReadOptions { timezone: Some(TimeZone::get(zone).unwrap()), ..ReadOptions::default() }
}

pub fn unpriced_in_march(tres: &str, runs: u64, job: &str) -> Doubt {
    Doubt::Unpriced { month: parsed("2025-03"), tres: tres.into(), runs, job: job.into() }
}

/// Of the one correction that was recorded.
pub fn id(decision: &Decision) -> String {
    assert_eq!(decision.corrections.len(), 1);
    decision.corrections[0].id.clone().unwrap()
}

impl Ledger {
    /// The error of a request that is wrong whatever the ledger holds.
    #[track_caller]
    pub fn wrong<R: UseCase>(&self, request: &R) -> Error {
        let error = self.refused(request);
        assert_eq!(error.class(), ErrorClass::WrongRequest, "{error}");
        error
    }

    /// The error of a request that is sound and allowed.
    #[track_caller]
    pub fn fails<R: UseCase>(&self, request: &R) -> Error {
        failure(self.refused(request))
    }

    /// Gives the price's id.
    #[track_caller]
    pub fn set_price(&self, request: SetPrices) -> String {
        id(&self.ok(&request).decision)
    }

    /// On a ledger of one cluster.
    #[track_caller]
    pub fn receipt(&self, request: &CloseMonth) -> ClosingReceipt {
        let [receipt] = self.ok(request).try_into().unwrap();
        receipt
    }

    /// The doubts about `cluster` that keep a month open.
    #[track_caller]
    pub fn doubts(&self, cluster: &str, request: &CloseMonth) -> Vec<Doubt> {
        let error = self.fails(request);
        let Error::MonthInDoubt { doubts, .. } = error else { panic!("{error}") };
        assert!(doubts.iter().all(|it| it.cluster.as_str() == cluster), "{doubts:?}");
        doubts.into_iter().map(|it| it.doubt).collect()
    }

    /// The rows of the answer's first table, by column. Only the last column may hold a comma.
    #[track_caller]
    pub fn cells<R: UseCase>(&self, request: &R) -> Vec<BTreeMap<String, String>> {
        let mut reply = self.ask(request);
        let tables = std::mem::take(&mut reply.tables);
        reply.answer();
        let mut lines = tables[0].lines();
        let names: Vec<&str> = lines.next().unwrap().split(',').collect();
        let row = |line: &str| {
            let cells = line.splitn(names.len(), ',').map(|cell| cell.trim_matches('"').into());
            names.iter().map(ToString::to_string).zip(cells).collect()
        };
        lines.map(row).collect()
    }

    /// Some columns of each row, with spaces between them. Numbers lose their trailing zeros.
    #[track_caller]
    pub fn columns<R: UseCase>(&self, request: &R, names: &str) -> Vec<String> {
        let short = |cell: &String| match cell.parse::<f64>() {
            Ok(number) => number.to_string(),
            Err(_) if cell.is_empty() => "-".into(),
            Err(_) => cell.clone(),
        };
        let rows = self.cells(request).into_iter();
        rows.map(|row| names.split(' ').map(|name| short(&row[name])).collect::<Vec<_>>().join(" "))
            .collect()
    }

    /// The rows of a table that is part of an answer, as CSV.
    pub fn rows_in(&self, table: Option<Table>) -> Vec<String> {
        without_header(&self.csv(&[table.unwrap().0]))
    }

    /// No row may be rejected.
    #[track_caller]
    pub fn import_as(&self, text: &str, options: ReadOptions) {
        assert_eq!(self.import_with(text, options).answer()[0].counts.rejected, 0);
    }

    #[track_caller]
    pub fn import_ledger(&self, other: &Self) {
        let imported = self.import_paths([other.path("ledger")], ReadOptions::default()).answer();
        assert_eq!(imported[0].counts.rejected, 0);
    }

    #[track_caller]
    pub fn back_up(&self, into: &Self) {
        self.call(|call| copies::back_up(&into.path("ledger"), call)).answer();
    }
}

#[track_caller]
pub fn failure(error: Error) -> Error {
    assert!(![ErrorClass::WrongRequest, ErrorClass::Forbidden].contains(&error.class()), "{error}");
    error
}
