//! `sacct --json`, in the layouts of three releases. Like Slurm's, it has every field.

mod current;
mod legacy;
mod values;

use std::collections::HashMap;
use std::io::{self, Write};

use itertools::Itertools;
use rayon::prelude::*;
use serde_json::{Value, json};
use sledger_slurm::field::Field;
use sledger_slurm::release::Release;
use sledger_slurm::time::UnixSeconds;
use sledger_store::{Listing, Page};

use super::row::Jobs;
use super::{cell, usage};
use values::Job;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layout {
    V38,
    V42,
    V45,
}

impl Layout {
    pub const ALL: [Self; 3] = [Self::V38, Self::V42, Self::V45];

    pub fn name(self) -> &'static str {
        ["v0.0.38", "v0.0.42", "v0.0.45"][self as usize]
    }

    /// The release that prints it.
    pub fn release(self) -> Release {
        [Release(22, 5), Release(24, 11), Release(26, 5)][self as usize]
    }

    /// A release's own, or else the next after it.
    pub fn nearest(release: Release) -> Self {
        Self::ALL.into_iter().find(|layout| layout.release() >= release).unwrap_or(Self::V45)
    }
}

/// What the JSON says of a cluster beyond its jobs.
#[derive(Default)]
pub struct ClusterFacts {
    pub tres_ids: HashMap<String, u32>,
    /// The partition of each association that has one, by id.
    pub partitions: HashMap<u32, String>,
}

pub struct Json<'a> {
    pub layout: Layout,
    /// Such as 24.11.5.
    pub version: String,
    pub local_cluster: String,
    pub command: Vec<String>,
    /// The user and group who ask.
    pub caller: (String, String),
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

    /// The members that come before the jobs, and those after them.
    fn envelope(&self) -> [Value; 2] {
        let parts: Vec<&str> = self.version.split(['.', '-']).chain(["0"; 3]).collect();
        let (major, minor, micro) = (parts[0], parts[1], parts[2]);
        if self.layout == Layout::V38 {
            let [major, minor, micro] = [major, minor, micro].map(|part| part.parse::<u32>().ok());
            let meta = json!({
                "plugin": {"type": "openapi/dbv0.0.38", "name": "Slurm OpenAPI DB v0.0.38"},
                "Slurm": {"version": {"major": major, "micro": micro, "minor": minor}, "release": self.version},
            });
            return [json!({"meta": meta, "errors": []}), json!({})];
        }
        // Until 26.05 the last word is lost.
        let command = &self.command[..self.command.len() - usize::from(self.layout == Layout::V42)];
        let meta = json!({
            "plugin": {
                "type": "", "name": "", "data_parser": format!("data_parser/{}", self.layout.name()),
                "accounting_storage": "accounting_storage/slurmdbd",
            },
            "client": {"source": "", "user": self.caller.0, "group": self.caller.1},
            "command": command,
            "slurm": {
                "version": {"major": major, "micro": micro, "minor": minor},
                "release": self.version, "cluster": self.local_cluster,
            },
        });
        [json!({}), json!({"meta": meta, "errors": [], "warnings": []})]
    }

    /// As the library that Slurm uses prints it.
    fn print(&self, value: &Value, depth: usize, out: &mut String) {
        let (brackets, members): (_, Vec<(Option<&String>, &Value)>) = match value {
            Value::Array(items) => (['[', ']'], items.iter().map(|item| (None, item)).collect()),
            Value::Object(members) => {
                (['{', '}'], members.iter().map(|(key, value)| (Some(key), value)).collect())
            }
            _ => return out.push_str(&value.to_string().replace('/', "\\/")),
        };
        out.push(brackets[0]);
        for (at, (key, member)) in members.iter().enumerate() {
            self.begin_member(at == 0, key.map(String::as_str), depth + 1, out);
            self.print(member, depth + 1, out);
        }
        self.close(brackets[1], members.is_empty(), depth, out);
    }

    fn begin_member(&self, is_first: bool, key: Option<&str>, depth: usize, out: &mut String) {
        out.push_str(if is_first { "\n" } else { ",\n" });
        out.extend(std::iter::repeat_n("  ", depth));
        out.extend(key.into_iter().flat_map(|key| ["\"", key, "\": "]));
    }

    fn close(&self, bracket: char, is_empty: bool, depth: usize, out: &mut String) {
        if !is_empty || self.layout == Layout::V38 {
            self.begin_member(true, None, depth, out);
        }
        out.push(bracket);
    }

    fn print_members(&self, object: &Value, is_first: bool, out: &mut String) {
        for (at, (key, member)) in object.as_object().into_iter().flatten().enumerate() {
            self.begin_member(is_first && at == 0, Some(key), 1, out);
            self.print(member, 1, out);
        }
    }

    fn opening(&self) -> String {
        let (mut text, [before, _]) = (String::from("{"), self.envelope());
        self.print_members(&before, true, &mut text);
        self.begin_member(text.len() == 1, Some("jobs"), 1, &mut text);
        text + "["
    }

    fn print_job(&self, jobs: &Jobs<'_>, listing: &Listing) -> Option<String> {
        let job = Job { json: self, run: jobs.run(listing)?, steps: jobs.steps(listing).collect() };
        let value = if self.layout == Layout::V38 { legacy::job(&job) } else { current::job(&job) };
        let mut text = String::new();
        self.print(&value, 2, &mut text);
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
                json.begin_member(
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
        self.json.close(']', !self.has_jobs, 1, &mut text);
        self.json.print_members(&self.json.envelope()[1], false, &mut text);
        writeln!(out, "{text}\n}}")
    }
}
