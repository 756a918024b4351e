//! `sledger sreport`: Slurm's own reports and options, on the ledger.

mod words;

use std::collections::HashMap;
use std::io::Write;

use anyhow::Result;
use sledger_api::Role;
use sledger_query::Selection;
use sledger_reports::sreport::{self, Report, Request, SreportError, Style, Unit};
use sledger_rollup::{Calendar, Period};
use sledger_slurm::keyword;
use sledger_slurm::release::Release;
use sledger_slurm::time;
use words::Words;

use crate::logins;
use crate::slurm::context::{Context, usage};
use crate::slurm::options::{self, Layout};
use crate::slurm::version;

const REPORTS: &str = "\
Reports, each with Start=TIME, End=TIME, Clusters=LIST and Format=FIELDS:
  cluster Utilization
  cluster AccountUtilizationByUser | AccountUtilizationByQOS | UserUtilizationByAccount
      [Tree] [Accounts=LIST] [Users=LIST] [QOSLevel=LIST]
  cluster UserUtilizationByWckey | WCKeyUtilizationByUser [WCKeys=LIST] [Users=LIST]
  user TopUsage [Group] [TopCount=N] [Accounts=LIST] [Users=LIST]
  job SizesByAccount | SizesByWckey | SizesByAccountAndWckey
      [FlatView] [AcctAsParent] [PrintJobCount] [Grouping=LIST|Individual] [Accounts=LIST]
      [Associations=LIST] [GID=LIST] [Jobs=LIST] [Nodes=LIST] [Partitions=LIST] [Users=LIST] [Wckeys=LIST]
  reservation Utilization [Names=LIST] [IDs=LIST] [Flags=LIST] [Nodes=LIST]

The period is yesterday unless given.";

#[derive(clap::Args)]
#[command(infer_long_args = true, args_override_self = true, after_help = REPORTS)]
pub struct Args {
    /// Every cluster, unless some are named
    #[arg(short = 'a', long = "all_clusters")]
    all_clusters: bool,
    /// Only these clusters [default: SREPORT_CLUSTER]
    #[arg(short = 'M', long)]
    cluster: Option<String>,
    /// Seconds, Minutes, Hours, Percent, SecPer, MinPer or HourPer
    #[arg(short = 't', value_name = "UNIT", default_value = "Minutes")]
    unit: Unit,
    /// The TRES to show, or ALL [default: SREPORT_TRES, or cpu]
    #[arg(short = 'T', long, value_name = "LIST")]
    tres: Option<String>,
    /// Sort users by Name or by Time
    #[arg(short = 's', long, value_name = "KEY", default_value = "Time", action = clap::ArgAction::Set, value_parser = is_by_name)]
    sort: bool,
    #[command(flatten)]
    layout: Layout,
    /// Slurm's values, before repairs and corrections, with unended runs charged up to now
    #[arg(long)]
    as_recorded: bool,
    /// No warnings
    #[arg(short = 'Q', long)]
    quiet: bool,
    /// Say which period is used
    #[arg(short = 'v', long, action = clap::ArgAction::Count)]
    verbose: u8,
    /// Accepted: a ledger never asks a federation's other clusters
    #[arg(long)]
    local: bool,
    /// Print the cluster's version of Slurm, as Slurm does
    #[arg(short = 'V', long)]
    version: bool,
    #[arg(long, hide = true)]
    federation: bool,

    /// The report, and its conditions
    #[arg(required_unless_present = "version", value_name = "REPORT")]
    words: Vec<String>,
}

fn is_by_name(key: &str) -> Result<bool, &'static str> {
    let by_name = keyword(key, "Name", 1);
    (by_name || keyword(key, "Time", 1)).then_some(by_name).ok_or("expected Name or Time")
}

impl Args {
    pub fn role(&self) -> Role {
        // These are worked out from everyone's jobs, and would be wrong from a part of them.
        let is_of_reservations =
            Words::read(&self.words).is_ok_and(|words| words.report == Report::Reservations);
        if self.as_recorded || is_of_reservations { Role::Analyst } else { Role::User }
    }

    pub fn run(&self, context: &mut Context<'_>) -> Result<()> {
        let named = self.cluster.as_deref().or(context.caller.variable("SREPORT_CLUSTER"));
        let named: Vec<String> = options::list(named.unwrap_or_default()).collect();
        if self.version {
            return version::print(&named, self.all_clusters && named.is_empty(), context);
        }
        if self.federation {
            return Err(usage(
                "sreport --federation is not supported: name the federation's clusters with -M",
            ));
        }
        let mut words = Words::read(&self.words)?;
        words.clusters.extend(named);
        let tres = self.tres.as_deref().or(context.caller.variable("SREPORT_TRES"));
        words.options.sort_by_name = self.sort;
        let ledger = context.call.read()?;
        let clusters = options::clusters(
            ledger.query(),
            &words.clusters,
            (self.all_clusters || words.all_clusters) && words.clusters.is_empty(),
            context,
        )?;
        let release = options::release(&clusters);
        let Period { start: from, end: to } = period(&words, release, context)?;
        if self.verbose > 0 {
            let [from, to] = [from, to].map(|at| time::format(at, context.zone()));
            context.note(format!("the hours from {from} to {to}"));
        }
        let request = Request {
            report: words.report,
            selection: Selection {
                clusters,
                from,
                to,
                as_recorded: self.as_recorded,
                ..words.selection
            },
            release,
            now: context.now_s(),
            unit: self.unit,
            tres: options::list(tres.unwrap_or_default()).collect(),
            format: words.format,
            options: words.options,
        };
        let mut sheet = sreport::answer(ledger.query(), &request).map_err(|error| match error {
            SreportError::Usage(message) => usage(message),
            SreportError::Store(error) => error.into(),
            other => other.into(),
        })?;
        let mut warnings = std::mem::take(&mut sheet.warnings);
        warnings.extend(sheet.stale.iter().map(|(cluster, at)| {
            format!(
                "the ledger's latest job record of {cluster} is from {}",
                time::format(*at, context.zone())
            )
        }));
        if !self.quiet && request.report != Report::Utilization {
            context.call.warn_if_scoped();
        }
        let mut names = HashMap::new();
        let style = Style {
            grid: self.layout.grid("|"),
            time_format: options::time_format(context),
            now: context.now,
            proper_name: &mut |login| {
                names.entry(login.to_owned()).or_insert_with(|| logins::full_name(login)).clone()
            },
        };
        sheet.write(style, &mut context.out)?;
        context.out.flush()?;
        warnings.iter().filter(|_| !self.quiet).for_each(|warning| context.warn(warning));
        context.call.release(ledger);
        Ok(())
    }
}

/// Whole hours, and at least one. Until 25.05 each end went to the nearest, and since then outwards.
fn period(words: &Words, release: Release, context: &Context<'_>) -> Result<Period> {
    let (calendar, now) = (Calendar(context.zone().clone()), context.now_s());
    let today = calendar.day(now).start;
    let round = |at, is_end: bool| {
        // Seconds are rounded to minutes first.
        const HALF_S: i64 = 29 * 60 + 30;
        let hour = calendar.hour(at);
        let goes_up = if release < Release(25, 5) {
            at - hour.start >= HALF_S
        } else {
            is_end && at > hour.start
        };
        if goes_up { hour.end } else { hour.start }
    };
    let start = match &words.start {
        Some(text) => round(context.slurm_time("Start", text)?, false),
        None => calendar.day(today - 1).start,
    };
    let end = match &words.end {
        Some(text) => round(context.slurm_time("End", text)?.min(now), true),
        None => today,
    };
    Ok(start..end.max(start + 3600))
}
