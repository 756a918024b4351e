//! `sledger sacct`: Slurm's own options, on the ledger.

mod filters;
mod json;
mod refused;

use anyhow::Result;
use filters::Filters;
use refused::Refused;
use sledger_query::{SacctRequest, Selection};
use sledger_reports::sacct::{Style, columns};
use sledger_slurm::release::Release;
use sledger_slurm::time::{self, UnixSeconds};
use sledger_slurm::units::{Scaling, Unit};

use crate::slurm::context::{Context, usage};
use crate::slurm::options::{self, Layout};
use crate::slurm::version;

#[derive(clap::Args)]
#[command(infer_long_args = true, args_override_self = true)]
pub struct Args {
    #[command(flatten)]
    filters: Filters,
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
    /// Every field, as JSON in the layout of the cluster's release or in one from v0.0.38 to v0.0.45
    #[arg(long, value_name = "LAYOUT", num_args = 0..=1, require_equals = true)]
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
    /// Print the cluster's version of Slurm, as Slurm does
    #[arg(short = 'V', long)]
    version: bool,

    #[arg(long, hide = true, action = clap::ArgAction::HelpShort)]
    usage: Option<bool>,

    #[command(flatten)]
    refused: Refused,
}

impl Args {
    pub fn run(&self, context: &mut Context<'_>) -> Result<()> {
        if self.version {
            let (named, all) = self.filters.clusters();
            return version::print(&named, all, context);
        }
        self.refused.check()?;
        if options::asks_for_layouts(self.json.as_ref()) {
            return options::print_layouts("sacct", context);
        }
        let ledger = context.call.read()?;
        let query = ledger.query();
        let selection = self.filters.selection(query, context)?;
        let release = options::release(&selection.clusters);
        if self.helpformat {
            return Ok(columns::write_names(release, &mut context.out)?);
        }
        let (from, to) = self.window(&selection, context)?;
        let style = self.style(release, (from, to), context)?;
        let request = SacctRequest {
            selection: Selection {
                from,
                to,
                duplicates: self.duplicates,
                as_recorded: self.as_recorded,
                ..selection
            },
            allocations_only: self.allocations,
            is_unsorted: false,
            texts: style.texts(),
            numbers: style.numbers(),
        };
        if let Some(layout) = &self.json {
            if self.array {
                return Err(usage("sacct --array is not supported with --json"));
            }
            return json::print(query, request, layout.as_deref(), &style, context);
        }
        // The header waits for the first rows, so that a failed query prints nothing.
        let mut header = Some(&style);
        query.sacct(&request, &mut |page| {
            header.take().map_or(Ok(()), |style| style.write_header(&mut context.out))?;
            style.write_page(&page, &mut context.out)
        })?;
        if header.is_some() {
            style.write_header(&mut context.out)?;
            self.filters.explain_emptiness(query, &request.selection, context)?;
        }
        context.call.release(ledger);
        Ok(())
    }

    fn window(
        &self,
        selection: &Selection,
        context: &Context<'_>,
    ) -> Result<(UnixSeconds, UnixSeconds)> {
        let now = context.now_s();
        let start = self
            .starttime
            .as_ref()
            .map(|text| context.slurm_time("--starttime", text))
            .transpose()?;
        let end =
            self.endtime.as_ref().map(|text| context.slurm_time("--endtime", text)).transpose()?;
        let (has_jobs, has_states) = (!selection.jobs.is_empty(), !selection.states.is_empty());
        let from = match start {
            Some(start) => start,
            None if has_jobs => 0,
            None if has_states => now,
            None => context.now.start_of_day()?.timestamp().as_second(),
        };
        let to = end.unwrap_or(if has_states && from != 0 { from } else { now });
        let [first, last] = [from, to].map(|at| time::format(at, context.zone()));
        if from > to {
            return Err(usage(format!("the window's start ({first}) is after its end ({last})")));
        }
        if self.verbose > 0 {
            context.note(format!("jobs in the window from {first} to {last}"));
        }
        // The end is not part of the window, but an instant or the present second must be.
        Ok((from, to + i64::from(to == from || to == now)))
    }

    fn style(
        &self,
        release: Release,
        window: (UnixSeconds, UnixSeconds),
        context: &Context<'_>,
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
            time_format: options::time_format(context),
            now: context.now.clone(),
            truncate_to: self.truncate.then_some(window),
            expand_arrays: self.array,
            expand_patterns: self.expand_patterns,
            as_recorded: self.as_recorded,
        })
    }
}
