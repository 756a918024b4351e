//! What corrections would do to each account's usage and bill.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use itertools::Itertools;
use sledger_billing::Money;
use sledger_billing::prices::is_valid_in;
use sledger_events::{Action, Body, Event};
use sledger_ledger::Writer;
use sledger_normalizer::Corrections;
use sledger_query::Query;
use sledger_rollup::Month;
use sledger_slurm::names::{AccountName, ClusterName};
use sledger_store::{Columns, RecordBatch};

pub struct Trial {
    pub usage: RecordBatch,
    pub money: RecordBatch,
}

type Amounts = BTreeMap<(ClusterName, Option<AccountName>, Month), Money>;

pub fn of(corrections: &[Event], writer: &mut Writer) -> Result<Trial> {
    writer.project()?;
    let actions = corrections.iter().filter_map(|event| match &event.body {
        Body::Correction(correction) => {
            Some(original(&correction.action, writer.corrections()).clone())
        }
        _ => None,
    });
    let actions = actions.collect_vec();
    let mut months = months_with_charges(writer.query())?;
    let (usage, months, after) = writer.try_out(corrections, |query, changes| {
        months.extend(months_with_charges(query)?);
        let calendars: BTreeMap<_, _> =
            query.clusters()?.into_iter().map(|it| (it.name.clone(), it.calendar())).collect();
        months.retain(|(cluster, month)| {
            let period = calendars.get(cluster).map(|calendar| calendar.period_of(*month));
            actions.iter().any(|action| may_reprice(action, *month))
                || period.is_none_or(|period| changes.touch(cluster, &period))
        });
        let after = amounts(query, &months)?;
        anyhow::Ok((query.usage_changes()?, months, after))
    })??;
    let before = amounts(writer.query(), &months)?;

    let of = |amounts: &Amounts, key| amounts.get(key).copied().unwrap_or_default();
    let rows = before
        .keys()
        .merge(after.keys())
        .dedup()
        .map(|key| (key, of(&before, key), of(&after, key)));
    let rows = rows.filter(|(_, before, after)| before != after).collect_vec();
    let money = Columns::of(&rows)
        .text("cluster", |(key, ..)| key.0.as_str())
        .text("account", |(key, ..)| key.1.as_deref())
        .owned_text("month", |(key, ..)| Some(key.2.to_string()))
        .money("before", |&(_, before, _)| before)
        .money("after", |&(.., after)| after)
        .money("change", |&(_, before, after)| after - before);
    Ok(Trial { usage, money: money.finish() })
}

/// An undo stands for what it undoes.
pub fn original<'a>(action: &'a Action, corrections: &'a Corrections) -> &'a Action {
    let Action::Undo(undo) = action else { return action };
    let undone = corrections.all().iter().find(|issued| issued.id == undo.correction);
    undone.map_or(action, |issued| &issued.correction.action)
}

/// Whether it may change a month's bill with no change to its usage.
fn may_reprice(action: &Action, month: Month) -> bool {
    match action {
        Action::SetRate(rate) => is_valid_in(rate, month),
        Action::Adjust(adjust) => adjust.month == month.to_string(),
        // An import may have had the tree of accounts, and a name may have prices and fees.
        Action::Retract(_) | Action::Rename(_) => true,
        _ => false,
    }
}

fn months_with_charges(query: Query<'_>) -> Result<BTreeSet<(ClusterName, Month)>> {
    let mut months = BTreeSet::new();
    for cluster in query.clusters()? {
        months.extend(
            query
                .months_with_charges(&cluster)?
                .into_iter()
                .map(|month| (cluster.name.clone(), month)),
        );
    }
    Ok(months)
}

fn amounts(query: Query<'_>, months: &BTreeSet<(ClusterName, Month)>) -> Result<Amounts> {
    let mut amounts = Amounts::new();
    for cluster in query.clusters()? {
        for (name, month) in months.iter().filter(|(name, _)| *name == cluster.name) {
            let of_accounts = query.amounts(&cluster, *month)?.into_iter();
            amounts.extend(
                of_accounts.map(|(account, amount)| ((name.clone(), account, *month), amount)),
            );
        }
    }
    Ok(amounts)
}
