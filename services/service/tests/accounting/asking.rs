//! Short ways to ask what the tests of this folder ask most.

use std::path::PathBuf;

use jiff::tz::TimeZone;
use sledger_api::requests::WhichRuns;
use sledger_api::requests::{
    CorrectJob, Decision, ExplainJob, GroupFindings, RefundRuns, RunReport, WhichJob,
};
use sledger_api::{Error, ErrorClass, Warning};
use sledger_collector::saved::ReadOptions;
use sledger_rollup::reports::{Dimension, ReportName};

use crate::support::{Ledger, signed};

pub fn valid_from(time: &str) -> ReadOptions {
    ReadOptions { valid_from: Some(time.into()), ..ReadOptions::default() }
}

pub fn in_berlin() -> ReadOptions {
    let timezone = TimeZone::get("Europe/Berlin").unwrap();
    ReadOptions { timezone: Some(timezone), ..ReadOptions::default() }
}

/// Of every cluster, and all time.
pub fn report(name: ReportName, by: &[Dimension]) -> RunReport {
    RunReport { by: by.into(), ..RunReport::of(name) }
}

/// A correction that sets nothing yet.
pub fn of_job(job: &str, reason: &str) -> CorrectJob {
    CorrectJob { job: job.into(), signature: signed(reason), ..CorrectJob::default() }
}

impl Ledger {
    /// No row may be rejected.
    #[track_caller]
    pub fn add_files(
        &self,
        paths: impl IntoIterator<Item = PathBuf>,
        options: ReadOptions,
    ) -> Vec<Warning> {
        let reply = self.import_paths(paths, options);
        let is_whole =
            reply.outcome.as_ref().is_ok_and(|all| all.iter().all(|it| it.counts.rejected == 0));
        assert!(is_whole, "{reply:?}");
        reply.warnings
    }

    /// No row may be rejected.
    #[track_caller]
    pub fn add(&self, text: &str, options: ReadOptions) -> Vec<Warning> {
        self.add_files([self.write("input", text)], options)
    }

    #[track_caller]
    pub fn report(&self, name: ReportName) -> Vec<String> {
        self.rows(&report(name, &[]))
    }

    #[track_caller]
    pub fn explain(&self, job: &str) -> String {
        self.ok(&ExplainJob(WhichJob { job: job.into(), cluster: None }))
    }

    /// With their evidence and remedies.
    #[track_caller]
    pub fn findings_in_words(&self) -> String {
        let (groups, mut text) = (self.ok(&GroupFindings::default()), Vec::new());
        sledger_reports::findings::write_groups(&groups, self.clock.zone(), &mut text).unwrap();
        String::from_utf8(text).unwrap()
    }

    #[track_caller]
    pub fn refund(&self, job: &str) -> Decision {
        let (jobs, signature) = (vec![job.into()], signed("outage"));
        self.ok(&RefundRuns { which: WhichRuns { jobs, ..Default::default() }, signature })
    }

    /// The output of one of Slurm's commands, which must succeed.
    #[track_caller]
    pub fn printed(&self, line: &str) -> String {
        self.slurm(line).printed()
    }

    /// Why one of Slurm's commands is wrong, whatever the ledger holds.
    #[track_caller]
    pub fn wrong_usage(&self, line: &str) -> String {
        let error = self.slurm(line).error();
        assert_eq!(error.class(), ErrorClass::WrongRequest, "{error:?}");
        error.sentence()
    }

    /// Why one of Slurm's commands has failed, and printed nothing.
    #[track_caller]
    pub fn failure(&self, line: &str) -> String {
        let reply = self.slurm(line);
        assert_eq!(reply.output, "", "{line}");
        match reply.error() {
            Error::Failed { message } => message,
            unavailable @ Error::FairShareUnavailable { .. } => unavailable.sentence(),
            other => panic!("{line}: {other:?}"),
        }
    }
}
