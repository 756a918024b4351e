//! Asking sacct for all that it has of a period, or of some runs.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use itertools::Itertools;
use jiff::tz::TimeZone;
use sledger_events::{Body, Event, JobEvent};
use sledger_slurm::field::{Field, Shape};
use sledger_slurm::time::{self, UnixSeconds};
use sledger_sources::Batch;

use crate::slurm::{Slurm, Unfit};

const IDS_PER_CALL: usize = 2000;

/// A raw id and a submit time, which is how slurmdbd tells runs apart.
pub type RunId = (u32, UnixSeconds);

pub fn job_of(event: &Event) -> Option<&JobEvent> {
    match &event.body {
        Body::Job(job) => Some(job),
        _ => None,
    }
}

pub fn id_of(event: &Event) -> Option<u32> {
    event.job()?.raw_id()
}

pub fn run_of(job: &JobEvent) -> Option<RunId> {
    job.job.raw_id().zip(job.job.submitted_at)
}

pub fn stamp(at: UnixSeconds) -> String {
    time::format(at, &TimeZone::UTC)
}

/// The options that leave nothing in doubt. No name or comment holds this delimiter.
pub fn options(fields: &str) -> [&str; 8] {
    ["--allusers", "--duplicates", "--local", "--noconvert", "-P", "--delimiter=\x1f", "-o", fields]
}

/// Every job of a period, from whatever answers sacct's options.
pub fn period(
    ask: &mut dyn FnMut(&[&str]) -> Result<Batch>,
    from: UnixSeconds,
    to: UnixSeconds,
) -> Result<Batch> {
    let (from, to) = (stamp(from), stamp(to));
    let mut batch = ask(&["-S", &from, "-E", &to])?;
    // A job that was never eligible is found only by its state.
    add_unlisted(&mut batch, ask(&["-S", &from, "-E", &to, "-X", "-s", "CA,DL,F,RV"])?);
    Ok(batch)
}

fn add_unlisted(batch: &mut Batch, mut more: Batch) {
    let listed: HashSet<_> = batch.events.iter().filter_map(job_of).map(|job| &job.job).collect();
    more.events.retain(|event| job_of(event).is_some_and(|job| !listed.contains(&job.job)));
    batch.absorb(more);
}

pub struct Sacct<'a> {
    pub slurm: &'a Slurm,
    fields: String,
}

/// Reads `collect.drop_fields`.
pub fn dropped_fields(names: &[String]) -> Result<Vec<Field>, Unfit> {
    let read = |name: &String| {
        Field::find(name).filter(|field| field.shape() == Shape::Text).ok_or_else(|| {
            Unfit(format!("collect.drop_fields: {name} is not one of sacct's fields of free text"))
        })
    };
    names.iter().map(read).collect()
}

impl<'a> Sacct<'a> {
    /// Finds out which fields this release has.
    pub fn learn(slurm: &'a Slurm, dropped: &[String]) -> Result<Self> {
        slurm.ensure_is_slurms("sacct")?;
        // These follow from others, and would change at every poll.
        use Field::{CpuTime, CpuTimeRaw, Planned, PlannedCpu, PlannedCpuRaw};
        let mut unwanted = vec![CpuTime, CpuTimeRaw, Planned, PlannedCpu, PlannedCpuRaw];
        unwanted.extend(dropped_fields(dropped)?);
        let listed = slurm.text("sacct", &["--helpformat"])?;
        let is_wanted =
            |name: &&str| Field::find(name).is_none_or(|field| !unwanted.contains(&field));
        Ok(Self { slurm, fields: listed.split_whitespace().filter(is_wanted).join(",") })
    }

    pub fn with_fields(slurm: &'a Slurm, fields: &str) -> Self {
        Self { slurm, fields: fields.to_owned() }
    }

    pub fn ask(&self, selection: &[&str]) -> Result<Batch> {
        self.slurm.read("sacct", &[&options(&self.fields)[..], selection].concat(), crate::now())
    }

    fn by_id(&self, ids: &BTreeSet<u32>, from: UnixSeconds, more: &[&str]) -> Result<Batch> {
        let (mut batch, from) = (Batch::default(), stamp(from));
        for chunk in &ids.iter().chunks(IDS_PER_CALL) {
            let chunk: BTreeSet<u32> = chunk.copied().collect();
            let list = chunk.iter().join(",");
            let mut found = self.ask(&[&["-S", &from, "-E", "now", "-j", &list], more].concat())?;
            // An id also selects its array's tasks and its other components.
            found.events.retain(|event| id_of(event).is_some_and(|id| chunk.contains(&id)));
            batch.absorb(found);
        }
        Ok(batch)
    }

    /// Some runs, with all the steps of their ids since the first was submitted.
    pub fn runs(&self, runs: &BTreeSet<RunId>) -> Result<Batch> {
        let from = runs.iter().map(|&(_, submitted_at)| submitted_at).min().unwrap_or(0);
        let mut batch = self.by_id(&runs.iter().map(|&(id, _)| id).collect(), from, &[])?;
        batch
            .events
            .retain(|event| job_of(event).and_then(run_of).is_none_or(|run| runs.contains(&run)));
        Ok(batch)
    }

    /// Adds the jobs that are held or deferred, which no period has.
    pub fn add_ineligible(&self, batch: &mut Batch, from: UnixSeconds) -> Result<()> {
        // Without the controller there are no new ones, and the known ones are asked for by id.
        let pending =
            self.slurm.text("squeue", &["--noheader", "--all", "--local", "-t", "PD", "-o", "%A"]);
        let mut ids: BTreeSet<u32> =
            pending.unwrap_or_default().lines().filter_map(|id| id.trim().parse().ok()).collect();
        for job in
            batch.events.iter().filter_map(job_of).filter(|job| job.execution.ended_at.is_none())
        {
            job.job.raw_id().inspect(|id| _ = ids.remove(id));
        }
        add_unlisted(batch, self.by_id(&ids, from, &["-X"])?);
        Ok(())
    }
}
