//! What the commands that stand in for Slurm's have in common.

use std::io::Write;

use anyhow::Result;
use itertools::Itertools;
use sledger_query::{JobPart, JobSelector, Query};
use sledger_reports::grid::Grid;
use sledger_reports::json::{self, Envelope};
use sledger_reports::sacct::TimeFormat;
use sledger_slurm::job_id::{self, Part};
use sledger_slurm::names::ClusterName;
use sledger_slurm::release::Release;
use sledger_slurm::{hostlist, sluid};
use sledger_store::Cluster;

use crate::slurm::context::{Context, usage};
use crate::{clusters, logins};

#[derive(clap::Args)]
pub struct Layout {
    /// No header
    #[arg(short = 'n', long)]
    noheader: bool,
    /// Delimited, with a delimiter at the end of each line
    #[arg(short = 'p', long, overrides_with = "parsable2")]
    parsable: bool,
    /// Delimited, with none at the end
    #[arg(short = 'P', long)]
    parsable2: bool,
}

impl Layout {
    pub fn grid(&self, delimiter: &str) -> Grid {
        let parsable =
            (self.parsable || self.parsable2).then(|| (delimiter.to_owned(), self.parsable));
        Grid { has_header: !self.noheader, parsable }
    }
}

/// The items between commas. Slurm drops the quotes that a script has left around them.
pub fn list(text: &str) -> impl Iterator<Item = String> {
    let items = text.split(',').map(|item| item.trim_matches([' ', '\'', '"']));
    items.filter(|item| !item.is_empty()).map(str::to_owned)
}

/// Those of an option that may be given several times.
pub fn items<'a>(lists: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    lists.into_iter().flat_map(|text| list(text)).collect()
}

/// The clusters that a command means: those named, else this host's, else all that the ledger has.
pub fn clusters(
    query: Query<'_>,
    named: &[String],
    all: bool,
    context: &Context<'_>,
) -> Result<Vec<Cluster>> {
    let named: Vec<ClusterName> = items(named).iter().map(|name| ClusterName::new(name)).collect();
    if all || named.iter().any(|name| ["all", "-1"].contains(&name.as_str())) {
        return Ok(query.clusters()?);
    }
    let mut clusters = clusters::among(query, &named)?;
    let is_local = |cluster: &Cluster| Some(&cluster.name) == context.caller.local_cluster.as_ref();
    if named.is_empty() && clusters.iter().any(is_local) {
        clusters.retain(is_local);
    }
    Ok(clusters)
}

/// The newest release that any of the clusters is known to run, else the newest there is.
pub fn release(clusters: &[Cluster]) -> Release {
    clusters.iter().filter_map(Cluster::release).max().unwrap_or(Release::NEWEST)
}

/// The cluster that `release` goes by.
pub fn newest(clusters: &[Cluster]) -> Option<&Cluster> {
    clusters.iter().max_by_key(|cluster| cluster.release())
}

/// The cluster's version, or else the first of `release`. Programs expect three numbers, so a patch
/// level that is unknown is 0.
pub fn version(cluster: Option<&Cluster>, release: Release) -> String {
    let known = cluster.and_then(|it| Some((it.release()?, it.version.as_ref()?)));
    let (release, text) = known.map_or((release, ""), |(release, text)| (release, text));
    format!("{release}.{}", text.splitn(3, '.').nth(2).unwrap_or("0"))
}

/// The layouts in which `command` has JSON.
fn layouts(command: &str) -> impl Iterator<Item = json::Layout> {
    let oldest = if command == "sshare" { json::Layout::V40 } else { json::Layout::V38 };
    json::Layout::ALL.into_iter().filter(move |layout| *layout >= oldest)
}

/// Whether `--json` asks for the names of the layouts.
pub fn asks_for_layouts(json: Option<&Option<String>>) -> bool {
    matches!(json, Some(Some(name)) if name.eq_ignore_ascii_case("list"))
}

pub fn print_layouts(command: &str, context: &mut Context<'_>) -> Result<()> {
    Ok(layouts(command).try_for_each(|it| writeln!(context.out, "data_parser/{}", it.name()))?)
}

/// For the JSON of `command`, in the layout that is named or else in that of `release`.
pub fn envelope(
    command: &str,
    layout: Option<&str>,
    release: Release,
    cluster: Option<&Cluster>,
    context: &Context<'_>,
) -> Result<Envelope> {
    let names = layouts(command).map(json::Layout::name).join(", ");
    // The latest layout that a release has is its own.
    let layout = layout.filter(|name| !name.eq_ignore_ascii_case("latest"));
    let chosen = match layout {
        Some(name) => {
            let found = layouts(command).find(|layout| name.ends_with(layout.name()));
            found.ok_or_else(|| {
                usage(format!("{command} --json={name} is not supported. The layouts are {names}"))
            })?
        }
        None => json::Layout::nearest(release),
    };
    if layout.is_none() && chosen.release() != release {
        context.warn(format!(
            "this is the JSON of Slurm {}, not of {release}. --json= chooses among {names}",
            chosen.release()
        ));
    }
    // The command line, as it would have been for Slurm's own.
    let words = context.caller.arguments.iter().cloned();
    let words = words.skip_while(|word| word != command).filter(|word| word != "--as-recorded");
    Ok(Envelope {
        layout: chosen,
        release: release.max(chosen.release()),
        version: version(cluster, release),
        local_cluster: cluster.map(|cluster| cluster.name.to_string()).unwrap_or_default(),
        command: words.collect(),
        caller: (context.login(), logins::group(context.caller.gid)),
    })
}

pub fn time_format(context: &Context<'_>) -> TimeFormat {
    let text = context.caller.variable("SLURM_TIME_FORMAT").unwrap_or_default();
    TimeFormat::parse(text).unwrap_or_else(|| {
        context.warn(format!(
            "SLURM_TIME_FORMAT={text} is not standard, relative or a short strftime format"
        ));
        TimeFormat::Standard
    })
}

/// Reads a list such as `7,25_[1-3],33+1.batch`.
pub fn job_selectors(list: &str) -> Result<Vec<JobSelector>> {
    let mut selectors = Vec::new();
    for text in
        hostlist::expand(list).map_err(|_| usage(format!("{list:?} is not a list of job ids")))?
    {
        let (job, step) =
            text.split_once('.').map_or((text.as_str(), None), |(job, step)| (job, Some(step)));
        if let Some(sluid) = sluid::parse(job) {
            selectors.push(JobSelector {
                number: 0,
                part: JobPart::Sluid(sluid),
                step: step.map(str::to_owned),
            });
            continue;
        }
        let id = job_id::parse(&text).map_err(usage)?;
        let part = match id.part {
            Part::Task(task) => JobPart::Task(task),
            Part::Component(offset) => JobPart::Component(offset),
            Part::Whole | Part::Tasks(_) => JobPart::Whole,
        };
        selectors.push(JobSelector { number: id.number, part, step: id.step.map(str::to_owned) });
    }
    match selectors.is_empty() {
        true => Err(usage("the list of jobs is empty")),
        false => Ok(selectors),
    }
}
