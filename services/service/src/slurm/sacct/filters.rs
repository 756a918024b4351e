//! The options by which sacct selects jobs.

use std::ops::RangeInclusive;

use anyhow::Result;
use clap::ArgMatches;
use itertools::Itertools;
use sledger_query::{Query, Selection};
use sledger_slurm::state::{PENDING, RUNNING, SUSPENDED, State};
use sledger_slurm::units::{self, Unit};
use sledger_slurm::{duration, hostlist};

use crate::slurm::context::{Context, usage};
use crate::slurm::options::{self, items, job_selectors};

#[derive(clap::Args)]
pub struct Filters {
    // It is read first, since reading the others takes them away.
    #[command(flatten)]
    all: All,
    /// Everyone's jobs; otherwise only the caller's, unless that is root or -j or -N is given
    #[arg(short = 'a', long)]
    allusers: bool,
    /// Only these accounts
    #[arg(short = 'A', long)]
    accounts: Vec<String>,
    /// Only these association ids
    #[arg(short = 'x', long)]
    associations: Vec<String>,
    /// Every cluster
    #[arg(short = 'L', long)]
    allclusters: bool,
    /// Only these clusters
    #[arg(short = 'M', long, allow_hyphen_values = true)]
    clusters: Vec<String>,
    /// Only jobs with all these constraints
    #[arg(short = 'C', long)]
    constraints: Vec<String>,
    /// Only jobs with any of these flags
    #[arg(short = 'F', long)]
    flags: Option<String>,
    /// Only these groups, by name or id
    #[arg(short = 'g', long, visible_alias = "gid")]
    group: Vec<String>,
    /// Only these jobs or steps
    #[arg(short = 'j', long, value_name = "JOB[.STEP]")]
    jobs: Vec<String>,
    /// Only these job names
    #[arg(long)]
    name: Vec<String>,
    /// Only jobs with this many CPUs
    #[arg(short = 'I', long, value_name = "MIN[-MAX]", value_parser = count_range)]
    ncpus: Option<RangeInclusive<u32>>,
    /// Only jobs with this many nodes
    #[arg(short = 'i', long, value_name = "MIN[-MAX]", value_parser = count_range)]
    nnodes: Option<RangeInclusive<u32>>,
    /// Only jobs that ran on any of these nodes
    #[arg(short = 'N', long)]
    nodelist: Vec<String>,
    /// Only these partitions
    #[arg(short = 'r', long)]
    partition: Vec<String>,
    /// Only these QOS
    #[arg(short = 'q', long)]
    qos: Option<String>,
    /// Only jobs that last waited for one of these reasons
    #[arg(short = 'R', long)]
    reason: Vec<String>,
    /// Only jobs that were in one of these states during the window
    #[arg(short = 's', long)]
    state: Vec<String>,
    /// Only jobs with this time limit or, with -K, at least this
    #[arg(short = 'k', long, value_name = "TIME", value_parser = limit_minutes)]
    timelimit_min: Option<u32>,
    /// With -k, only jobs with at most this time limit
    #[arg(short = 'K', long, value_name = "TIME", value_parser = limit_minutes)]
    timelimit_max: Option<u32>,
    /// Only these users, by name or id; -1 for all
    #[arg(short = 'u', long, visible_alias = "uid", allow_hyphen_values = true)]
    user: Vec<String>,
    /// Only these wckeys
    #[arg(short = 'W', long)]
    wckeys: Vec<String>,
    /// Whether any component's id means the whole heterogeneous job (yes), or none does (no)
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "yes", value_name = "yes|no", hide_possible_values = true, value_parser = clap::builder::BoolishValueParser::new())]
    whole_hetjob: Option<bool>,
}

/// Of `-a` and `-u`, and of `-L` and `-M`, the last that is given counts.
struct All {
    users: bool,
    clusters: bool,
}

impl clap::FromArgMatches for All {
    fn from_arg_matches(given: &ArgMatches) -> Result<Self, clap::Error> {
        let is_all = |flag, list, words: &[&str]| {
            let last_at = given.indices_of(list).and_then(Iterator::last);
            let last = given.get_many::<String>(list).and_then(Iterator::last);
            given.get_flag(flag) && given.index_of(flag) > last_at
                || last.is_some_and(|last| words.contains(&last.to_lowercase().as_str()))
        };
        Ok(Self {
            users: is_all("allusers", "user", &ALL_USERS),
            clusters: is_all("allclusters", "clusters", &ALL_CLUSTERS),
        })
    }

    fn update_from_arg_matches(&mut self, given: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(given).map(|all| *self = all)
    }
}

impl clap::Args for All {
    fn augment_args(command: clap::Command) -> clap::Command {
        command
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        command
    }
}

const ALL_USERS: [&str; 1] = ["-1"];
const ALL_CLUSTERS: [&str; 2] = ["-1", "all"];

fn count_range(text: &str) -> Result<RangeInclusive<u32>, &'static str> {
    let count = |text| {
        units::parse(text, Unit::One)
            .and_then(|count| count.try_into().ok())
            .ok_or("expected a count, or MIN-MAX")
    };
    let (least, most) = text.split_once('-').unwrap_or((text, text));
    Ok(count(least)?..=count(most)?)
}

fn limit_minutes(text: &str) -> Result<u32> {
    let minutes = duration::parse_limit_minutes(text)?;
    anyhow::ensure!(minutes > 0, "no job has a limit of 0");
    Ok(minutes)
}

fn state(text: String) -> Result<&'static str> {
    let (state, _) = State::parse(&text).map_err(usage)?;
    match state.has_ended() || [PENDING, RUNNING, SUSPENDED].contains(&state.name) {
        true => Ok(state.name),
        false => Err(usage(format!("accounting does not record the state {}", state.name))),
    }
}

fn items_but(words_for_all: &[&str], lists: &[String]) -> Vec<String> {
    items(lists.iter().filter(|list| !words_for_all.contains(&list.to_lowercase().as_str())))
}

impl Filters {
    /// The clusters that are named, and whether all are meant.
    pub fn clusters(&self) -> (Vec<String>, bool) {
        (items_but(&ALL_CLUSTERS, &self.clusters), self.all.clusters)
    }

    pub fn selection(&self, query: Query<'_>, context: &Context<'_>) -> Result<Selection> {
        self.refuse_empty_lists()?;
        let (named, all) = self.clusters();
        let mut clusters = options::clusters(query, &named, all, context)?;
        if !all {
            // Jobs that sacct's order cannot tell apart come in the order of -M.
            clusters
                .sort_by_key(|it| named.iter().position(|name| name.to_lowercase() == *it.name));
        }
        let jobs = self.jobs.iter().map(|list| job_selectors(list.trim_matches(['\'', '"'])));
        let nodes = self.nodelist.first().map(|list| hostlist::expand(&list.replace(' ', ",")));
        if self.nodelist.len() > 1 {
            context.warn("only the first -N counts, as in Slurm");
        }
        if self.timelimit_min.is_none() && self.timelimit_max.is_some() {
            context.warn("-K counts only together with -k, as in Slurm");
        }
        Ok(Selection {
            clusters,
            jobs: jobs.flatten_ok().try_collect()?,
            whole_hetjob: self.whole_hetjob,
            states: items(&self.state).into_iter().map(state).try_collect()?,
            users: self.users(context.login()),
            groups: items(&self.group),
            accounts: items(&self.accounts),
            partitions: items(&self.partition),
            qos: items(&self.qos),
            names: items(&self.name),
            associations: items(&self.associations),
            wckeys: items(&self.wckeys),
            reasons: items(&self.reason),
            flags: items(&self.flags),
            constraints: items(&self.constraints),
            nodes: nodes.transpose().map_err(usage)?.map(FromIterator::from_iter),
            cpu_count: self.ncpus.clone(),
            node_count: self.nnodes.clone(),
            time_limit_minutes: self
                .timelimit_min
                .map(|least| least..=self.timelimit_max.unwrap_or(least)),
            ..Selection::default()
        })
    }

    /// A script's variable is unset. Slurm would fail, or list nothing.
    fn refuse_empty_lists(&self) -> Result<()> {
        let options: [(_, &[String]); 9] = [
            ("-A", &self.accounts),
            ("-F", self.flags.as_slice()),
            ("-g", &self.group),
            ("-M", &self.clusters),
            ("--name", &self.name),
            ("-q", self.qos.as_slice()),
            ("-r", &self.partition),
            ("-u", &self.user),
            ("-x", &self.associations),
        ];
        match options.iter().find(|(_, lists)| !lists.is_empty() && items(*lists).is_empty()) {
            Some((option, _)) => {
                Err(usage(format!("{option} names nothing. Give it a value, or leave it out")))
            }
            None => Ok(()),
        }
    }

    fn users(&self, caller: String) -> Vec<String> {
        let is_widened = caller == "root" || !self.jobs.is_empty() || !self.nodelist.is_empty();
        match items_but(&ALL_USERS, &self.user) {
            _ if self.all.users => Vec::new(),
            named if named.is_empty() && !is_widened => vec![caller],
            named => named,
        }
    }

    /// Says why nothing was found, where that may not be for lack of jobs.
    pub fn explain_emptiness(
        &self,
        query: Query<'_>,
        selection: &Selection,
        context: &Context<'_>,
    ) -> Result<()> {
        let blind = query.blind_filters(selection)?;
        blind.iter().for_each(|what| context.warn(sledger_reports::lacking(what)));
        if !blind.is_empty() || context.call.scope().is_some() {
            return Ok(());
        }
        // Slurm refuses these if it does not know them. A ledger cannot tell a slip from a name with no jobs.
        let Selection { users, groups, qos, flags, .. } = selection.clone();
        let none = Selection::default;
        for (option, is_given, alone) in [
            ("-u", !self.user.is_empty() && !users.is_empty(), Selection { users, ..none() }),
            ("-g", !groups.is_empty(), Selection { groups, ..none() }),
            ("-q", !qos.is_empty(), Selection { qos, ..none() }),
            ("-F", !flags.is_empty(), Selection { flags, ..none() }),
        ] {
            if is_given && !query.has_any_run(&alone)? {
                context.warn(format!(
                    "no job in the ledger, at any time, matches {option}. Check its spelling"
                ));
            }
        }
        Ok(())
    }
}
