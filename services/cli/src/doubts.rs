//! The doubts about a cluster's records of a period, which statements and reports share.

use anyhow::Result;
use sledger_billing::Doubt;
use sledger_rollup::Period;
use sledger_server::Pulse;
use sledger_slurm::time::LATEST;
use sledger_store::{Cluster, Store};

use crate::context::Context;

/// A period that ends at `LATEST` asks only for what is known so far.
pub fn about_records(
    cluster: &Cluster,
    period: &Period,
    store: &Store,
    context: &Context,
) -> Result<Vec<Doubt>> {
    let (name, now, mut doubts) = (&cluster.name, context.now_s(), Vec::new());
    if period.end < LATEST {
        match store.current_to(name, now)? {
            Some(at) if at >= period.end => {}
            // The period is still going on.
            Some(at) if now < period.end && at >= now - 3600 => {}
            known_to => doubts.push(Doubt::Stale { known_to }),
        }
    }
    let pulse = context.server.as_ref().map(|server| server.pulse(store)).transpose()?;
    let lag = pulse.map(|pulse| pulse.lag).unwrap_or_default();
    let (unread, quarantined) = store.messages_outside(name, &lag)?;
    if unread > Pulse::MOST_LAG_MESSAGES.cast_unsigned() {
        doubts.push(Doubt::UnreadMessages { count: unread });
    }
    if quarantined > 0 {
        doubts.push(Doubt::Quarantine { count: quarantined });
    }
    doubts.extend(store.findings_against(name, period)?);
    if period.end <= now {
        let unproved_from =
            store.coverage(name)?.first_unproved(period).filter(|_| period.start > 0);
        let unproved = |from| Doubt::Unproved { month: cluster.calendar().month_of(from), from };
        doubts.extend(unproved_from.map(unproved));
        if let (runs, Some(job)) = store.lost_from_sight(name, period.end)? {
            doubts.push(Doubt::LastSeenRunning { runs, job });
        }
    }
    if cluster.runs_charged_twice > 0 {
        doubts.push(Doubt::ChargedTwice { runs: cluster.runs_charged_twice });
    }
    Ok(doubts)
}
