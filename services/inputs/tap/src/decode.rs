//! Turning accepted messages, and batches of them, into events.

use std::collections::HashMap;

use sledger_events::{Body, Event, Source, Text};
use sledger_slurm::time::UnixSeconds;

use crate::layouts::{self, kind};
use crate::wire::{Message, Part, Reader, Result};
use crate::{Accepted, Miss, facts, job, step};

type Convert = fn(&Message<'_>, UnixSeconds) -> Result<Vec<Event>>;

fn layout_and_converter(kind: u16) -> Option<(&'static [Part], Convert)> {
    Some(match kind {
        kind::JOB_START => (layouts::JOB_START, |it, _| Ok(vec![job::start(it)?])),
        kind::JOB_COMPLETE => (layouts::JOB_COMPLETE, |it, _| Ok(vec![job::end(it)?])),
        kind::JOB_SUSPEND => (layouts::JOB_SUSPEND, |it, _| Ok(vec![job::suspension(it)?])),
        kind::STEP_START => (layouts::STEP_START, |it, _| Ok(vec![step::start(it)?])),
        kind::STEP_COMPLETE => (layouts::STEP_COMPLETE, |it, _| {
            Ok([step::end(it)?].into_iter().chain(job::totals(it)?).collect())
        }),
        kind::NODE_STATE => (layouts::NODE_STATE, |it, _| facts::node(it)),
        kind::CLUSTER_TRES => (layouts::CLUSTER_TRES, |it, _| facts::capacity(it)),
        kind::ADD_RESERVATION | kind::MODIFY_RESERVATION => {
            (layouts::RESERVATION, facts::reservation)
        }
        kind::REMOVE_RESERVATION => (layouts::RESERVATION, facts::removal),
        _ => return None,
    })
}

pub fn is_recorded(kind: u16) -> bool {
    matches!(kind, kind::BATCH | kind::JOB_STARTS) || layout_and_converter(kind).is_some()
}

#[derive(Default)]
pub struct Decoder {
    /// A timestamp that rises with each message, so that the later of two messages wins. It follows
    /// the clock, so the order also survives a restart.
    stamp_us: i64,
    now: UnixSeconds,
    /// By cluster, the TRES that it last had. A controller repeats them every few minutes.
    capacities: HashMap<Text, Option<Text>>,
}

impl Decoder {
    /// One message that cannot be decoded does not spoil the others of its batch.
    pub fn decode(
        &mut self,
        accepted: &Accepted,
        now_us: i64,
        sink: &mut dyn FnMut(std::result::Result<Event, Miss>),
    ) {
        (self.now, self.stamp_us) = (now_us / 1_000_000, self.stamp_us.max(now_us));
        let Accepted { cluster, release, .. } = accepted;
        let mut emit = |kind, events: Result<Vec<Event>>| match events {
            Ok(events) => events.into_iter().for_each(|event| sink(Ok(event))),
            Err(reason) => sink(Err(Miss::Undecodable { kind, reason })),
        };
        let mut one = |kind, body: &mut Reader<'_>, is_last: bool| {
            let Some((layout, convert)) = layout_and_converter(kind) else {
                return Ok(Ok(Vec::new()));
            };
            let message = match is_last {
                true => Reader(body.0).only_message(layout, *release)?,
                false => body.message(layout, *release)?,
            };
            Result::Ok(self.convert(kind, convert, &message, cluster))
        };
        let mut body = Reader(&accepted.body.bytes);
        let whole = match accepted.kind {
            kind::BATCH => body.count().and_then(|count| {
                (0..count.min(accepted.accepted_count)).try_for_each(|_| {
                    let mut item = Reader(body.counted(1)?);
                    item.u16().map(|kind| emit(kind, one(kind, &mut item, true).flatten()))
                })
            }),
            kind::JOB_STARTS => body.count().and_then(|count| {
                (0..count).try_for_each(|_| {
                    one(kind::JOB_START, &mut body, false).map(|it| emit(kind::JOB_START, it))
                })
            }),
            kind => one(kind, &mut body, true).map(|events| emit(kind, events)),
        };
        emit(accepted.kind, whole.map(|()| Vec::new()));
    }

    fn convert(
        &mut self,
        kind: u16,
        convert: Convert,
        message: &Message<'_>,
        cluster: &Text,
    ) -> Result<Vec<Event>> {
        if kind == kind::CLUSTER_TRES {
            let tres = message.text(layouts::Name::AllocTres);
            if self.capacities.insert(cluster.clone(), tres.clone()) == Some(tres) {
                return Ok(Vec::new());
            }
        }
        let mut events = convert(message, self.now)?;
        self.stamp_us += 1;
        let stamp_us = Some(self.stamp_us);
        for event in &mut events {
            (event.cluster, event.source) = (cluster.clone(), Source::Controller);
            match &mut event.body {
                Body::Job(job) if job.execution.state.is_some() => job.modified_at_us = stamp_us,
                Body::Step(step) if kind == kind::STEP_START => step.modified_at_us = stamp_us,
                _ => {}
            }
            sledger_sources::check_foreign(event)?;
            sledger_events::gate::check_times(event, self.now)?;
        }
        Ok(events)
    }
}
