//! Fair-share, from the ledger's usage.

use anyhow::Result;
use itertools::Itertools;
use sledger_api::requests::{Factor, Factors, GetFactors, ListShares};
use sledger_api::{Error, Rows, Warning};
use sledger_billing::Doubt;
use sledger_fairshare::{Assumption, Book, WhatIf};
use sledger_query::{Query, Viewer, Window};
use sledger_reports::sshare::{Selection, Sheet};
use sledger_slurm::names::{AccountName, UserName};
use sledger_slurm::release::Release;
use sledger_slurm::time::{LATEST, UnixSeconds};
use sledger_store::{Cluster, StoreError};

use crate::call::Call;
use crate::{clusters, doubts};

const STALE_AFTER_S: i64 = 86_400;

pub fn list(request: &ListShares, call: &Call<'_>) -> Result<Rows> {
    // A factor depends on everyone's usage, so a user's rows are picked from the whole tree.
    let ledger = call.read_all()?;
    let query = ledger.query();
    let table = |cluster: &Cluster| {
        let sheet = sheet(cluster, call.now_s(), &WhatIf::default(), query, call)?;
        warn(cluster, &sheet, query, call)?;
        let viewer = viewer(cluster, query, call)?;
        let everyone =
            Selection { accounts: Vec::new(), users: Vec::new(), only_users: false, viewer };
        anyhow::Ok(sheet.table(&everyone.rows(&sheet.book.tree)))
    };
    let tables: Vec<_> =
        clusters::at_least_one(query, &request.clusters)?.iter().map(table).try_collect()?;
    call.send_rows(|sink| tables.into_iter().try_for_each(sink))
}

pub fn factors(request: &GetFactors, call: &Call<'_>) -> Result<Factors> {
    let ledger = call.read()?;
    let query = ledger.query();
    let cluster = clusters::exactly_one(query, &Some(request.cluster.clone()))?;
    let book = book(&cluster, call.now_s(), &WhatIf::default(), query)?;
    let standings = book.standings();
    let factors = book.tree.nodes.into_iter().zip(standings).filter_map(|(node, standing)| {
        Some(Factor {
            account: AccountName::as_stored(node.fact.account),
            user: UserName::as_stored(node.fact.user?),
            partition: node.fact.partition,
            factor: standing.factor,
        })
    });
    Ok(Factors {
        current_to: query.current_to(&cluster.name, call.now_s())?,
        lag_messages: call.lag(query)?.values().sum::<i64>().unsigned_abs(),
        cluster: cluster.name,
        assumptions: book.assumptions,
        factors: factors.collect(),
    })
}

/// Set if the caller may see only some of a cluster's rows.
pub fn viewer(
    cluster: &Cluster,
    query: Query<'_>,
    call: &Call<'_>,
) -> Result<Option<(Viewer, String)>> {
    let viewer = call.scope().map(|login| query.viewer(login)).transpose()?;
    Ok(viewer.map(|viewer| (viewer, cluster.name.to_string())))
}

pub fn sheet(
    cluster: &Cluster,
    at: UnixSeconds,
    what_if: &WhatIf,
    query: Query<'_>,
    call: &Call<'_>,
) -> Result<Sheet> {
    let mut book = book(cluster, at, what_if, query)?;
    if call.scope().is_some() && !book.assumptions.is_empty() {
        book.assumptions = vec![Assumption::Withheld];
    }
    Ok(Sheet {
        cluster: cluster.name.to_string(),
        release: cluster.release().unwrap_or(Release::NEWEST),
        standings: book.standings(),
        book,
        tres: Vec::new(),
        tres_usage: Default::default(),
        tres_promised: Default::default(),
    })
}

/// Says what the figures rest on, where that is not a fact.
pub fn warn(
    cluster: &Cluster,
    Sheet { book, .. }: &Sheet,
    query: Query<'_>,
    call: &Call<'_>,
) -> Result<()> {
    for assumption in book.assumptions.iter().cloned() {
        call.warn(Warning::FairShareAssumption { cluster: cluster.name.clone(), assumption });
    }
    let period = book.policy.remembered(book.at);
    let unknown = query.unknowns(&Window { cluster, period, as_recorded: false, now: book.at })?;
    if let runs @ 1.. = unknown.times.max(unknown.cpus) {
        call.warn(Warning::RunsLeftOutOfShares { cluster: cluster.name.clone(), runs });
    }
    let charged_twice = Some(cluster.runs_charged_twice)
        .filter(|&runs| runs > 0)
        .map(|runs| Doubt::ChargedTwice { runs });
    let known_to =
        query.current_to(&cluster.name, LATEST)?.filter(|at| book.at - at > STALE_AFTER_S);
    let stale = known_to.map(|at| Doubt::Stale { known_to: Some(at) });
    doubts::warn(cluster, charged_twice.into_iter().chain(stale), call);
    Ok(())
}

fn book(cluster: &Cluster, at: UnixSeconds, what_if: &WhatIf, query: Query<'_>) -> Result<Book> {
    query.book(cluster, at, what_if).map_err(|error| match error {
        StoreError::FairShare(obstacle) => {
            Error::FairShareUnavailable { cluster: cluster.name.clone(), obstacle }.into()
        }
        other => other.into(),
    })
}
