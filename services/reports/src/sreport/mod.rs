//! sreport's reports, byte for byte.

mod columns;
mod reservations;
mod sheet;
mod sizes;
mod tree;
mod unit;
mod usage;
mod utilization;

use std::collections::BTreeSet;

pub use columns::split_width;
use itertools::Itertools;
pub use sheet::{Sheet, Style};
use sledger_billing::Doubt;
use sledger_query::{Query, Selection, Window};
use sledger_rollup::Period;
use sledger_slurm::release::Release;
use sledger_slurm::sacctmgr::{EVENTS, RESERVATIONS};
use sledger_slurm::time::UnixSeconds;
use sledger_slurm::tres::{self, CPU};
use sledger_store::{Cluster, StoreError};
use sledger_words::counted;
pub use unit::Unit;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    Utilization,
    AccountByUser,
    AccountByQos,
    UserByAccount,
    UserByWckey,
    WckeyByUser,
    TopUsage,
    SizesByAccount,
    SizesByWckey,
    SizesByAccountAndWckey,
    Reservations,
}

/// Each list that is not empty must match.
#[derive(Clone, Debug)]
pub struct Request {
    pub report: Report,
    /// The clusters and the period, and the filters that the report has.
    pub selection: Selection,
    /// The release whose output to imitate.
    pub release: Release,
    pub now: UnixSeconds,
    pub unit: Unit,
    /// As given to `--tres`.
    pub tres: Vec<String>,
    pub format: Vec<String>,
    pub options: Options,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub sort_by_name: bool,
    pub tree: bool,
    /// TopUsage: one row for all of a user's accounts.
    pub group: bool,
    pub top_count: Option<usize>,
    /// The CPU counts at which job sizes are split, each with a column width.
    pub grouping: Vec<(u64, Option<i32>)>,
    pub each_size: bool,
    pub job_count: bool,
    pub flat_view: bool,
    pub account_as_parent: bool,
    pub reservation_ids: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum SreportError {
    /// The command line is at fault.
    #[error("{0}")]
    Usage(String),
    #[error("the ledger lacks {what} of cluster {cluster}. Import the output of:\n  {command}")]
    Lacks { cluster: String, what: String, command: &'static str },
    #[error(transparent)]
    Store(#[from] StoreError),
}

type Result<T> = std::result::Result<T, SreportError>;

fn lacks(cluster: &Cluster, what: impl ToString, command: &'static str) -> SreportError {
    SreportError::Lacks { cluster: cluster.name.to_string(), what: what.to_string(), command }
}

/// slurmdbd compares names without regard to case.
fn is_among(wanted: &[String], name: Option<&str>) -> bool {
    wanted.is_empty()
        || name.is_some_and(|name| wanted.iter().any(|other| other.eq_ignore_ascii_case(name)))
}

pub fn answer(query: Query<'_>, request: &Request) -> Result<Sheet> {
    let mut sheet = Sheet::new(request)?;
    match request.report {
        Report::Utilization => utilization::fill(&mut sheet, query, request),
        Report::Reservations => reservations::fill(&mut sheet, query, request),
        Report::SizesByAccount | Report::SizesByWckey | Report::SizesByAccountAndWckey => {
            sizes::fill(&mut sheet, query, request)
        }
        _ => usage::fill(&mut sheet, query, request),
    }?;
    Ok(sheet)
}

impl Request {
    fn top_count(&self) -> usize {
        self.options.top_count.unwrap_or(10)
    }

    fn period(&self) -> Period {
        self.selection.from..self.selection.to
    }

    fn windows(&self) -> impl Iterator<Item = Window<'_>> {
        let clusters = self.selection.clusters.iter().sorted_by_key(|cluster| &cluster.name);
        clusters.map(|cluster| Window {
            cluster,
            period: self.period(),
            as_recorded: self.selection.as_recorded,
            now: self.now,
        })
    }

    fn asks_for(&self, tres: &str) -> bool {
        match &self.tres[..] {
            [] => tres == CPU,
            given => is_among(given, Some(tres)) || is_among(given, Some("ALL")),
        }
    }

    /// The TRES to show, as slurmdbd spells them. A name that no cluster has is left out.
    fn tres_shown(&self, query: Query<'_>, sheet: &mut Sheet) -> Result<Vec<String>> {
        if self.tres.is_empty() {
            return Ok(vec![CPU.into()]);
        }
        let mut known: Vec<String> = (1..).map_while(tres::builtin_name).map(Into::into).collect();
        let mut used = BTreeSet::new();
        for cluster in &self.selection.clusters {
            known.extend(query.tres_table(&cluster.name)?.into_iter().map(|(_, name)| name));
            used.extend(query.tres_names(&cluster.name)?);
        }
        let known =
            known.into_iter().chain(used).unique_by(|name| name.to_lowercase()).collect_vec();
        if is_among(&self.tres, Some("ALL")) {
            return Ok(known);
        }
        let (shown, unknown): (Vec<_>, Vec<_>) = (self.tres.iter())
            .map(|name| known.iter().find(|it| it.eq_ignore_ascii_case(name)).cloned().ok_or(name))
            .partition_result();
        let complaint =
            |name| format!("the ledger knows no TRES {name}. It knows {}", known.join(", "));
        if shown.is_empty() {
            return Err(SreportError::Usage(complaint(unknown[0])));
        }
        sheet.warnings.extend(unknown.into_iter().map(complaint));
        Ok(shown)
    }

    /// Fails, or leaves warnings on the sheet, if the ledger cannot give the whole answer.
    fn check(
        &self,
        sheet: &mut Sheet,
        query: Query<'_>,
        window: &Window<'_>,
        needs_capacity: bool,
    ) -> Result<()> {
        let (unknown, name) = (query.unknowns(window)?, &window.cluster.name);
        let before_capacity =
            if needs_capacity { query.runs_before_capacity(window)? } else { Some(0) };
        let before_capacity = before_capacity
            .ok_or_else(|| lacks(window.cluster, "the capacity and node events", EVENTS))?;
        let beyond_cpus = self.tres.iter().any(|tres| !tres.eq_ignore_ascii_case(CPU));
        let with_gpus = self.asks_for(tres::GPU)
            || self.tres.iter().any(|name| tres::gpu_model(name).is_some());
        for (what, runs) in [
            ("times", unknown.times),
            ("CPUs", unknown.cpus),
            ("AllocTRES", unknown.tres * u64::from(beyond_cpus)),
            ("GPUs", unknown.gpus * u64::from(with_gpus)),
            (
                "Eligible time and requested CPUs",
                unknown.waits * u64::from(self.report == Report::Utilization),
            ),
        ] {
            if runs > 0 {
                let runs = counted(runs, "run");
                sheet.warnings.push(format!("no record has the {what} of {runs} on {name}, so the figures that depend on them are incomplete"));
            }
        }
        if before_capacity > 0 {
            let runs = counted(before_capacity, "run");
            sheet.warnings.push(format!("{runs} on {name} began before the earliest record of the cluster's capacity. Import the output of: {EVENTS}"));
        }
        if unknown.reservations > 0 {
            let runs = counted(unknown.reservations, "run");
            sheet.warnings.push(format!("{runs} on {name} used reservations that the ledger lacks, whose idle time is left out. Import the output of: {RESERVATIONS}"));
        }
        let mut doubts = query.findings_against(name, &window.period)?;
        if let runs @ 1.. = window.cluster.runs_charged_twice {
            doubts.push(Doubt::ChargedTwice { runs });
        }
        let zone = window.cluster.calendar().0;
        sheet.warnings.extend(doubts.iter().map(|doubt| doubt.sentence(name, &zone)));
        // A cluster that is in use starts or ends some job every day.
        match window.cluster.known_until() {
            Some(at) if at + 86_400 >= window.period.end.min(self.now) => {}
            Some(at) => sheet.stale.push((name.to_string(), at)),
            None => sheet.warnings.push(format!("the ledger has no job of {name}")),
        }
        Ok(())
    }
}
