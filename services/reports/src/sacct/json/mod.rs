//! `sacct --json`, in the layout of each release from 22.05. Like Slurm's, it has every field.

mod current;
mod legacy;
mod values;

use std::collections::HashMap;
use std::io::{self, Write};

use itertools::Itertools;
use rayon::prelude::*;
use sledger_query::{Listing, Page};
use sledger_slurm::field::Field;
use sledger_slurm::time::UnixSeconds;

use super::row::Jobs;
use super::{cell, usage};
use crate::json::{Envelope, Layout};
use values::Job;

/// The facts about a cluster that the JSON needs besides its jobs.
#[derive(Default)]
pub struct ClusterFacts {
    pub tres_ids: HashMap<String, u32>,
    /// The partition of each association that has one, by id.
    pub partitions: HashMap<u32, String>,
}

pub struct Json<'a> {
    pub envelope: Envelope,
    pub clusters: HashMap<String, ClusterFacts>,
    pub login_of: &'a (dyn Fn(u32) -> String + Sync),
    pub now: UnixSeconds,
    pub truncate_to: Option<(UnixSeconds, UnixSeconds)>,
}

/// Writes one document, a page at a time.
pub struct Writer<'a> {
    json: &'a Json<'a>,
    has_jobs: bool,
}

impl<'a> Json<'a> {
    pub fn texts() -> Vec<Field> {
        let is_needed = |field: &Field| {
            !cell::is_computed(*field)
                && usage::source(*field).is_none_or(|source| source.2.is_none())
        };
        Field::ALL.iter().copied().filter(is_needed).collect()
    }

    pub fn numbers() -> Vec<&'static str> {
        let numbers = Field::ALL
            .iter()
            .flat_map(|&field| cell::numbers(field))
            .flat_map(|names| names.iter());
        numbers.chain(&["held_until", "suspensions"]).copied().unique().collect()
    }

    pub fn writer(&'a self) -> Writer<'a> {
        Writer { json: self, has_jobs: false }
    }

    fn opening(&self) -> String {
        let (mut text, [before, _]) = (String::from("{"), self.envelope.members());
        self.envelope.print_members(&before, true, &mut text);
        self.envelope.begin_member(text.len() == 1, Some("jobs"), 1, &mut text);
        text + "["
    }

    fn print_job(&self, jobs: &Jobs<'_>, listing: &Listing) -> Option<String> {
        let job = Job { json: self, run: jobs.run(listing)?, steps: jobs.steps(listing).collect() };
        let value = if self.envelope.layout == Layout::V38 {
            legacy::job(&job)
        } else {
            current::job(&job)
        };
        let mut text = String::new();
        self.envelope.print(&value, 2, &mut text);
        Some(text)
    }
}

impl Writer<'_> {
    pub fn write_page(&mut self, page: &Page, out: &mut dyn Write) -> io::Result<()> {
        const JOBS_AT_ONCE: usize = 256;
        let jobs = Jobs::new(page, self.json.now, self.json.truncate_to);
        for listings in page.jobs.chunks(JOBS_AT_ONCE) {
            let json = self.json;
            for job in listings
                .par_iter()
                .filter_map(|listing| json.print_job(&jobs, listing))
                .collect::<Vec<_>>()
            {
                let mut before = if self.has_jobs { String::new() } else { json.opening() };
                json.envelope.begin_member(
                    !std::mem::replace(&mut self.has_jobs, true),
                    None,
                    2,
                    &mut before,
                );
                write!(out, "{before}{job}")?;
            }
        }
        Ok(())
    }

    pub fn finish(self, out: &mut dyn Write) -> io::Result<()> {
        let mut text = if self.has_jobs { String::new() } else { self.json.opening() };
        self.json.envelope.close(']', !self.has_jobs, 1, &mut text);
        self.json.envelope.print_members(&self.json.envelope.members()[1], false, &mut text);
        let ending = if self.json.envelope.layout == Layout::V38 { "" } else { "\n" };
        write!(out, "{text}\n}}{ending}")
    }
}
