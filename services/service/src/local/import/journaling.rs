//! Journaling one source after another.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;

use anyhow::{Context as _, Result};
use sledger_api::intake::Intake;
use sledger_api::{Error, Warning};
use sledger_events::{Body, Event, ImportFinished, ImportStarted, Subject, setting};
use sledger_fairshare::Settings;
use sledger_sources::{Batch, DroppedFields, Input, Requeues, lacks_cluster};

use super::observations::Observations;
use crate::call::Call;
use crate::intake::additions_of;

pub struct Journaling<'a> {
    pub call: &'a Call<'a>,
    /// The cluster of records that name none, or why there can be none.
    pub default_cluster: Result<String, String>,
    pub dropped: DroppedFields,
    pub bytes_read: Arc<AtomicU64>,
    /// 0 if unknown.
    pub total_bytes: u64,
    pub observations: Observations,
}

impl Journaling<'_> {
    pub fn import(
        &mut self,
        started: ImportStarted,
        input: Input,
        stated: Vec<Event>,
        intake: &mut Intake<'_>,
    ) -> Result<(u32, ImportFinished)> {
        const REJECTIONS_SHOWN: usize = 5;
        if input.needs_cluster() || stated.iter().any(lacks_cluster) {
            self.default_cluster.as_ref().map_err(Error::wrong_usage)?;
        }
        let (file, is_a_dump) = (started.file.clone(), matches!(input.kind(), "sacct" | "JSON"));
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
            intake.erase(batch.events.extract_if(.., |it| it.erasure().is_some()).collect())?;
            self.prepare(&mut batch)?;
            batch.events.iter().filter(|_| is_a_dump).for_each(|event| requeues.note(event));
            for row in batch.rejected.iter().take(REJECTIONS_SHOWN - shown) {
                self.call.warn(Warning::RowRejected {
                    file: file.clone(),
                    line: row.line,
                    reason: row.reason.to_string(),
                });
                shown += 1;
            }
            if batch.may_be_cut_short {
                self.call.warn(Warning::EndsInMidLine { file: file.clone() });
            }
            if makes_short_jobs_free(&batch) {
                self.call.warn(Warning::ShortJobsAreFree { file: file.clone() });
            }
            counts += intake.add(number, additions_of(batch))?;
            self.call.progress().report(
                "Importing",
                self.bytes_read.load(Ordering::Relaxed),
                self.total_bytes,
            );
        }
        anyhow::ensure!(parser.join().is_ok(), "reading stopped before the end");
        intake.finish_import(number, counts)?;
        if let ids @ &[example, ..] = &requeues.left_out()[..] {
            self.call.warn(Warning::RequeuesMissing { file, jobs: ids.len() as u64, example });
        }
        if counts.rejected > 0 {
            self.call.warn(Warning::RejectedRowsKept { import: number });
        }
        Ok((number, counts))
    }

    /// Gives each event a cluster, and notes what the user should hear of.
    fn prepare(&mut self, batch: &mut Batch) -> Result<()> {
        self.dropped.apply(batch);
        for event in &mut batch.events {
            if lacks_cluster(event) {
                event.cluster = self.default_cluster.as_ref().map_err(Error::wrong_usage)?.into();
            }
            self.observations.note(event);
        }
        Ok(())
    }
}

/// Whether it has a slurm.conf under which the controller's fair-share misses short jobs.
fn makes_short_jobs_free(batch: &Batch) -> bool {
    let settings = batch.events.iter().filter_map(|event| {
        let Body::Fact(fact) = &event.body else { return None };
        let Subject::Setting(setting) = &fact.subject else { return None };
        Some((&*setting.key, &*setting.value))
    });
    let settings: BTreeMap<&str, &str> = settings.collect();
    settings.contains_key(setting::ENFORCE)
        && Settings::read(|key| settings.get(key).unwrap_or(&"")).loses_short_jobs()
}
