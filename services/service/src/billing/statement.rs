//! What each account owes for a month, a quarter or a year.

use anyhow::{Result, ensure};
use sledger_api::requests::ShowStatement;
use sledger_api::{Error, Moment, Rows, StatementBasis, Warning, Zone};
use sledger_billing::StatementTable::{Changes, Summary, Totals};
use sledger_query::{Closed, Query, RunFilter};
use sledger_rollup::Month;
use sledger_store::Cluster;

use crate::call::Call;
use crate::{clusters, doubts};

pub fn show(request: &ShowStatement, call: &Call<'_>) -> Result<Rows> {
    // A script's variable is unset, and must not be taken for an account that owes nothing.
    ensure!(
        request.accounts.iter().all(|name| !name.is_empty()),
        Error::invalid("account", "a name is empty")
    );
    let (ledger, first) = (call.read()?, request.months.first);
    let query = ledger.query();
    let (statement, mut bases) = (query.statement(first)?, Vec::new());
    call.warn_if_scoped();
    for cluster in clusters::at_least_one(query, &request.cluster)? {
        // The year so far has no fees for the months that are yet to come.
        let this_month = cluster.calendar().month_of(call.now_s());
        let mut found = Vec::new();
        for month in request.months.each().filter(|&month| month <= this_month.max(first)) {
            let basis = statement.add(&cluster, month)?;
            for doubt in doubts::about_statement(&cluster, month, &basis, query, call)? {
                found.extend((!found.contains(&doubt)).then_some(doubt));
            }
            bases.push(basis_of(&cluster, month, basis.closed, query)?);
        }
        doubts::warn(&cluster, found, call);
    }
    for account in &request.accounts {
        if !query
            .has_runs(&RunFilter { accounts: vec![account.clone()], ..RunFilter::default() })?
        {
            call.warn(Warning::AccountHasNoJobs {
                account: account.clone(),
                only_visible: call.scope().is_some(),
            });
        }
    }
    if !request.accounts.is_empty() {
        statement.keep_accounts(&request.accounts)?;
    }

    bases.into_iter().for_each(|basis| call.warn(Warning::StatementBasis(basis)));
    let tables = match request.table {
        Some(table) => vec![table],
        None if statement.has_changes()? => vec![Summary, Totals, Changes],
        None => vec![Summary, Totals],
    };
    for table in tables {
        call.send_rows(|sink| statement.stream(table, sink))?;
    }
    Ok(Rows)
}

fn basis_of(
    cluster: &Cluster,
    month: Month,
    closed: Option<Closed>,
    query: Query<'_>,
) -> Result<StatementBasis> {
    let calendar = cluster.calendar();
    let evidence = match &closed {
        Some(closed) => closed.evidence,
        None => Some(query.coverage(&cluster.name)?.evidence(&calendar.period_of(month))),
    };
    Ok(StatementBasis {
        cluster: cluster.name.clone(),
        month,
        timezone: Zone::Named(cluster.timezone.clone()),
        closing_reason: closed.as_ref().and_then(|closed| closed.reason.clone()),
        closed: closed.map(|closed| (Moment::new(closed.at, &calendar.0), closed.author)),
        evidence,
    })
}
