//! Avro container files of events, from any producer, or of another ledger's journal.

use std::io::Read;

use itertools::Itertools;
use jiff::civil::Date;
use sledger_billing::budget::check_terms;
use sledger_events::avro::Container;
use sledger_events::{
    Action, Adjust, Attribute, Body, Event, Execution, JobRef, Price, SetRate, gate,
};
use sledger_organisation::{Since, key};
use sledger_slurm::job_id::{self, PART_LIMIT};
use sledger_slurm::time::{LATEST, UnixSeconds};

use crate::{Batch, Result};

pub const MAGIC: &[u8] = b"Obj\x01";
const EVENTS_PER_BATCH: usize = 16_384;
/// With room for a change of the clocks.
const LONGEST_DAY_S: i64 = 27 * 3600;

pub fn batches(
    bytes: impl Read + 'static,
    now: UnixSeconds,
) -> Result<impl FnMut() -> Result<Option<Batch>>> {
    let mut events = (1..).zip(Container::open(bytes)?);
    Ok(move || {
        let mut batch = Batch::default();
        for (number, event) in events.by_ref().take(EVENTS_PER_BATCH) {
            let mut event = event?;
            match check_foreign(&mut event).and_then(|()| gate::check_times(&event, now)) {
                Ok(()) => batch.events.push(event),
                Err(reason) => batch.reject(number, &format!("event {}", event.short_id()), reason),
            }
        }
        Ok((batch.events.len() + batch.rejected.len() > 0).then_some(batch))
    })
}

/// Checks an event from another producer against the limits that our own readers enforce.
pub fn check_foreign(event: &mut Event) -> std::result::Result<(), String> {
    event.cluster = event.cluster.to_lowercase();
    let mut times = vec![event.as_of];
    let mut of_record = |job: &JobRef, execution: &Execution| {
        times.extend([
            job.submitted_at,
            execution.started_at,
            execution.ended_at,
            execution.elapsed_s,
            execution.suspended_s,
        ]);
        let has_id = job.keys().next().is_some()
            && ![job.job_id, job.array_job_id, job.het_job_id].contains(&Some(0));
        let fits = job.array_task_id.max(job.het_job_offset) < Some(PART_LIMIT);
        if has_id && fits { Ok(()) } else { Err("it has no job id that Slurm could give") }
    };
    match &event.body {
        Body::Job(job) => {
            of_record(&job.job, &job.execution)?;
            times.push(job.eligible_at);
        }
        Body::Step(step) if job_id::step_order(&step.step).is_none() => {
            return Err(format!("{:?} is not a step's id", step.step));
        }
        Body::Step(step) => of_record(&step.job, &step.execution)?,
        Body::Heartbeat(beat) if event.as_of.is_none() || beat.job_ids.contains(&0) => {
            return Err("a heartbeat needs as_of, and ids that Slurm could give".into());
        }
        Body::Usage(_) if event.as_of.is_none() => {
            return Err("a listing of usage needs as_of".into());
        }
        Body::Closing(closing) => {
            let months = closing.lines.iter().map(|line| line.usage_month.as_str());
            let is_month = |month| is_date(&format!("{month}-01"));
            if event.as_of.is_none() || !months.chain([&*closing.month]).dedup().all(is_month) {
                return Err("a closing needs as_of, and months such as 2025-03".into());
            }
            if closing.invoices.iter().any(|head| head.decimals > 6) {
                return Err("an invoice has at most six decimals".into());
            }
            times.extend(closing.lines.iter().map(|line| line.started_at));
        }
        Body::Proof(proof) => {
            let is_a_day_at_most =
                (1..=LONGEST_DAY_S).contains(&proof.period_end.saturating_sub(proof.period_start));
            if event.as_of < Some(proof.period_end) || !is_a_day_at_most {
                return Err("a proof needs a period of at most a day, which ends by as_of".into());
            }
            if proof.runs.iter().any(|run| run.job.job_id.is_none_or(|id| id == 0)) {
                return Err("each run of a proof needs its raw id".into());
            }
            times.push(Some(proof.period_start));
            for run in &proof.runs {
                times.extend([run.job.submitted_at, run.started_at, run.ended_at, run.suspended_s]);
            }
        }
        Body::Runaway(_)
        | Body::SetAside(_)
        | Body::Notice(_)
        | Body::Delivery(_)
        | Body::Limits(_)
        | Body::Erasure(_)
            if event.as_of.is_none() =>
        {
            return Err("it needs as_of".into());
        }
        Body::Runaway(runaway) => of_record(&runaway.job, &Execution::default())?,
        Body::SetAside(notice) => times.extend([notice.since, notice.until]),
        Body::Notice(notice) => times.push(Some(notice.ends_at)),
        Body::Erasure(erasure) => times.extend([erasure.text_before, Some(erasure.until)]),
        Body::Heartbeat(_) | Body::Usage(_) | Body::Delivery(_) | Body::Limits(_) => {}
        Body::Fact(fact) => times.extend(fact.subject.times()),
        Body::Correction(correction) => match &correction.action {
            Action::Retract(_) => {
                return Err("it retracts an import of another ledger, whose events may be in this file. Retract this import, and import that ledger's folder".into());
            }
            Action::SetRate(rate) if !is_valid_rate(rate) => {
                return Err(
                    "a rate needs dates such as 2025-03-01, and prices from 0 to a billion".into(),
                );
            }
            Action::SetAttributes(set) => set.values.iter().try_for_each(check_attribute)?,
            Action::SetGrants(set) => {
                set.grants.iter().try_for_each(check_terms).map_err(|error| error.to_string())?
            }
            Action::Adjust(adjust) if !is_valid_adjustment(adjust) => {
                return Err(
                    "an adjustment needs a month such as 2025-03, and an amount under a billion"
                        .into(),
                );
            }
            action => times.extend(action.times()),
        },
    }
    match times.into_iter().flatten().find(|time| !(0..=LATEST).contains(time)) {
        Some(time) => {
            Err(format!("{time} is not a time or a length in seconds, up to the year 2105"))
        }
        None => Ok(()),
    }
}

fn is_date(text: &str) -> bool {
    text.parse::<Date>()
        .is_ok_and(|date| (1970..2106).contains(&date.year()) && date.to_string() == text)
}

fn is_valid_rate(rate: &SetRate) -> bool {
    rate.valid_until.iter().chain([&rate.valid_from]).all(|date| is_date(date))
        && rate.prices.iter().all(|price| (0..Price::LIMIT_BILLIONTHS).contains(&price.billionths))
}

fn is_valid_adjustment(adjust: &Adjust) -> bool {
    is_date(&format!("{}-01", adjust.month))
        && adjust.amount_millionths.unsigned_abs() < Price::LIMIT_BILLIONTHS.unsigned_abs() / 1000
}

fn check_attribute(attribute: &Attribute) -> std::result::Result<(), String> {
    attribute.valid_from.parse::<Since>().map_err(|error| error.to_string())?;
    key::check(&attribute.key).map_err(|error| error.to_string())
}
