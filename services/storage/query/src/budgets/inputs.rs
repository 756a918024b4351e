//! The grants, the trees of accounts and the prices.

use itertools::Itertools;
use sledger_billing::budget::{Grant, Site, Tariffs};
use sledger_billing::prices::Offer;
use sledger_events::{GrantTerms, Price, SetRate};
use sledger_organisation::Tree;
use sledger_slurm::time::UnixSeconds;
use sledger_store::Cluster;
use sledger_store::sql::statement;

use super::SQL;
use crate::{Query, Result};

pub(super) struct Inputs {
    pub grants: Vec<Grant>,
    pub clusters: Vec<Cluster>,
    /// A cluster, an account, a time, and its parent from then on.
    parents: Vec<(String, String, UnixSeconds, Option<String>)>,
    /// Each with its correction's id and sequence, and its cluster.
    rates: Vec<(String, u32, Option<String>, SetRate)>,
}

impl Query<'_> {
    /// Those in force.
    pub fn grants(&self) -> Result<Vec<Grant>> {
        self.map_rows(statement(SQL, "grants"), &[], |row| {
            let terms = GrantTerms {
                account: row.get(1)?,
                name: row.get(2)?,
                unit: row.get(3)?,
                amount_millionths: row.get(4)?,
                starts_at: row.get(5)?,
                ends_at: row.get(6)?,
                timezone: row.get(7)?,
                cluster: row.get(8)?,
                user: row.get(9)?,
                partition: row.get(10)?,
                qos: row.get(11)?,
                renewal_months: row.get(12)?,
                carry_over_millionths: row.get(13)?,
                replaces: None,
                taken_from: row.get(14)?,
            };
            Ok(Grant { id: row.get(0)?, terms })
        })
    }
}

impl Inputs {
    pub fn read(query: Query<'_>) -> Result<Self> {
        let rates = query.map_rows(statement(SQL, "prices"), &[], |row| {
            let (
                id,
                sequence,
                cluster,
                partition,
                qos,
                account,
                tres,
                billionths,
                valid_from,
                valid_until,
                reservation,
            ) = row.try_into()?;
            let prices = vec![Price { tres, billionths }];
            Ok((
                id,
                sequence,
                cluster,
                SetRate { prices, partition, qos, account, valid_from, valid_until, reservation },
            ))
        })?;
        let parents = query.rows(statement(SQL, "parents"), &[])?;
        Ok(Self { grants: query.grants()?, clusters: query.clusters()?, parents, rates })
    }

    /// In the order of `clusters`.
    pub fn sites(&self) -> Vec<Site<'_>> {
        let sites = self.clusters.iter().map(|cluster| {
            let own = self.parents.iter().filter(|(of, ..)| *of == *cluster.name);
            let parents = own
                .map(|(_, account, since, parent)| (account.as_str(), *since, parent.as_deref()));
            let calendar = cluster.calendar();
            Site { cluster: &cluster.name, tree: Tree::new(parents, &calendar), calendar }
        });
        sites.collect_vec()
    }

    pub fn tariffs(&self) -> Tariffs<'_> {
        let offers = self.rates.iter().flat_map(|(id, sequence, cluster, rate)| {
            Offer::each(rate, id, *sequence, cluster.as_deref())
        });
        Tariffs::new(offers)
    }
}
