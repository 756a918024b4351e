//! Gathering the doubts about a cluster's statement.

use anyhow::Result;
use sledger_billing::Doubt;
use sledger_reports::unknown_quantities;
use sledger_rollup::Month;
use sledger_server::Pulse;
use sledger_store::{Basis, Cluster, Pricing, Store};

use crate::context::Context;

pub fn about(
    cluster: &Cluster,
    month: Month,
    basis: &Basis,
    store: &Store,
    context: &Context,
) -> Result<Vec<Doubt>> {
    let mut doubts = match basis.closed {
        None => about_records(cluster, month, store, context)?,
        Some(_) => Vec::new(),
    };
    let waivers = store.waivers(&cluster.name)?;
    for pricing in &basis.months {
        let is_closed = pricing.month != month || basis.closed.is_some();
        let is_waived = |doubt: &Doubt| is_closed && waivers.contains(&doubt.record());
        let about_prices = about_prices(cluster, pricing, is_closed, store)?;
        doubts.extend(about_prices.into_iter().filter(|doubt| !is_waived(doubt)));
    }
    Ok(doubts)
}

fn about_records(
    cluster: &Cluster,
    month: Month,
    store: &Store,
    context: &Context,
) -> Result<Vec<Doubt>> {
    let (name, now, mut doubts) = (&cluster.name, context.now_s(), Vec::new());
    let period = cluster.calendar().period_of(month);
    match store.current_to(name, now)? {
        Some(at) if at >= period.end => {}
        // The month is still going on.
        Some(at) if now < period.end && at >= now - 3600 => {}
        known_to => doubts.push(Doubt::Stale { known_to }),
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
    doubts.extend(store.findings_against(cluster, month)?);
    if period.end <= now {
        let unproved_from = store.coverage(name)?.first_unproved(&period);
        doubts.extend(unproved_from.map(|from| Doubt::Unproved { month, from }));
        if let (runs, Some(job)) = store.lost_from_sight(name, period.end)? {
            doubts.push(Doubt::LastSeenRunning { runs, job });
        }
    }
    if cluster.runs_charged_twice > 0 {
        doubts.push(Doubt::ChargedTwice { runs: cluster.runs_charged_twice });
    }
    Ok(doubts)
}

fn about_prices(
    cluster: &Cluster,
    &Pricing { month, ref priced, ref unpriced }: &Pricing,
    is_closed: bool,
    store: &Store,
) -> Result<Vec<Doubt>> {
    let mut gaps = store.gaps(Some(&cluster.name), &cluster.calendar().period_of(month))?;
    if is_closed {
        // A run without times could be any month's, and is named once, for the open one.
        gaps.times = 0;
    }
    let unpriced = unpriced.iter().cloned().map(|(tres, runs, job)| Doubt::Unpriced {
        month,
        tres,
        runs,
        job,
    });
    let unknown = unknown_quantities(&gaps, priced).map(|(quantity, runs)| Doubt::UnknownUsage {
        month,
        quantity,
        runs,
    });
    let is_free = priced.is_empty().then_some(Doubt::NoPrices { month });
    Ok(unpriced.chain(unknown).chain(is_free).collect())
}
