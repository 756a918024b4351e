//! Why a month's statement may be incomplete.

use anyhow::Result;
use sledger_reports::counted;
use sledger_rollup::Month;
use sledger_server::Pulse;
use sledger_slurm::time;
use sledger_store::{Basis, Cluster, Store};

use crate::context::Context;

pub fn about(
    cluster: &Cluster,
    month: Month,
    basis: &Basis,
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
    if basis.priced.is_empty() {
        doubts.push(format!("nothing has a price in {month}: see `sledger rate set`"));
    }
    for (tres, count, example) in &basis.unpriced {
        doubts.push(format!(
            "no price of {tres} holds for {}, such as {example}",
            counted(*count, "run")
        ));
    }
    doubts.extend(sledger_reports::left_out(&store.gaps(Some(name), &period)?, &basis.priced));
    let doubts = doubts.into_iter().map(|doubt| format!("{name}: {doubt}"));
    Ok(doubts.chain(sledger_reports::charged_twice(name, cluster.runs_charged_twice)).collect())
}
