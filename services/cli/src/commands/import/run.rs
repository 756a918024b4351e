//! Journaling one source after another.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;

use anyhow::{Context as _, Result};
use sledger_collector::saved::warn_if_cut_short;
use sledger_events::{Body, Event, ImportFinished, ImportStarted, JobPhase, Subject, setting};
use sledger_fairshare::Settings;
use sledger_fairshare::drift::Cause;
use sledger_reports::counted;
use sledger_server::Intake;
use sledger_slurm::field::Field;
use sledger_sources::{Batch, DroppedFields, Input, Requeues, lacks_cluster};

use crate::context::usage;
use crate::terminal;

pub struct Run {
    /// The cluster of records that name none, or why there can be none.
    pub cluster: Result<String, String>,
    pub dropped: DroppedFields,
    pub bytes_read: Arc<AtomicU64>,
    /// 0 if unknown.
    pub total_bytes: u64,
    pub clusters_seen: BTreeSet<String>,
    pub runs_without_times: u64,
    pub records_in_doubt: u64,
    pub cut_columns: BTreeSet<String>,
    pub facts: u64,
}

impl Run {
    pub fn new(
        cluster: Result<String, String>,
        dropped: DroppedFields,
        bytes_read: Arc<AtomicU64>,
        total_bytes: u64,
    ) -> Self {
        let (clusters_seen, runs_without_times, records_in_doubt, cut_columns, facts) =
            Default::default();
        Self {
            cluster,
            dropped,
            bytes_read,
            total_bytes,
            clusters_seen,
            runs_without_times,
            records_in_doubt,
            cut_columns,
            facts,
        }
    }

    pub fn import(
        &mut self,
        started: ImportStarted,
        input: Input,
        stated: Vec<Event>,
        intake: &mut Intake,
    ) -> Result<(u32, ImportFinished)> {
        const REJECTIONS_SHOWN: usize = 5;
        if input.needs_cluster() || stated.iter().any(lacks_cluster) {
            self.cluster.as_ref().map_err(usage)?;
        }
        let (name, is_a_dump) = (started.file.clone(), matches!(input.kind(), "sacct" | "JSON"));
        let (number, mut counts) = (intake.start_import(started)?, ImportFinished::default());
        let stated = (!stated.is_empty()).then(|| Ok(Batch { events: stated, ..Batch::default() }));
        // The next batch is parsed while this one is journaled. The thread is left behind on an
        // error, since it may be waiting on a pipe.
        let (sender, batches) = mpsc::sync_channel(1);
        let parser = thread::spawn(move || {
            stated.into_iter().chain(input).try_for_each(|batch| sender.send(batch).map_err(drop))
        });
        let (mut shown, mut requeues) = (0, Requeues::default());
        for batch in batches {
            let mut batch = batch
                .with_context(|| format!("import {number} stopped, and keeps what came before"))?;
            self.look_over(&mut batch)?;
            batch.events.iter().filter(|_| is_a_dump).for_each(|event| requeues.note(event));
            for row in batch.rejected.iter().take(REJECTIONS_SHOWN - shown) {
                let place =
                    if row.line > 0 { format!(", line {}", row.line) } else { String::new() };
                tracing::warn!("{name}{place}: {}", row.reason);
                shown += 1;
            }
            warn_if_cut_short(&name, &batch);
            warn_if_short_jobs_are_free(&name, &batch);
            counts += intake.add(Some(number), batch)?;
            terminal::show_progress(
                "Importing",
                self.bytes_read.load(Ordering::Relaxed),
                self.total_bytes,
            );
        }
        anyhow::ensure!(parser.join().is_ok(), "reading stopped before the end");
        intake.finish_import(number, counts)?;
        if let ids @ [first, ..] = &requeues.left_out()[..] {
            tracing::warn!(
                "{name} seems to have been made without `sacct -D`: it has only the last run of {}, such as {first}. Dump it again with -D, or their earlier runs are not charged",
                counted(ids.len() as u64, "requeued job")
            );
        }
        if counts.rejected > 0 {
            tracing::warn!(
                "rejected rows are kept: sledger sql 'FROM rejected_rows WHERE import_number = {number}'"
            );
        }
        Ok((number, counts))
    }

    /// Gives each event a cluster, and notes what the user should hear of.
    fn look_over(&mut self, batch: &mut Batch) -> Result<()> {
        self.dropped.apply(batch);
        for event in &mut batch.events {
            if lacks_cluster(event) {
                event.cluster = self.cluster.as_ref().map_err(usage)?.into();
            }
            if !event.cluster.is_empty() && !self.clusters_seen.contains(event.cluster.as_str()) {
                self.clusters_seen.insert(event.cluster.to_string());
            }
            match &event.body {
                Body::Job(job) => {
                    let is_pending = job.phase == JobPhase::Submitted && !job.lacks(Field::Start);
                    let is_dated = job.execution.started_at.or(job.execution.ended_at).is_some();
                    self.runs_without_times += u64::from(!is_dated && !is_pending);
                    self.records_in_doubt += u64::from(!job.execution.doubts.is_empty());
                    let cut =
                        job.execution.other_fields.keys().filter_map(|name| name.strip_suffix('+'));
                    self.cut_columns.extend(cut.map(str::to_owned));
                }
                Body::Step(step) => {
                    self.records_in_doubt += u64::from(!step.execution.doubts.is_empty())
                }
                Body::Fact(_) | Body::Correction(_) => self.facts += 1,
                _ => {}
            }
        }
        Ok(())
    }
}

fn warn_if_short_jobs_are_free(file: &str, batch: &Batch) {
    let settings = batch.events.iter().filter_map(|event| {
        let Body::Fact(fact) = &event.body else { return None };
        let Subject::Setting(setting) = &fact.subject else { return None };
        Some((&*setting.key, &*setting.value))
    });
    let settings: BTreeMap<&str, &str> = settings.collect();
    if settings.contains_key(setting::ENFORCE)
        && Settings::read(|key| settings.get(key).unwrap_or(&"")).loses_short_jobs()
    {
        tracing::warn!("{file}: {}. {}", Cause::NoLimits.summary(), Cause::NoLimits.remedy());
    }
}
