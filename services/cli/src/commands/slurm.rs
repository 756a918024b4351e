//! What the commands that stand in for Slurm's have in common.

use anyhow::Result;
use sledger_reports::grid::Grid;
use sledger_reports::json::{self, Envelope};
use sledger_reports::sacct::TimeFormat;
use sledger_slurm::job_id::{self, Part};
use sledger_slurm::release::Release;
use sledger_slurm::{hostlist, sluid};
use sledger_store::{Cluster, JobPart, JobSelector, Store};

use crate::accounts;
use crate::caller::Caller;
use crate::context::{ensure_among, usage};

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
    store: &Store,
    named: &[String],
    all: bool,
    caller: &Caller,
) -> Result<Vec<Cluster>> {
    let mut clusters = store.clusters()?;
    let known: Vec<String> = clusters.iter().map(|cluster| cluster.name.clone()).collect();
    let mut named: Vec<String> = items(named).iter().map(|name| name.to_lowercase()).collect();
    if all || named.iter().any(|name| name == "all" || name == "-1") {
        return Ok(clusters);
    }
    named.iter().try_for_each(|name| ensure_among(&known, name))?;
    if named.is_empty() && known.len() > 1 {
        named.extend(caller.cluster.clone().filter(|name| known.contains(name)));
    }
    clusters.retain(|cluster| named.is_empty() || named.contains(&cluster.name));
    Ok(clusters)
}

/// The newest release that any of the clusters is known to run, else the newest there is.
pub fn release(clusters: &[Cluster]) -> Release {
    clusters.iter().filter_map(Cluster::release).max().unwrap_or(Release::NEWEST)
}

/// For the JSON of `command`, in the layout that is named or else in that of `release`.
pub fn envelope(
    command: &str,
    layout: Option<&str>,
    release: Release,
    cluster: Option<&Cluster>,
    caller: &Caller,
) -> Result<Envelope> {
    let names = json::Layout::ALL.map(json::Layout::name).join(", ");
    let chosen = match layout {
        Some(name) => {
            let found = json::Layout::ALL.into_iter().find(|layout| name.ends_with(layout.name()));
            found.ok_or_else(|| {
                usage(format!("{command} --json={name} is not supported. The layouts are {names}"))
            })?
        }
        None => json::Layout::nearest(release),
    };
    if layout.is_none() && chosen.release() != release {
        tracing::warn!(
            "this is the JSON of Slurm {}, not of {release}. --json= chooses among {names}",
            chosen.release()
        );
    }
    // The command line, as it would have been for Slurm's own.
    let words = caller.arguments.iter().map(|word| word.to_string_lossy().into_owned());
    let words = words.skip_while(|word| word != command).filter(|word| word != "--as-recorded");
    Ok(Envelope {
        layout: chosen,
        version: cluster.and_then(|it| it.version.clone()).unwrap_or_else(|| release.to_string()),
        local_cluster: cluster.map(|cluster| cluster.name.clone()).unwrap_or_default(),
        command: words.collect(),
        caller: (caller.login(), accounts::group(caller.gid)),
    })
}

pub fn time_format(caller: &Caller) -> TimeFormat {
    let text = caller.variable("SLURM_TIME_FORMAT").unwrap_or_default();
    TimeFormat::parse(text).unwrap_or_else(|| {
        tracing::warn!(
            "SLURM_TIME_FORMAT={text} is not standard, relative or a short strftime format"
        );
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
