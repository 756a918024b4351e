//! The words of an sreport command: the report, and its `Key=value` conditions.
//!
//! Any word may be cut short. The numbers here are the fewest letters that Slurm takes for it.

use anyhow::Result;
use itertools::Itertools;
use sledger_query::Selection;
use sledger_reports::sreport::{Options, Report};
use sledger_slurm::{digits, hostlist, keyword};

use crate::slurm::context::usage;
use crate::slurm::options::{job_selectors, list};

pub struct Words {
    pub report: Report,
    pub clusters: Vec<String>,
    pub all_clusters: bool,
    pub start: Option<String>,
    pub end: Option<String>,
    pub format: Vec<String>,
    pub selection: Selection,
    pub options: Options,
}

type Names = &'static [(&'static str, usize)];

const TOPICS: Names = &[("cluster", 2), ("job", 1), ("reservation", 2), ("resv", 2), ("user", 1)];

/// Slurm looks at only so many letters of a report's name, and takes any after them.
const REPORTS: [(&str, &str, usize, Report); 13] = [
    ("cluster", "AccountUtilizationByQOS", 21, Report::AccountByQos),
    ("cluster", "AccountUtilizationByUser", 1, Report::AccountByUser),
    ("cluster", "UserUtilizationByAccount", 18, Report::UserByAccount),
    ("cluster", "UA", 2, Report::UserByAccount),
    ("cluster", "UserUtilizationByWckey", 18, Report::UserByWckey),
    ("cluster", "UW", 2, Report::UserByWckey),
    ("cluster", "Utilization", 2, Report::Utilization),
    ("cluster", "WCKeyUtilizationByUser", 1, Report::WckeyByUser),
    ("job", "SizesByAccountAndWckey", 15, Report::SizesByAccountAndWckey),
    ("job", "SizesByWckey", 8, Report::SizesByWckey),
    ("job", "SizesByAccount", 1, Report::SizesByAccount),
    ("reservation", "Utilization", 1, Report::Reservations),
    ("user", "TopUsage", 1, Report::TopUsage),
];

/// A report's switches, and its keys. A word that is neither is a value of the first key.
fn vocabulary(report: Report) -> (Names, Names) {
    match report {
        Report::Utilization => (&[], &[("Clusters", 1)]),
        Report::AccountByUser | Report::UserByAccount => {
            (&[("Tree", 4)], &[("Users", 1), ("Accounts", 2), ("Acct", 4), ("Clusters", 1)])
        }
        Report::AccountByQos => {
            (&[("Tree", 4)], &[("QOSLevel", 1), ("Accounts", 2), ("Acct", 4), ("Clusters", 1)])
        }
        Report::UserByWckey | Report::WckeyByUser => {
            (&[("WithDeleted", 5)], &[("WCKeys", 3), ("Clusters", 3), ("Users", 1)])
        }
        Report::TopUsage => (
            &[("Group", 1)],
            &[("Users", 1), ("Accounts", 2), ("Acct", 4), ("Clusters", 1), ("TopCount", 1)],
        ),
        Report::SizesByAccount | Report::SizesByWckey | Report::SizesByAccountAndWckey => (
            &[("AcctAsParent", 2), ("PrintJobCount", 2), ("FlatView", 2)],
            &[
                ("Clusters", 1),
                ("Accounts", 2),
                ("Acct", 4),
                ("Associations", 2),
                ("GID", 2),
                ("Grouping", 2),
                ("Jobs", 1),
                ("Nodes", 1),
                ("Partitions", 2),
                ("Users", 1),
                ("WCKeys", 2),
            ],
        ),
        Report::Reservations => {
            (&[], &[("Names", 1), ("Clusters", 1), ("Flags", 2), ("IDs", 1), ("Nodes", 1)])
        }
    }
}

fn find(
    word: &str,
    names: impl IntoIterator<Item = &'static (&'static str, usize)>,
) -> Option<&'static str> {
    names.into_iter().find(|(name, least)| keyword(word, name, *least)).map(|(name, _)| *name)
}

fn report(topic: &str, name: &str) -> Result<Report> {
    let topic = find(topic, TOPICS).map(|topic| topic.replace("resv", "reservation"));
    let topic =
        topic.ok_or_else(|| usage("a report begins with cluster, job, reservation or user"))?;
    let of_topic = || REPORTS.iter().filter(|(of, ..)| *of == topic);
    let found = of_topic().find(|(_, whole, least, _)| {
        name.get(..*least).is_some_and(|start| keyword(start, whole, *least))
    });
    found.map(|(.., report)| *report).ok_or_else(|| {
        let names = of_topic().map(|(_, name, ..)| name).filter(|name| name.len() > 2);
        usage(format!("the {topic} reports are {}", names.sorted().join(", ")))
    })
}

impl Words {
    pub fn read(words: &[String]) -> Result<Self> {
        const COMMON: Names = &[("End", 1), ("Format", 1), ("Start", 1)];
        let word = |at: usize| words.get(at).map_or("", String::as_str);
        let report = report(word(0), word(1))?;
        let (clusters, all_clusters, start, end, format, selection, options) = Default::default();
        let mut read =
            Self { report, clusters, all_clusters, start, end, format, selection, options };
        let (switches, keys) = vocabulary(report);
        for word in words.iter().skip(2) {
            match word.split_once('=') {
                None => match find(word, [&("All_Clusters", 1)].into_iter().chain(switches)) {
                    Some(switch) => read.switch_on(switch),
                    None => read.set(keys[0].0, word)?,
                },
                Some((key, value)) => {
                    let key = find(key, keys.iter().chain(COMMON)).ok_or_else(|| {
                        let known = keys.iter().chain(COMMON).map(|(name, _)| name).join(", ");
                        usage(format!("this report has no condition {key}. It has {known}"))
                    })?;
                    read.set(key, value.trim_start_matches('='))?;
                }
            }
        }
        Ok(read)
    }

    fn switch_on(&mut self, switch: &str) {
        *match switch {
            "All_Clusters" => &mut self.all_clusters,
            "Tree" => &mut self.options.tree,
            "Group" => &mut self.options.group,
            "AcctAsParent" => &mut self.options.account_as_parent,
            "PrintJobCount" => &mut self.options.job_count,
            "FlatView" => &mut self.options.flat_view,
            // WithDeleted: a ledger deletes nothing.
            _ => return,
        } = true;
    }

    fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let Self { selection, options, .. } = self;
        match key {
            "Start" => self.start = Some(value.to_owned()),
            "End" => self.end = Some(value.to_owned()),
            "TopCount" => {
                // Scripts give -1 for everyone, which Slurm wraps around.
                let count = value
                    .parse::<i32>()
                    .map_err(|_| usage(format!("TopCount={value} is not a count")))?;
                options.top_count = Some(count.cast_unsigned() as usize);
            }
            "Grouping" if value.starts_with(['i', 'I']) => options.each_size = true,
            "Grouping" => add_classes(&mut options.grouping, value)?,
            "Jobs" => selection.jobs.extend(job_selectors(value)?),
            "Nodes" => selection
                .nodes
                .get_or_insert_default()
                .extend(hostlist::expand(value).map_err(usage)?),
            "Users" if value.is_empty() && self.report == Report::AccountByUser => {}
            // A script's variable is unset. Slurm would report on nothing.
            _ if key != "Format" && list(value).next().is_none() => {
                return Err(usage(format!(
                    "{key}= names nothing. Give it a value, or leave it out"
                )));
            }
            _ => {
                let items = match key {
                    "Accounts" | "Acct" => &mut selection.accounts,
                    "Associations" => &mut selection.associations,
                    "Clusters" => &mut self.clusters,
                    "Flags" => &mut selection.flags,
                    "Format" => &mut self.format,
                    "GID" => &mut selection.groups,
                    "IDs" => &mut options.reservation_ids,
                    "Names" => &mut selection.names,
                    "Partitions" => &mut selection.partitions,
                    "QOSLevel" => &mut selection.qos,
                    "Users" => &mut selection.users,
                    "WCKeys" => &mut selection.wckeys,
                    _ => unreachable!("{key} is in the vocabulary"),
                };
                // Slurm drops an item that a list has already.
                *items = items
                    .drain(..)
                    .chain(list(value))
                    .unique_by(|item| item.to_lowercase())
                    .collect();
            }
        }
        Ok(())
    }
}

fn add_classes(grouping: &mut Vec<(u64, Option<i32>)>, text: &str) -> Result<()> {
    let bound = |item: String| {
        let (size, width) = sledger_reports::sreport::split_width(&item).ok()?;
        Some((digits(size).filter(|&size| size > 0)?, width))
    };
    let bounds: Option<Vec<_>> =
        grouping.drain(..).map(Some).chain(list(text).map(bound)).collect();
    *grouping = bounds.filter(|bounds| bounds.is_sorted_by(|a, b| a.0 < b.0)).ok_or_else(|| {
        usage(format!("Grouping={text} is not Individual, or rising CPU counts such as 4,16,64"))
    })?;
    Ok(())
}
