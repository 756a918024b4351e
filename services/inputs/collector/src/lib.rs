//! Following a cluster through Slurm's commands, and opening what was saved of one.
//!
//! A poll gives only what has changed since the last. The state that says so may be lost or old at
//! any time: events are then sent again, and none is ever left out.

mod controller;
mod cursor;
mod job_ids;
mod jobs;
mod node_gres;
pub mod proof;
mod proving;
mod sacct;
pub mod saved;
pub mod set_aside;
mod site;
mod slurm;

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, io};

use anyhow::{Context as _, Result};
use itertools::Itertools;
use jiff::Timestamp;
use jiff::tz::TimeZone;
pub use sacct::RunId;
use sacct::Sacct;
use serde::{Deserialize, Serialize};
pub use sledger_backfill::Host;
use sledger_daemon::{Outage, Stop, config};
use sledger_events::{Event, Proof};
use sledger_rollup::Calendar;
use sledger_slurm::time::{self, UnixSeconds};
use sledger_sources::{Batch, sshare};
pub use slurm::{Slurm, Unfit};

const DAY_S: i64 = 86_400;

/// What a collector remembers between polls.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    jobs: jobs::State,
    site: site::State,
    proofs: proof::Schedule,
}

impl State {
    /// Knows only up to when the jobs are complete.
    pub fn from_cursor(cursor: UnixSeconds) -> Self {
        Self { jobs: jobs::State::from_cursor(cursor), ..Self::default() }
    }

    pub fn cursor(&self) -> Option<UnixSeconds> {
        self.jobs.position.cursor
    }

    /// Those that it has, to know when an association has gone.
    pub fn logins(&self) -> Vec<String> {
        self.site.associations.iter().filter_map(|it| it.1.clone()).unique().collect()
    }

    pub fn without_logins(&self, logins: &[String]) -> Self {
        let mut state = self.clone();
        state
            .site
            .associations
            .retain(|it| it.1.as_ref().is_none_or(|login| !logins.contains(login)));
        state
    }

    /// `None` if there is none, or it cannot be read.
    pub fn load(path: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }

    /// Call it only once the events that it covers are durable.
    pub fn save(&self, path: &Path) -> Result<()> {
        save_json(self, path)
    }
}

/// Replaces a file whole and durably, or not at all.
pub fn save_json(value: &impl Serialize, path: &Path) -> Result<()> {
    let draft = path.with_extension(format!("{}.draft", std::process::id()));
    let save = || -> io::Result<()> {
        fs::write(&draft, serde_json::to_vec(value)?)?;
        fs::File::open(&draft)?.sync_all()?;
        fs::rename(&draft, path)
    };
    save().with_context(|| path.display().to_string())
}

fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn now() -> UnixSeconds {
    Timestamp::now().as_second()
}

/// Where a collector's events go.
pub trait Destination {
    /// Where an earlier collector of this cluster left off.
    fn resume(&mut self, cluster: &str) -> Result<State>;

    /// Makes the batch durable, and then the state, if there is one.
    fn take(&mut self, cluster: &str, batch: Batch, state: Option<&State>) -> Result<()>;

    /// The runs in `proofs` that this destination lacks, or has with other values.
    fn lacking(&mut self, cluster: &str, proofs: &[Proof]) -> Result<BTreeSet<RunId>>;

    fn wait_for_room(&self) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    All,
    /// Only what does not pass through a tap: site facts, the controller's usage, and which jobs
    /// still run.
    AllButJobs,
}

pub struct Collector {
    slurm: Slurm,
    settings: config::Collect,
    cluster: String,
    /// This host's calendar, which defines the days that are proved each night.
    calendar: Calendar,
    state: Option<State>,
    since: Option<UnixSeconds>,
    windows: cursor::Windows,
    site_polled_at: Option<Instant>,
    shares_polled_at: Option<Instant>,
    scope: Scope,
}

impl Collector {
    /// Finds this host's cluster, and checks that all its jobs can be seen from here.
    pub fn connect(settings: &config::Collect, stop: &Stop) -> Result<Self> {
        let since = settings.since.as_deref().map(|text| {
            time::parse_argument(text, &jiff::ZonedDateTime::now())
                .map_err(|error| Unfit(format!("the time to collect from: {error}")))
        });
        let since = since.transpose()?;
        let windows = cursor::Windows::new(since, settings.overlap_s.into());
        let slurm = Slurm::new(settings, stop);
        Sacct::with_all_fields(&slurm, &settings.drop_fields)?;
        slurm.ensure_all_jobs_are_visible()?;
        let cluster = slurm.cluster_name()?;
        Ok(Self {
            slurm,
            settings: settings.clone(),
            cluster,
            calendar: Calendar(TimeZone::system()),
            state: None,
            since,
            windows,
            site_polled_at: None,
            shares_polled_at: None,
            scope: Scope::All,
        })
    }

    pub fn cluster(&self) -> &str {
        &self.cluster
    }

    /// Polls until the present is reached. The first time, that is all of slurmdbd's history.
    fn catch_up(&mut self, destination: &mut dyn Destination) -> Result<()> {
        let mut state = match &self.state {
            Some(state) => state.clone(),
            None => destination.resume(&self.cluster)?,
        };
        destination.wait_for_room()?;
        let mut batch = Batch { events: self.poll_shares(), ..Batch::default() };
        // An upgrade may have changed the fields.
        let learn = || Sacct::with_all_fields(&self.slurm, &self.settings.drop_fields);
        let sacct = (self.scope == Scope::All).then(learn).transpose()?;
        let mut site_failure = None;
        let interval = Duration::from_secs(self.settings.site_interval_s.into());
        let is_site_due = self.site_polled_at.is_none_or(|at| at.elapsed() >= interval);
        if is_site_due {
            let mut facts;
            (facts, site_failure) = site::poll(&self.slurm, &self.cluster, &mut state.site, now());
            set_aside::report_rejected(&mut facts, None);
            batch.absorb(facts);
        }
        loop {
            let is_current = match &sacct {
                Some(sacct) => jobs::poll(sacct, &mut self.windows, &mut state.jobs, &mut batch)?,
                None => {
                    batch.events.extend(controller::Queue::list(&self.slurm)?.heartbeats());
                    true
                }
            };
            // There is nothing to prove until slurmdbd has a job.
            if state.cursor().is_some() || self.scope == Scope::AllButJobs {
                let first_month = state.jobs.first_job_at.map(|at| self.calendar.month(at).start);
                state.proofs.begin(self.since.max(first_month), &self.calendar, now());
            }
            self.deliver(std::mem::take(&mut batch), Some(&state), destination)?;
            self.state = Some(state.clone());
            if is_current {
                break;
            }
            destination.wait_for_room()?;
        }
        if is_site_due && site_failure.is_none() {
            self.site_polled_at = Some(Instant::now());
        }
        site_failure.map_or(Ok(()), Err)
    }

    fn deliver(
        &self,
        mut batch: Batch,
        state: Option<&State>,
        to: &mut dyn Destination,
    ) -> Result<()> {
        batch.events.iter_mut().for_each(|event| event.cluster = self.cluster.as_str().into());
        to.take(&self.cluster, batch, state)
    }

    /// Catches up, and proves all that is due.
    pub fn collect_once(&mut self, destination: &mut dyn Destination) -> Result<()> {
        self.catch_up(destination)?;
        while self.prove_next_due(destination)? {}
        Ok(())
    }

    /// Polls, and then proves at most one stretch of days, so that proving neither delays polling
    /// nor overloads slurmdbd.
    fn poll_and_prove(&mut self, destination: &mut dyn Destination) -> Result<()> {
        self.catch_up(destination)?;
        self.prove_next_due(destination).map(drop)
    }

    /// The ledger does not depend on sshare's usage, so a failure is only logged, and tried again
    /// at the next interval.
    fn poll_shares(&mut self) -> Vec<Event> {
        let interval = Duration::from_secs(self.settings.sshare_interval_s.into());
        if interval.is_zero() || self.shares_polled_at.is_some_and(|at| at.elapsed() < interval) {
            return Vec::new();
        }
        self.shares_polled_at = Some(Instant::now());
        let at = now();
        let rows = self.slurm.shares().inspect_err(|error| {
            tracing::warn!("sshare's fair-share usage was not recorded this time: {error:#}")
        });
        sshare::events(&rows.unwrap_or_default(), &self.cluster, at)
    }
}

/// Collects until asked to stop. A failure is tried again, unless it is a fault in the setup.
pub fn follow(
    settings: &config::Collect,
    scope: Scope,
    destination: &mut dyn Destination,
    outage: &Outage,
    stop: &Stop,
) -> Result<()> {
    let (interval, mut collector) = (Duration::from_secs(settings.interval_s.get().into()), None);
    while !stop.is_asked() {
        let began = Instant::now();
        let outcome = match &mut collector {
            Some(collector) => Collector::poll_and_prove(collector, destination),
            None => match Collector::connect(settings, stop) {
                Ok(new) => {
                    tracing::info!("collecting from the cluster {}", new.cluster);
                    collector.insert(Collector { scope, ..new }).poll_and_prove(destination)
                }
                Err(error) if error.is::<Unfit>() => return Err(error),
                Err(error) => Err(error),
            },
        };
        match outcome {
            Ok(()) => outage.clear(),
            Err(_) if stop.is_asked() => {}
            Err(error) => outage.raise(format!("{error:#}")),
        }
        // A poll that takes long still leaves slurmdbd some rest.
        stop.sleep(interval.saturating_sub(began.elapsed()).max(interval / 2));
    }
    Ok(())
}
