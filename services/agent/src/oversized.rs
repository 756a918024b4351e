//! What is sent in place of an event that is too large for Kafka.

use sledger_events::{Body, Event, Execution, SetAside, set_aside};
use sledger_slurm::field::{Field, Shape};

/// The event without its free text or, if it has none, a notice that it was set aside. `None` for
/// a notice, since nothing is smaller.
pub fn smaller_replacement(event: &Event) -> Option<Event> {
    let mut smaller = event.clone();
    let execution = match &mut smaller.body {
        Body::Job(job) => Some(&mut job.execution),
        Body::Step(step) => Some(&mut step.execution),
        Body::SetAside(_) => return None,
        _ => None,
    };
    let mut times = (event.as_of, event.as_of);
    if let Some(execution) = execution {
        times.0 = execution.started_at.or(times.0);
        drop_free_text(execution);
    }
    if smaller != *event {
        return Some(smaller);
    }
    let notice = SetAside {
        cause: set_aside::TOO_LARGE.into(),
        job_id: event.job().and_then(|job| job.raw_id()),
        since: times.0,
        until: times.1,
        reason: format!("event {} is too large for Kafka", event.short_id()),
    };
    Some(sledger_collector::set_aside::event(&event.cluster, event.source, notice))
}

fn drop_free_text(execution: &mut Execution) {
    /// Text this short cannot be what makes an event too large.
    const HARMLESS_BYTES: usize = 256;
    let is_text = |name: &str| Field::find(name).is_none_or(|field| field.shape() == Shape::Text);
    execution.name.take_if(|name| name.len() > HARMLESS_BYTES);
    execution.other_fields.retain(|name, text| text.len() <= HARMLESS_BYTES || !is_text(name));
    execution.doubts.retain(|doubt| doubt.len() <= HARMLESS_BYTES);
}
