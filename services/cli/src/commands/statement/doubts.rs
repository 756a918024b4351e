//! Why a month's statement may be incomplete.

use anyhow::Result;
use sledger_reports::counted;
use sledger_rollup::Month;
use sledger_server::Pulse;
use sledger_slurm::time;
use sledger_store::{Basis, Cluster, Pricing, Store};

use crate::context::Context;

/// Each begins with the cluster's name.
pub fn about(
    cluster: &Cluster,
    month: Month,
    basis: &Basis,
    store: &Store,
    context: &Context,
) -> Result<Vec<String>> {
    let (name, mut doubts) = (&cluster.name, Vec::new());
    let named = |doubt| format!("{name}: {doubt}");
    if basis.closed.is_none() {
        doubts.extend(about_records(cluster, month, store, context)?.into_iter().map(named));
        doubts.extend(sledger_reports::charged_twice(name, cluster.runs_charged_twice));
    }
    for pricing in &basis.months {
        let is_closed = pricing.month != month || basis.closed.is_some();
        for doubt in about_prices(cluster, pricing, is_closed, store)?.into_iter().map(named) {
            if !(is_closed && store.is_waived(name, &doubt)?) {
                doubts.push(doubt);
            }
        }
    }
    Ok(doubts)
}

fn about_records(
    cluster: &Cluster,
    month: Month,
    store: &Store,
    context: &Context,
) -> Result<Vec<String>> {
    let (name, calendar, mut doubts) = (&cluster.name, cluster.calendar(), Vec::new());
    let period = calendar.period_of(month);
    match store.current_to(name, context.now_s())? {
        Some(at) if at >= period.end => {}
        // The month is still going on.
        Some(at) if context.now_s() < period.end && at >= context.now_s() - 3600 => {}
        Some(at) => doubts.push(format!(
            "it is stale: the ledger knows of nothing after {}",
            time::format(at, &calendar.0)
        )),
        None => doubts.push("it is stale: the ledger has no word of it up to now".into()),
    }
    let lag = context
        .server
        .as_ref()
        .map(|server| server.pulse(store))
        .transpose()?
        .map(|pulse| pulse.lag);
    let (unread, quarantined) = store.messages_outside(name, &lag.unwrap_or_default())?;
    if unread > Pulse::MOST_LAG_MESSAGES.cast_unsigned() {
        doubts.push(format!("it is stale: the server has {unread} messages left to read"));
    }
    if quarantined > 0 {
        doubts.push(format!(
            "quarantine holds {}: see `sledger quarantine list`",
            counted(quarantined, "message")
        ));
    }
    for (kind, count) in store.findings_against(cluster, month)? {
        doubts.push(format!(
            "{} of {kind}: see `sledger findings --kind {kind}`",
            counted(count, "finding")
        ));
    }
    if period.end <= context.now_s()
        && let (count, Some(example)) = store.lost_from_sight(name, period.end)?
    {
        doubts.push(format!(
            "the last word of {}, such as {example}, is from before the month's end, while it ran",
            counted(count, "run")
        ));
    }
    Ok(doubts)
}

fn about_prices(
    cluster: &Cluster,
    Pricing { month, priced, unpriced }: &Pricing,
    is_closed: bool,
    store: &Store,
) -> Result<Vec<String>> {
    let mut gaps = store.gaps(Some(&cluster.name), &cluster.calendar().period_of(*month))?;
    if is_closed {
        // A run without times could be any month's, and is named once, for the open one.
        gaps.times = 0;
    }
    let unpriced = unpriced.iter().map(|(tres, count, example)| {
        format!("no price of {tres} holds for {}, such as {example}", counted(*count, "run"))
    });
    let doubts = unpriced.chain(sledger_reports::left_out(&gaps, priced));
    let is_free = priced
        .is_empty()
        .then(|| format!("nothing has a price in {month}: see `sledger rate set`"));
    Ok(doubts.map(|doubt| format!("in {month}, {doubt}")).chain(is_free).collect())
}
