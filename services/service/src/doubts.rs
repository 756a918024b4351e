//! Gathering the facts from which `sledger_billing` decides what is in doubt.

use anyhow::Result;
use sledger_api::intake::Conclusion;
use sledger_api::{ClusterDoubt, Warning, Zone};
use sledger_billing::{Doubt, Records};
use sledger_query::{Basis, Query};
use sledger_rollup::{Month, Period};
use sledger_store::Cluster;

use crate::call::Call;

pub fn on(cluster: &Cluster, doubt: Doubt) -> ClusterDoubt {
    ClusterDoubt {
        cluster: cluster.name.clone(),
        timezone: Zone::Named(cluster.timezone.clone()),
        doubt,
    }
}

pub fn warn(cluster: &Cluster, doubts: impl IntoIterator<Item = Doubt>, call: &Call<'_>) {
    doubts.into_iter().for_each(|doubt| call.warn(Warning::Doubt(on(cluster, doubt))));
}

/// For whoever has just put events in.
pub fn warn_of_double_charges(conclusion: &Conclusion, call: &Call<'_>) {
    for (cluster, runs) in
        conclusion.runs_charged_twice.iter().filter(|(_, runs)| *runs > 0).cloned()
    {
        // This doubt names no time.
        let timezone = Zone::Named("UTC".into());
        call.warn(Warning::Doubt(ClusterDoubt {
            cluster,
            timezone,
            doubt: Doubt::ChargedTwice { runs },
        }));
    }
}

/// Those that statements and reports share.
pub fn about_records(
    cluster: &Cluster,
    period: &Period,
    query: Query<'_>,
    call: &Call<'_>,
) -> Result<Vec<Doubt>> {
    let (name, now) = (&cluster.name, call.now_s());
    let (unread_messages, quarantined_messages) =
        query.messages_outside(name, &call.lag(query)?)?;
    // These two take time, and matter only once the period is over.
    let (coverage, last_seen_running) = match period.end <= now {
        true => (query.coverage(name)?, query.last_seen_running(name, period.end)?),
        false => Default::default(),
    };
    let records = Records {
        known_to: query.current_to(name, now)?,
        unread_messages,
        quarantined_messages,
        findings: query.findings_against(name, period)?,
        coverage,
        last_seen_running,
        runs_charged_twice: cluster.runs_charged_twice,
    };
    Ok(records.doubts(period, &cluster.calendar(), now))
}

/// About an open month's records, and about the prices of each month that the statement has lines
/// of. What a closing has waived is not raised again.
pub fn about_statement(
    cluster: &Cluster,
    month: Month,
    basis: &Basis,
    query: Query<'_>,
    call: &Call<'_>,
) -> Result<Vec<Doubt>> {
    let (calendar, waivers) = (cluster.calendar(), query.waivers(&cluster.name)?);
    let mut doubts = match basis.closed {
        None => about_records(cluster, &calendar.period_of(month), query, call)?,
        Some(_) => Vec::new(),
    };
    for pricing in &basis.months {
        let is_closed = pricing.month != month || basis.closed.is_some();
        let gaps =
            query.gaps(Some(&cluster.name), &calendar.period_of(pricing.month), &pricing.priced)?;
        let about_prices = pricing.doubts(gaps.into_values().next().unwrap_or_default(), is_closed);
        let is_waived = |doubt: &Doubt| is_closed && waivers.contains(&doubt.record());
        doubts.extend(about_prices.into_iter().filter(|doubt| !is_waived(doubt)));
    }
    Ok(doubts)
}
