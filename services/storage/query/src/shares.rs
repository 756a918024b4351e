//! What sshare shows beside each association's usage.

use std::collections::BTreeMap;

use foldhash::HashMap;
use itertools::Itertools;
use sledger_fairshare::{Book, Tree};
use sledger_rollup::Catalog;
use sledger_slurm::names::ClusterName;
use sledger_slurm::time::UnixSeconds;
use sledger_slurm::tres::ENERGY;
use sledger_store::charges::View;
use sledger_store::payer_of;

use crate::{Query, Result};
use sledger_store::sql::{params, statement};

const SQL: &str = include_str!("../../../../queries/shares.sql");

/// By TRES, and then by `NodeId`.
pub type ByTres = BTreeMap<String, Vec<f64>>;

impl Query<'_> {
    /// The decayed seconds of each TRES, which sshare calls GrpTRESRaw.
    pub fn tres_usage(
        &self,
        cluster: &ClusterName,
        book: &Book,
        as_recorded: bool,
    ) -> Result<ByTres> {
        let (remembered, mut catalog) = (book.policy.remembered(book.at), Catalog::default());
        let mut sums: HashMap<_, f64> = HashMap::default();
        let view = View::new(as_recorded, book.at);
        self.each_charge_in(cluster, &remembered, view, &mut catalog, &mut |run, _, _| {
            let accrued =
                book.policy.accrued(run.payer.qos.as_deref(), &run.held.period, &remembered);
            let place = book.tree.place_run(&run.payer, run.association, run.held.period.start);
            for &(tres, count) in run.tres {
                *sums.entry((place, tres)).or_default() += count as f64 * accrued;
            }
        })?;
        let amounts = sums
            .into_iter()
            .map(|((place, tres), sum)| (catalog.tres[tres as usize].to_string(), (place, sum)));
        Ok(by_tres(&book.tree, amounts.filter(|(tres, _)| tres != ENERGY)))
    }

    /// The TRES-seconds that running jobs would still use if they ran to their time limits, which
    /// sshare calls TRESRunMins.
    pub fn tres_promised(&self, cluster: &ClusterName, book: &Book) -> Result<ByTres> {
        let params = params!["cluster" => cluster.as_str(), "at" => book.at];
        let amounts = self.map_rows(statement(SQL, "promised"), &params, |row| {
            let payer = payer_of(row)?;
            let factor = book.policy.usage_factor(payer.qos.as_deref(), book.at);
            Ok((row.get(4)?, (book.tree.place(&payer), row.get::<_, f64>(5)? * factor)))
        })?;
        Ok(by_tres(&book.tree, amounts.into_iter()))
    }

    /// The latest moment for which any record of a cluster has arrived.
    pub fn current_to(
        &self,
        cluster: &ClusterName,
        now: UnixSeconds,
    ) -> Result<Option<UnixSeconds>> {
        const CLOCK_SKEW_S: i64 = 60;
        let latest = now + CLOCK_SKEW_S;
        let params = params!["cluster" => cluster.as_str(), "latest" => latest];
        Ok(self.shared_one::<(_,)>(statement(SQL, "current_to"), &params)?.0)
    }
}

fn by_tres(tree: &Tree, amounts: impl Iterator<Item = (String, (usize, f64))>) -> ByTres {
    amounts.into_group_map().into_iter().map(|(tres, own)| (tres, tree.sum(own))).collect()
}
