//! Telling the ledger of what had to be set aside on the way to it.

use sledger_events::{Body, Event, SetAside, Source, set_aside};
use sledger_rollup::Period;
use sledger_sources::{Batch, marked};

use crate::now;

/// The notice as an event of this moment.
pub fn event(cluster: &str, source: Source, notice: SetAside) -> Event {
    const LONGEST_REASON_BYTES: usize = 500;
    let reason = &notice.reason[..notice.reason.floor_char_boundary(LONGEST_REASON_BYTES)];
    let notice = SetAside { reason: reason.to_owned(), ..notice };
    let body = Body::SetAside(Box::new(notice));
    Event { cluster: cluster.into(), source, as_of: Some(now()), body }
}

/// Adds a notice for each rejected row. `jobs_of` is the period that sacct was asked about, and is
/// `None` for rows about the site.
pub(crate) fn report_rejected(batch: &mut Batch, jobs_of: Option<&Period>) {
    for row in &batch.rejected {
        let job_id = jobs_of.and_then(|_| marked::job_id_of(row));
        match job_id {
            Some(id) => tracing::warn!(
                "a row of job {id} could not be read, and was set aside: {}",
                row.reason
            ),
            None => tracing::warn!(
                "a record from Slurm could not be read, and was set aside: {}",
                row.reason
            ),
        }
        let notice = SetAside {
            cause: set_aside::UNREADABLE_ROW.into(),
            job_id,
            since: jobs_of.map(|period| period.start),
            until: jobs_of.map(|period| period.end - 1),
            reason: row.reason.clone(),
        };
        batch.events.push(event("", Source::Sacct, notice));
    }
}
