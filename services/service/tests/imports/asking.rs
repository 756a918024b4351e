//! The requests that these tests make, and what they read from the replies.

use itertools::Itertools;
use jiff::civil::date;
use jiff::tz::TimeZone;
use sledger_api::requests::{
    CloseMonth, ClosingReceipt, ExplainJob, GroupFindings, RetractImport, RunReport, SetPrices,
    ShowStatement, WhichJob,
};
use sledger_api::{Error, Rows, TimeRange, Warning};
use sledger_billing::{Code, Doubt, Quantity, StatementTable, parse_price};
use sledger_collector::saved::ReadOptions;
use sledger_events::ImportFinished;
use sledger_rollup::reports::ReportName;
use sledger_service::local::import::Imported;

use crate::support::{Ledger, Reply, signed};

pub type ImportReply = Reply<Vec<Imported>>;

pub fn no_options() -> ReadOptions {
    ReadOptions::default()
}

pub fn with_times_in(zone: &str) -> ReadOptions {
    ReadOptions { timezone: Some(TimeZone::get(zone).unwrap()), ..no_options() }
}

/// For rows that have lost `header`.
pub fn with_fields(header: &str) -> ReadOptions {
    ReadOptions { fields: header.trim().split('|').map(String::from).collect(), ..no_options() }
}

/// Of all time, and not broken down.
pub fn report(name: ReportName) -> RunReport {
    RunReport::of(name)
}

pub fn usage_in(period: TimeRange) -> RunReport {
    RunReport { period, ..report(ReportName::Usage) }
}

pub fn usage() -> RunReport {
    report(ReportName::Usage)
}

pub fn statement(month: &str) -> ShowStatement {
    ShowStatement { months: month.parse().unwrap(), cluster: None, accounts: vec![], table: None }
}

pub fn totals(month: &str) -> ShowStatement {
    ShowStatement { table: Some(StatementTable::Totals), ..statement(month) }
}

impl Ledger {
    /// Imports with no options. It may be refused, in whole or in part.
    pub fn offer(&self, content: impl AsRef<[u8]>) -> ImportReply {
        self.import_with(content, no_options())
    }

    /// Imports with no options. No row may be rejected.
    #[track_caller]
    pub fn add(&self, content: impl AsRef<[u8]>) -> ImportReply {
        self.add_with(content, no_options())
    }

    /// No row may be rejected.
    #[track_caller]
    pub fn add_with(&self, content: impl AsRef<[u8]>, options: ReadOptions) -> ImportReply {
        let reply = self.import_with(content, options);
        assert_eq!(reply.counts().rejected, 0, "{reply:?}");
        reply
    }

    #[track_caller]
    pub fn retract(&self, import: u32) {
        self.ok(&RetractImport { import, signature: signed("wrong") });
    }

    /// A price such as `cpu=1`, from 2025 on.
    #[track_caller]
    pub fn set_price(&self, price: &str) {
        self.ok(&SetPrices {
            prices: vec![parse_price(price).unwrap()],
            from: date(2025, 1, 1),
            signature: signed("list"),
            ..SetPrices::default()
        });
    }

    /// As a dry run.
    pub fn try_to_close(&self, month: &str) -> Reply<Vec<ClosingReceipt>> {
        let month = month.parse().unwrap();
        self.ask(&CloseMonth { month, cluster: None, waive: vec![], reason: None, dry_run: true })
    }

    /// One column of a report's first row.
    #[track_caller]
    pub fn figure(&self, column: &str, report: &RunReport) -> String {
        let reply = self.ask(report);
        assert!(reply.outcome.is_ok(), "{reply:?}");
        let mut lines = reply.tables[0].lines().map(|line| line.split(','));
        let mut cells = lines.next().unwrap().zip(lines.next().unwrap());
        cells.find(|(name, _)| *name == column).unwrap().1.to_owned()
    }

    /// One column of the usage of all time.
    #[track_caller]
    pub fn usage(&self, column: &str) -> String {
        self.figure(column, &usage())
    }

    #[track_caller]
    pub fn explain(&self, job: &str) -> String {
        self.ok(&ExplainJob(WhichJob { job: job.into(), cluster: None }))
    }

    /// What the findings say.
    #[track_caller]
    pub fn evidence(&self) -> String {
        let groups = self.ok(&GroupFindings::default());
        groups.iter().flat_map(|group| &group.examples).map(|it| &it.message).join("\n")
    }
}

impl ImportReply {
    /// Of its only source.
    #[track_caller]
    pub fn counts(&self) -> ImportFinished {
        let Ok([only]) = self.outcome.as_deref() else { panic!("{self:?}") };
        only.counts
    }

    /// How many rows were new, already known, and rejected.
    #[track_caller]
    pub fn tally(&self) -> (u64, u64, u64) {
        let ImportFinished { new, already_known, rejected, .. } = self.counts();
        (new, already_known, rejected)
    }

    /// The line and the reason of each of the first few rejected rows. There must be one.
    #[track_caller]
    pub fn rejections(&self) -> Vec<(u64, &str)> {
        assert_ne!(self.counts().rejected, 0, "{self:?}");
        let rows = self.warnings.iter().filter_map(|warning| match warning {
            Warning::RowRejected { line, reason, .. } => Some((*line, reason.as_str())),
            _ => None,
        });
        rows.collect()
    }

    #[track_caller]
    pub fn why_rejected(&self) -> String {
        self.rejections().iter().map(|(_, reason)| reason).join("\n")
    }

    /// Why a source could not be read at all, though the request was sound.
    #[track_caller]
    pub fn why_failed(self) -> String {
        let Err(Error::Failed { message }) = self.outcome else { panic!("{self:?}") };
        message
    }
}

impl Reply<Vec<ClosingReceipt>> {
    /// On its only cluster.
    #[track_caller]
    pub fn amount(self) -> String {
        self.answer().into_iter().exactly_one().unwrap().amount.to_string()
    }

    /// The doubts for which the month stays open.
    #[track_caller]
    pub fn obstacles(self) -> Vec<Doubt> {
        let Err(Error::MonthInDoubt { doubts, .. }) = self.outcome else { panic!("{self:?}") };
        doubts.into_iter().map(|it| it.doubt).collect()
    }

    /// The codes of its obstacles.
    #[track_caller]
    pub fn doubts(self) -> Vec<Code> {
        self.obstacles().iter().map(Doubt::code).collect()
    }
}

impl<T> Reply<T> {
    /// Each cluster on which it warns that runs are charged twice, and how many.
    pub fn charged_twice(&self) -> Vec<(&str, u64)> {
        let clusters = self.warnings.iter().filter_map(|warning| {
            let Warning::Doubt(about) = warning else { return None };
            let Doubt::ChargedTwice { runs } = about.doubt else { return None };
            Some((about.cluster.as_str(), runs))
        });
        clusters.collect()
    }
}

impl Reply<Rows> {
    #[track_caller]
    fn warned_doubts(&self) -> impl Iterator<Item = &Doubt> {
        assert!(self.outcome.is_ok(), "{self:?}");
        self.warnings.iter().filter_map(|warning| match warning {
            Warning::Doubt(about) => Some(&about.doubt),
            _ => None,
        })
    }

    /// How many findings of one kind it warns of.
    #[track_caller]
    pub fn findings_of(&self, kind: Code) -> u64 {
        let counts = self.warned_doubts().map(|doubt| match doubt {
            Doubt::Findings { code, count, .. } if *code == kind => *count,
            _ => 0,
        });
        counts.sum()
    }

    /// How many runs a report or a statement leaves out, since no record has their `lacking`.
    #[track_caller]
    pub fn runs_without(&self, lacking: Quantity) -> u64 {
        let of_statement = self.warned_doubts().map(|doubt| match doubt {
            Doubt::UnknownUsage { quantity, runs, .. } if *quantity == lacking => *runs,
            _ => 0,
        });
        let of_report = self.warnings.iter().map(|warning| match warning {
            Warning::UsageLeftOut { quantity, runs, .. } if *quantity == lacking => *runs,
            _ => 0,
        });
        of_statement.chain(of_report).sum()
    }
}
