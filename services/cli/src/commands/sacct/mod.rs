//! `sledger sacct`: Slurm's own options, on the ledger.

mod json;
mod refused;

use std::io::Write;
use std::ops::RangeInclusive;

use anyhow::Result;
use refused::Refused;
use sledger_reports::sacct::{Style, columns};
use sledger_slurm::release::Release;
use sledger_slurm::state::State;
use sledger_slurm::time::{self, UnixSeconds};
use sledger_slurm::units::{self, Scaling, Unit};
use sledger_slurm::{duration, hostlist};
use sledger_store::{SacctRequest, Selection};

use super::slurm::{self, Layout, job_selectors};
use crate::context::{Context, usage};

#[derive(clap::Args)]
#[command(infer_long_args = true, args_override_self = true, version = env!("CARGO_PKG_VERSION"))]
pub struct Args {
    /// Everyone's jobs; otherwise only the caller's, unless that is root or -j or -N is given
    #[arg(short = 'a', long)]
    allusers: bool,
    /// Only these accounts
    #[arg(short = 'A', long, value_delimiter = ',')]
    accounts: Vec<String>,
    /// Only these association ids
    #[arg(short = 'x', long, value_delimiter = ',')]
    associations: Vec<String>,
    /// Every cluster
    #[arg(short = 'L', long)]
    allclusters: bool,
    /// Only these clusters
    #[arg(short = 'M', long, value_delimiter = ',', allow_hyphen_values = true)]
    clusters: Vec<String>,
    /// Only jobs with all these constraints
    #[arg(short = 'C', long, value_delimiter = ',')]
    constraints: Vec<String>,
    /// Only jobs with any of these flags
    #[arg(short = 'F', long, value_delimiter = ',')]
    flags: Vec<String>,
    /// Only these groups, by name or id
    #[arg(short = 'g', long, visible_alias = "gid", value_delimiter = ',')]
    group: Vec<String>,
    /// Only these jobs or steps
    #[arg(short = 'j', long, value_name = "JOB[.STEP]")]
    jobs: Vec<String>,
    /// Only these job names
    #[arg(long, value_delimiter = ',')]
    name: Vec<String>,
    /// Only jobs with this many CPUs
    #[arg(short = 'I', long, value_name = "MIN[-MAX]", value_parser = count_range)]
    ncpus: Option<RangeInclusive<u32>>,
    /// Only jobs with this many nodes
    #[arg(short = 'i', long, value_name = "MIN[-MAX]", value_parser = count_range)]
    nnodes: Option<RangeInclusive<u32>>,
    /// Only jobs that ran on any of these nodes
    #[arg(short = 'N', long)]
    nodelist: Option<String>,
    /// Only these partitions
    #[arg(short = 'r', long, value_delimiter = ',')]
    partition: Vec<String>,
    /// Only these QOS
    #[arg(short = 'q', long, value_delimiter = ',')]
    qos: Vec<String>,
    /// Only jobs that last waited for one of these reasons
    #[arg(short = 'R', long, value_delimiter = ',')]
    reason: Vec<String>,
    /// Only jobs that were in one of these states during the window
    #[arg(short = 's', long, value_delimiter = ',', value_parser = |text: &str| State::parse(text).map(|(state, _)| state.name))]
    state: Vec<&'static str>,
    /// Only jobs with this time limit or, with -K, at least this
    #[arg(short = 'k', long, value_name = "TIME", value_parser = duration::parse_limit_minutes)]
    timelimit_min: Option<u32>,
    /// Only jobs with at most this time limit
    #[arg(short = 'K', long, value_name = "TIME", value_parser = duration::parse_limit_minutes)]
    timelimit_max: Option<u32>,
    /// Only these users, by name or id; -1 for all
    #[arg(
        short = 'u',
        long,
        visible_alias = "uid",
        value_delimiter = ',',
        allow_hyphen_values = true
    )]
    user: Vec<String>,
    /// Only these wckeys
    #[arg(short = 'W', long, value_delimiter = ',')]
    wckeys: Vec<String>,
    /// Whether any component's id means the whole heterogeneous job (yes), or none does (no)
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "yes", value_parser = clap::builder::BoolishValueParser::new())]
    whole_hetjob: Option<bool>,
    /// The start of the window [default: midnight; with -j, the beginning; with -s, now]
    #[arg(short = 'S', long)]
    starttime: Option<String>,
    /// The end of the window [default: now; with -s, its start]
    #[arg(short = 'E', long)]
    endtime: Option<String>,
    /// Every run of a job, and not only its latest
    #[arg(short = 'D', long)]
    duplicates: bool,
    /// No steps
    #[arg(short = 'X', long)]
    allocations: bool,
    /// Cut times to the window
    #[arg(short = 'T', long)]
    truncate: bool,
    /// A row for each pending array task
    #[arg(long)]
    array: bool,
    /// Slurm's values, before repairs and corrections
    #[arg(long)]
    as_recorded: bool,

    /// The fields to show, each with an optional %WIDTH [default: SACCT_FORMAT]
    #[arg(short = 'o', long, visible_alias = "fields", value_name = "FIELDS")]
    format: Vec<String>,
    /// Show JobID, State and ExitCode
    #[arg(short = 'b', long)]
    brief: bool,
    /// Show the long list of fields
    #[arg(short = 'l', long)]
    long: bool,
    /// Every field, as JSON in the layout of the cluster's release or in the one named
    #[arg(long, value_name = "v0.0.38|v0.0.42|v0.0.45", num_args = 0..=1, require_equals = true)]
    json: Option<Option<String>>,
    /// Show the files that StdIn, StdOut and StdErr stand for
    #[arg(long)]
    expand_patterns: bool,
    /// List the fields
    #[arg(short = 'e', long)]
    helpformat: bool,
    #[command(flatten)]
    layout: Layout,
    /// What separates fields under -p and -P
    #[arg(long, default_value = "|", allow_hyphen_values = true)]
    delimiter: String,
    /// Show amounts in this unit: K, M, G, T or P
    #[arg(long, value_parser = |text: &str| text.chars().next().and_then(Unit::from_letter).ok_or("expected K, M, G, T or P"))]
    units: Option<Unit>,
    /// Show amounts in their base units
    #[arg(long)]
    noconvert: bool,
    /// Say which window is used
    #[arg(short = 'v', long, action = clap::ArgAction::Count)]
    verbose: u8,
    /// Accepted: a ledger never asks a federation's other clusters
    #[arg(long)]
    local: bool,

    #[command(flatten)]
    refused: Refused,
}

fn count_range(text: &str) -> Result<RangeInclusive<u32>, &'static str> {
    let count = |text| {
        units::parse(text, Unit::One)
            .and_then(|count| count.try_into().ok())
            .ok_or("expected a count, or MIN-MAX")
    };
    let (least, most) = text.split_once('-').unwrap_or((text, text));
    Ok(count(least)?..=count(most)?)
}

impl Args {
    pub fn run(&self, context: &mut Context) -> Result<()> {
        self.refused.check()?;
        let ledger = context.read()?;
        let store = ledger.store();
        let clusters = slurm::clusters(store, &self.clusters, self.allclusters, &context.caller)?;
        let release = slurm::release(&clusters);
        if self.helpformat {
            return Ok(columns::write_names(release, &mut context.out)?);
        }
        let (from, to) = self.window(context)?;
        let style = self.style(release, (from, to), context)?;
        let request = SacctRequest {
            selection: Selection { clusters, from, to, ..self.selection(context.caller.login())? },
            allocations_only: self.allocations,
            is_unsorted: false,
            texts: style.texts(),
            numbers: style.numbers(),
        };
        if let Some(layout) = &self.json {
            if self.array {
                return Err(usage("sacct --array is not supported with --json"));
            }
            return json::print(store, request, layout.as_deref(), &style, context);
        }
        // The header waits for the first rows, so that a failed query prints nothing.
        let mut header = Some(&style);
        store.sacct(&request, &mut |page| {
            header.take().map_or(Ok(()), |style| style.write_header(&mut context.out))?;
            style.write_page(&page, &mut context.out)
        })?;
        if header.is_some() {
            style.write_header(&mut context.out)?;
            store
                .blind_filters(&request.selection)?
                .iter()
                .for_each(|what| tracing::warn!("{}", sledger_reports::lacking(what)));
        }
        ledger.leave_open();
        Ok(context.out.flush()?)
    }

    fn window(&self, context: &Context) -> Result<(UnixSeconds, UnixSeconds)> {
        let now = context.now_s();
        let start =
            self.starttime.as_ref().map(|text| context.time("--starttime", text)).transpose()?;
        let end = self.endtime.as_ref().map(|text| context.time("--endtime", text)).transpose()?;
        let (has_jobs, has_states) = (!self.jobs.is_empty(), !self.state.is_empty());
        let from = match start {
            Some(start) => start,
            None if has_jobs => 0,
            None if has_states => now,
            None => context.now.start_of_day()?.timestamp().as_second(),
        };
        let to = end.unwrap_or(if has_states && from > 0 { from } else { now });
        let [first, last] = [from, to].map(|at| time::format(at, context.zone()));
        if from > to {
            return Err(usage(format!("the window's start ({first}) is after its end ({last})")));
        }
        if self.verbose > 0 {
            tracing::info!("jobs in the window from {first} to {last}");
        }
        // The end is not part of the window, but an instant or the present second must be.
        Ok((from, to + i64::from(to == from || to == now)))
    }

    fn selection(&self, caller: String) -> Result<Selection> {
        let is_widened =
            self.allusers || caller == "root" || !self.jobs.is_empty() || self.nodelist.is_some();
        let users = match &self.user[..] {
            _ if self.allusers || self.user.iter().any(|user| user == "-1") => Vec::new(),
            [] if !is_widened => vec![caller],
            users => users.to_vec(),
        };
        let limits = match (self.timelimit_min, self.timelimit_max) {
            (None, None) => None,
            (least, most) => Some(least.unwrap_or(1)..=most.or(least).unwrap_or(u32::MAX)),
        };
        Ok(Selection {
            jobs: self
                .jobs
                .iter()
                .map(|list| job_selectors(list))
                .collect::<Result<Vec<_>>>()?
                .concat(),
            whole_hetjob: self.whole_hetjob,
            states: self.state.clone(),
            users,
            groups: self.group.clone(),
            accounts: self.accounts.clone(),
            partitions: self.partition.clone(),
            qos: self.qos.clone(),
            names: self.name.clone(),
            associations: self.associations.clone(),
            wckeys: self.wckeys.clone(),
            reasons: self.reason.clone(),
            flags: self.flags.clone(),
            constraints: self.constraints.clone(),
            nodes: self
                .nodelist
                .as_deref()
                .map(hostlist::expand)
                .transpose()
                .map_err(usage)?
                .map(FromIterator::from_iter),
            cpu_count: self.ncpus.clone(),
            node_count: self.nnodes.clone(),
            time_limit_minutes: limits,
            duplicates: self.duplicates,
            as_recorded: self.as_recorded,
            ..Selection::default()
        })
    }

    fn style(
        &self,
        release: Release,
        window: (UnixSeconds, UnixSeconds),
        context: &Context,
    ) -> Result<Style> {
        let presets = [(self.brief, columns::BRIEF), (self.long, columns::LONG)];
        let mut lists: Vec<String> = self.format.clone();
        lists.extend(
            presets.into_iter().filter(|(is_given, _)| *is_given).map(|(_, list)| list.to_owned()),
        );
        if lists.is_empty() {
            lists.push(context.caller.variable("SACCT_FORMAT").unwrap_or(columns::DEFAULT).into());
        }
        Ok(Style {
            release,
            columns: columns::parse(&lists.join(","), release).map_err(usage)?,
            grid: self.layout.grid(&self.delimiter),
            scaling: self
                .units
                .map_or(if self.noconvert { Scaling::Off } else { Scaling::Exact }, Scaling::To),
            time_format: slurm::time_format(&context.caller),
            now: context.now.clone(),
            truncate_to: self.truncate.then_some(window),
            expand_arrays: self.array,
            expand_patterns: self.expand_patterns,
            as_recorded: self.as_recorded,
        })
    }
}
