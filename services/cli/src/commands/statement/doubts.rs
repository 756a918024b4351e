//! Gathering the doubts about a cluster's statement.

use anyhow::Result;
use sledger_billing::Doubt;
use sledger_reports::unknown_quantities;
use sledger_rollup::Month;
use sledger_store::{Basis, Cluster, Pricing, Store};

use crate::context::Context;
use crate::doubts::about_records;

pub fn about(
    cluster: &Cluster,
    month: Month,
    basis: &Basis,
    store: &Store,
    context: &Context,
) -> Result<Vec<Doubt>> {
    let mut doubts = match basis.closed {
        None => about_records(cluster, &cluster.calendar().period_of(month), store, context)?,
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

fn about_prices(
    cluster: &Cluster,
    &Pricing { month, ref priced, ref unpriced, ref without_holders }: &Pricing,
    is_closed: bool,
    store: &Store,
) -> Result<Vec<Doubt>> {
    let gaps = store.gaps(Some(&cluster.name), &cluster.calendar().period_of(month), priced)?;
    let mut gaps = gaps.into_values().next().unwrap_or_default();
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
    let unheld =
        without_holders.iter().map(|name| Doubt::NoHolder { month, reservation: name.clone() });
    Ok(unpriced.chain(unheld).chain(unknown).chain(is_free).collect())
}
