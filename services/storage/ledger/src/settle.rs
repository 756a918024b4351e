//! Noting which closed months have nothing left to settle, so that statements can skip them.

use sledger_query::Query;
use sledger_store::{Changes, Store};

use crate::Result;

/// The store has already dropped its note of each month whose usage has changed.
pub fn review_closed_months(store: &Store, changes: &Changes) -> Result<()> {
    if !changes.may_reprice && !changes.has_new_closings {
        return Ok(());
    }
    let query = Query::of(store);
    let noted = store.settled_months()?;
    for cluster in store.clusters()? {
        for (month, _) in query.closings(&cluster.name)? {
            let own =
                noted.iter().find(|it| *it.cluster == *cluster.name && it.pricing.month == month);
            if let Some(own) = own {
                if !changes.may_reprice
                    || query.price_digest(&cluster, month, &own.accounts)? == own.price_digest
                {
                    continue;
                }
                store.unsettle(&cluster.name, [&*month.to_string()].into_iter())?;
            }
            // A closing settles every month before it, and a replay sees all closings as new.
            if changes.has_new_closings
                && let Some(settled) = query.if_settled(&cluster, month)?
            {
                store.add_settled_month(settled)?;
            }
        }
    }
    Ok(())
}
