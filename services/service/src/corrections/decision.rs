//! The one way in which prices and corrections are recorded.

use anyhow::{Result, ensure};
use sledger_api::Error;
use sledger_api::requests::{Decision, Recorded, Signature};
use sledger_events::{Action, Additions, Body, Correction, Event, Source};
use sledger_ledger::WriteAccess;
use sledger_reports::corrections::describe;
use sledger_slurm::names::ClusterName;
use sledger_slurm::time::UnixSeconds;
use sledger_tables::Table;

use super::trial;
use crate::call::{Call, real_time_s};

/// An action, and the cluster that it is for. One with none is for the whole ledger.
pub type Addressed = (Option<ClusterName>, Action);

/// Who decides, and when.
pub struct Signer {
    pub author: String,
    pub at: UnixSeconds,
}

impl Signer {
    pub fn sign(&self, (cluster, action): Addressed, sequence: u32, reason: &str) -> Event {
        let correction = Correction {
            kept_id: None,
            author: self.author.clone(),
            reason: reason.to_owned(),
            sequence,
            action,
            recorded_at: Some(real_time_s()),
        };
        Event {
            cluster: cluster.as_deref().unwrap_or_default().into(),
            source: Source::Operator,
            as_of: Some(self.at),
            body: Body::Correction(Box::new(correction)),
        }
    }
}

/// Records the actions or, in a dry run, works out what they would do.
pub fn decide(
    actions: Vec<Addressed>,
    signature: &Signature,
    mut writer: WriteAccess,
    call: &Call<'_>,
) -> Result<Decision> {
    let Signature { reason, on_behalf_of, dry_run } = signature;
    ensure!(!reason.trim().is_empty(), Error::BlankReason);
    let leaves_usage_alone = actions.iter().all(|(_, action)| {
        use Action::{Adjust, DescribeCentre, Reopen, SetAttributes, SetGrants, SetRate};
        let original = trial::original(action, writer.corrections());
        matches!(
            original,
            SetRate(_)
                | Adjust(_)
                | SetAttributes(_)
                | DescribeCentre(_)
                | Reopen(_)
                | SetGrants(_)
        )
    });

    let signer = Signer { author: call.author(on_behalf_of.as_deref()), at: call.now_s() };
    let (mut events, mut corrections) = (Vec::new(), Vec::new());
    for (sequence, (cluster, action)) in (writer.corrections().next_sequence()..).zip(actions) {
        let description = match (&action, &cluster) {
            (Action::SetRate(_) | Action::SetAttributes(_) | Action::Rename(_), Some(cluster)) => {
                format!("{}, only on {cluster}", describe(&action, call.clock.zone()))
            }
            _ => describe(&action, call.clock.zone()),
        };
        let event = signer.sign((cluster, action), sequence, reason);
        corrections.push(Recorded { id: (!dry_run).then(|| event.short_id()), description });
        events.push(event);
    }
    let mut additions = Additions { events, notes: Vec::new() };
    writer.erase_in(&mut additions)?;
    let events = additions.events;
    let (usage, bills) = match dry_run {
        true => trial::of(&events, &mut writer).map(|trial| (trial.usage, Some(trial.money)))?,
        false => (writer.correct(events)?, None),
    };
    writer.close()?;
    Ok(Decision {
        corrections,
        usage_changes: Some(Table(usage))
            .filter(|changes| !(leaves_usage_alone && changes.is_empty())),
        bill_changes: bills.map(Table),
    })
}
