//! Comparing a controller's fair-share usage with the ledger's.

use itertools::Itertools;
use sledger_events::ListedUsage;
use sledger_fairshare::drift::{Charge, Drift, running_since};
use sledger_fairshare::{Book, WhatIf, truncated};
use sledger_normalizer::CauseCode;
use sledger_slurm::time::UnixSeconds;

use crate::columns::Columns;
use crate::fairshare::{self, payer_of};
use crate::sql::{list, params, statement};
use crate::{Changes, Cluster, Result, Store, StoreError};

const SQL: &str = include_str!("../../../../queries/store/drift.sql");

/// Part or all of what a controller's sshare showed at one moment.
pub(crate) struct Listing<'a> {
    pub cluster: &'a str,
    pub seen_at: UnixSeconds,
    pub import_number: Option<u32>,
    pub block: u64,
    pub rows: &'a [ListedUsage],
}

impl Store {
    pub(crate) fn add_listings(&self, listings: &[Listing<'_>]) -> Result<()> {
        let heads = Columns::of(listings)
            .text("cluster", |listing| listing.cluster)
            .int("seen_at", |listing| listing.seen_at)
            .uint("import_number", |listing| listing.import_number)
            .ulong("block", |listing| listing.block);
        self.append("listings", &heads.finish())?;
        let rows = listings.iter().flat_map(|of| of.rows.iter().map(move |row| (of, row)));
        let rows = rows.collect_vec();
        let rows = Columns::of(&rows)
            .text("cluster", |(of, _)| of.cluster)
            .int("seen_at", |(of, _)| of.seen_at)
            .uint("import_number", |(of, _)| of.import_number)
            .text("account", |(_, row)| row.account.as_str())
            .text("user_name", |(_, row)| row.user.as_deref())
            .text("partition", |(_, row)| row.partition.as_deref())
            .ulong("raw_usage", |(_, row)| row.raw_usage);
        self.append("listed_usage", &rows.finish())
    }

    /// The runs that were corrected or may have been running, and all runs of `accounts`.
    pub fn charges(&self, cluster: &str, book: &Book, accounts: &[&str]) -> Result<Vec<Charge>> {
        let (remembered, since) = (book.policy.remembered(book.at), running_since(book.at));
        let doubtful = book.policy.doubtful_span();
        let params = params![
            "doubtful_from" => doubtful.start, "doubtful_to" => doubtful.end,
            "cluster" => cluster, "from" => remembered.start, "to" => remembered.end,
            "running_since" => since, "accounts" => list(accounts),
        ];
        self.map_rows(statement(fairshare::SQL, "charges"), &params, |row| {
            Ok(Charge {
                payer: payer_of(row)?,
                job: row.get(4)?,
                held: row.get(5)?..row.get(6)?,
                has_ended: row.get(7)?,
                billing_rate: row.get(8)?,
                is_refunded: row.get(9)?,
                is_corrected: row.get(10)?,
                recorded_account: row.get(11)?,
                association: row.get(12)?,
            })
        })
    }

    /// Recomputes the finding `usage-not-charged` for each cluster whose latest listing has changed,
    /// or whose usage before it has.
    pub(crate) fn find_uncharged_usage(
        &self,
        clusters: &[Cluster],
        changes: &Changes,
    ) -> Result<()> {
        for (name, at, block) in
            self.rows::<(String, Option<_>, u64)>(statement(SQL, "latest"), &[])?
        {
            let has_other_usage =
                at.is_some_and(|at: i64| changes.touch(&name, &(i64::MIN..at + 1)));
            if !(changes.has_learned || block >= changes.from || has_other_usage) {
                continue;
            }
            self.execute(statement(SQL, "clear"), &params!["cluster" => name])?;
            let cluster = clusters.iter().find(|cluster| *cluster.name == *name);
            match cluster.zip(at).map(|(cluster, at)| self.note_uncharged_usage(cluster, at)) {
                // Fair-share needs a fact that the ledger lacks. `sshare` reports which.
                None | Some(Err(StoreError::FairShare(_))) => {}
                Some(outcome) => outcome?,
            }
        }
        Ok(())
    }

    fn note_uncharged_usage(&self, cluster: &Cluster, at: UnixSeconds) -> Result<()> {
        let params = params!["cluster" => cluster.name.as_str(), "at" => at];
        let listing = self.map_rows(statement(SQL, "listing"), &params, |row| {
            let (account, user, partition, raw_usage) = row.try_into()?;
            Ok(ListedUsage { account, user, partition, raw_usage })
        })?;
        let book = self.book(cluster, at, &WhatIf::default())?;
        let charges = self.charges(&cluster.name, &book, &[])?;
        let drift = Drift::new(&book, &listing, &charges);
        let found = drift.explain(&charges, false).into_iter().filter(|it| it.is_uncharged());
        let found = found.collect_vec();
        let rows = Columns::of(&found)
            .constant("cluster", &cluster.name)
            .int("seen_at", |_| at)
            .text("cause", |found| code_of(found.cause).name())
            .owned_text("message", |found| {
                let (name, pair) = (&book.tree.nodes[found.pair.nodes[0]], found.pair);
                let (theirs, ours) = (pair.controller, truncated(pair.ledger));
                Some(format!(
                    "RawUsage of {name} is {theirs} in the controller, and {ours} in the ledger."
                ))
            })
            .owned_text("effect", |found| {
                Some(format!(
                    "The scheduler does not count {} billing-seconds.",
                    found.pair.missing()
                ))
            });
        self.append("uncharged", &rows.finish())
    }
}

fn code_of(cause: sledger_fairshare::drift::Cause) -> CauseCode {
    use sledger_fairshare::drift::Cause::*;
    match cause {
        NoMultifactor => CauseCode::NoMultifactor,
        NoLimits => CauseCode::NoLimits,
        UnknownUsageFactor => CauseCode::UnknownUsageFactor,
        Forgotten => CauseCode::Forgotten,
        // A correction raises no finding.
        NotInLedger | Corrected => CauseCode::NotInLedger,
    }
}
