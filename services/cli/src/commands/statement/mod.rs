//! `sledger statement`, and `sledger close`.

pub mod close;
mod doubts;

use std::io::Write;

use anyhow::Result;
use itertools::Itertools;
use sledger_reports::doubts::{rests_on, sentence};
use sledger_reports::printable;
use sledger_reports::table::Format;
use sledger_rollup::Month;
use sledger_slurm::time;
use sledger_store::{Basis, Cluster, RunFilter, Statement, StatementTable, Store};

use crate::context::{Context, known_cluster};

#[derive(clap::Args)]
struct Which {
    /// Such as 2025-03, by each cluster's own clocks
    month: Month,

    /// Only this cluster
    #[arg(long)]
    cluster: Option<String>,
}

impl Which {
    fn clusters(&self, store: &Store) -> Result<Vec<Cluster>> {
        let (named, mut clusters) =
            (known_cluster(store, self.cluster.as_deref())?, store.clusters()?);
        clusters.retain(|cluster| named.as_ref().is_none_or(|name| *name == cluster.name));
        anyhow::ensure!(!clusters.is_empty(), "the ledger has no cluster yet");
        Ok(clusters)
    }
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,

    /// Only these accounts
    #[arg(long, value_delimiter = ',')]
    account: Vec<String>,

    /// Every line, down to the jobs
    #[arg(long, group = "part")]
    jobs: bool,

    /// Only each account's total: as billed, and as now known
    #[arg(long, group = "part")]
    totals: bool,

    /// Only the jobs that have changed since the month was closed, and why
    #[arg(long, group = "part")]
    changes: bool,

    /// table, csv, json, parquet or arrow
    #[arg(long, default_value = "table")]
    format: Format,
}

impl Args {
    pub fn run(&self, context: &mut Context) -> Result<()> {
        let (ledger, month) = (context.read()?, self.which.month);
        let store = ledger.store();
        let (statement, mut headings) = (store.statement(month)?, Vec::new());
        context.warn_if_scoped();
        for cluster in self.which.clusters(store)? {
            let basis = statement.add(&cluster)?;
            let doubts = doubts::about(&cluster, month, &basis, store, context)?;
            for doubt in &doubts {
                tracing::warn!("{}", sentence(doubt, &cluster));
            }
            headings.push(heading(&cluster, month, &basis));
            let evidence = match &basis.closed {
                Some(closed) => closed.evidence,
                None => Some(
                    store.coverage(&cluster.name)?.evidence(&cluster.calendar().period_of(month)),
                ),
            };
            headings.extend(evidence.map(|evidence| rests_on(&evidence, &cluster)));
        }
        self.select(&statement, store)?;

        use StatementTable::*;
        let named = [(self.jobs, Jobs), (self.totals, Totals), (self.changes, Changes)];
        let named = named.into_iter().find_map(|(is_named, table)| is_named.then_some(table));
        if self.format != Format::Table {
            headings.iter().for_each(|heading| tracing::info!("{heading}"));
            return print(&statement, named.unwrap_or(Summary), self.format, context);
        }
        headings.iter().try_for_each(|heading| writeln!(context.out, "{}", printable(heading)))?;
        let mut tables = named.map_or(vec![Summary, Totals], |table| vec![table]);
        if named.is_none() && statement.has_changes()? {
            tables.push(Changes);
        }
        tables.into_iter().try_for_each(|table| {
            writeln!(context.out)?;
            print(&statement, table, self.format, context)
        })
    }

    fn select(&self, statement: &Statement<'_>, store: &Store) -> Result<()> {
        let accounts =
            self.account.iter().map(|account| account.trim().to_lowercase()).collect_vec();
        for account in &accounts {
            if !store
                .has_runs(&RunFilter { accounts: vec![account.clone()], ..RunFilter::default() })?
            {
                tracing::warn!("no job in the ledger is charged to {account} itself");
            }
        }
        Ok(if accounts.is_empty() { Ok(()) } else { statement.keep_accounts(&accounts) }?)
    }
}

fn print(
    statement: &Statement<'_>,
    table: StatementTable,
    format: Format,
    context: &mut Context,
) -> Result<()> {
    context.print_batches(format, |sink| Ok(statement.stream(table, sink)?))
}

fn heading(cluster: &Cluster, month: Month, basis: &Basis) -> String {
    let zone = cluster.calendar().0;
    let state =
        basis.closed.as_ref().map_or("not closed, so it may still change".into(), |closed| {
            let reason =
                closed.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
            format!("closed on {} by {}{reason}", time::format(closed.at, &zone), closed.author)
        });
    format!(
        "{}, {month} in {}: {state}",
        cluster.name,
        zone.iana_name().unwrap_or("its own time zone")
    )
}
