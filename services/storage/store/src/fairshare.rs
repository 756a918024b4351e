//! Fair-share's usage: summed by the day with the other rollups, and read back at any moment.
//!
//! A day's row stores its usage as decayed to the end of that day, so it is exact. Usage for part
//! of a day, or under a what-if's rules, is summed from the runs instead.

use std::collections::BTreeMap;

use foldhash::HashMap;
use itertools::Itertools;
use sledger_events::{AssociationFact, Text};
use sledger_fairshare::{Book, Life, NodeId, Policy, Tree, WhatIf};
use sledger_rollup::{Calendar, Catalog, Payer, PayerId, Period};
use sledger_slurm::time::UnixSeconds;
use sledger_slurm::timeline::Timeline;

use crate::charges::{self, View};
use crate::sql::{list, params, statement};
use crate::{Cells, Cluster, Result, Store};

pub(crate) const SQL: &str = include_str!("../../../../queries/fairshare.sql");

fn timelines<T: PartialEq>(
    rows: impl IntoIterator<Item = (String, UnixSeconds, T)>,
) -> BTreeMap<String, Timeline<T>> {
    let by_key = rows.into_iter().map(|(key, from, value)| (key, (from, value))).into_group_map();
    by_key.into_iter().map(|(key, values)| (key, Timeline::new(values))).collect()
}

/// From a row that begins with account, user, partition and QOS.
pub fn payer_of(row: &duckdb::Row<'_>) -> duckdb::Result<Payer> {
    let text = |at| row.get_ref(at).map(|cell| cell.as_str().ok().map(Text::from));
    let (account, user, partition, qos) = (text(0)?, text(1)?, text(2)?, text(3)?);
    Ok(Payer { account, user, partition, qos, ..Payer::default() })
}

impl Store {
    pub(crate) fn policy(&self, cluster: &Cluster, what_if: &WhatIf) -> Result<Policy> {
        let params = params!["cluster" => cluster.name.as_str()];
        let settings = timelines(self.rows(statement(SQL, "settings"), &params)?);
        let factors: Vec<(String, UnixSeconds, String)> =
            self.rows(statement(SQL, "usage_factors"), &params)?;
        let factors = factors.into_iter().filter_map(|(qos, from, text)| {
            Some((qos, from, text.parse().ok().filter(|by| (0.0..f64::INFINITY).contains(by))?))
        });
        Ok(Policy::new(&settings, timelines(factors), cluster.calendar(), what_if))
    }

    fn tree(&self, cluster: &str, at: UnixSeconds, what_if: &WhatIf) -> Result<Tree> {
        let params = params!["cluster" => cluster, "at" => at];
        let facts = self.map_rows(statement(SQL, "associations"), &params, |row| {
            let (account, user, partition, id, parent, shares, grp_tres_mins, is_deleted) =
                row.try_into()?;
            let default_qos = None;
            Ok(AssociationFact {
                account,
                user,
                partition,
                id,
                parent,
                shares,
                default_qos,
                grp_tres_mins,
                is_deleted,
            })
        })?;
        let mut tree = Tree::new(facts, &what_if.shares)?;
        tree.learn_lives(self.map_rows(statement(SQL, "lives"), &params, |row| {
            let (account, user, partition, id, removed_at) = row.try_into()?;
            Ok(Life { account, user, partition, id, removed_at })
        })?);
        Ok(tree)
    }

    pub fn book(&self, cluster: &Cluster, at: UnixSeconds, what_if: &WhatIf) -> Result<Book> {
        let (policy, tree) =
            (self.policy(cluster, what_if)?, self.tree(&cluster.name, at, what_if)?);
        let mut catalog = self.catalog(&cluster.name)?;
        let (remembered, formula) = (policy.remembered(at), policy.at(at).formula);
        let days = match what_if.changes_usage() {
            true => at..at,
            false => {
                let summed_until = cluster.counted_until().unwrap_or(0).clamp(remembered.start, at);
                cluster.calendar().whole(&(remembered.start..summed_until), Calendar::day)
            }
        };
        let mut usage =
            self.usage_of_days(&cluster.name, &policy, &days, at, catalog.payers.len())?;
        let view = View::new(what_if.as_recorded, at);
        for rest in [remembered.start..days.start, days.end..at] {
            let remaining = policy.remaining(&(rest.end..at));
            self.each_charge_in(
                &cluster.name,
                &rest,
                view,
                &mut catalog,
                &mut |run, _, catalog| {
                    let accrued = policy.accrued(run.payer.qos.as_deref(), &run.held.period, &rest);
                    let payer = catalog.payer_id(&run.payer) as usize;
                    usage.resize(usage.len().max(payer + 1), 0.0);
                    usage[payer] +=
                        what_if.billing_rate(run, catalog, formula) * accrued * remaining;
                },
            )?;
        }
        let unsettled =
            self.unsettled_usage(&cluster.name, (&policy, &tree), at, what_if, &mut catalog)?;
        let settled = catalog
            .payers
            .iter()
            .zip(usage)
            .filter(|(payer, usage)| *usage > 0.0 && !tree.is_unsettled(payer));
        let settled = settled.map(|(payer, usage)| (payer, tree.place(payer), usage));
        let unsettled = unsettled
            .into_iter()
            .map(|((payer, place), usage)| (&catalog.payers[payer as usize], place, usage));
        let usage = settled.chain(unsettled).collect_vec();
        let mut book = Book::new(at, policy, tree, &usage)?;
        book.assumptions.extend(what_if.unused_names(&catalog));
        Ok(book)
    }

    /// Sums, run by run, the usage of users whose associations have changed. The daily sums do not
    /// show which association each run belonged to.
    fn unsettled_usage(
        &self,
        cluster: &str,
        (policy, tree): (&Policy, &Tree),
        at: UnixSeconds,
        what_if: &WhatIf,
        catalog: &mut Catalog,
    ) -> Result<BTreeMap<(PayerId, NodeId), f64>> {
        let (mut sums, users) = (BTreeMap::new(), list(tree.unsettled_users()));
        if users.is_empty() {
            return Ok(sums);
        }
        let (remembered, formula) = (policy.remembered(at), policy.at(at).formula);
        let conditions =
            [statement(charges::SQL, "in_period"), statement(SQL, "of_users")].join(" AND ");
        let params = params!["from" => remembered.start, "to" => remembered.end, "users" => users];
        let view = View::new(what_if.as_recorded, at);
        self.each_charge(
            cluster,
            (&conditions, &params),
            view,
            catalog,
            &mut |run, _, catalog| {
                if tree.is_unsettled(&run.payer) {
                    let accrued =
                        policy.accrued(run.payer.qos.as_deref(), &run.held.period, &remembered);
                    let place = tree.place_run(&run.payer, run.association, run.held.period.start);
                    let usage = what_if.billing_rate(run, catalog, formula) * accrued;
                    *sums.entry((catalog.payer_id(&run.payer), place)).or_default() += usage;
                }
            },
        )?;
        Ok(sums)
    }

    /// The usage of whole days, decayed to `at` and indexed by `PayerId`.
    fn usage_of_days(
        &self,
        cluster: &str,
        policy: &Policy,
        days: &Period,
        at: UnixSeconds,
        payers: usize,
    ) -> Result<Vec<f64>> {
        let (mut sums, mut remaining) = (vec![0.0; payers], HashMap::default());
        let params = params!["cluster" => cluster, "from" => days.start, "to" => days.end];
        self.stream(statement(SQL, "days"), &params, &mut |batch| {
            let cells = |name| Cells::of(&batch, name);
            let (until, payer, usage) =
                (cells("until").int(), cells("payer").uint(), cells("usage").float());
            let rows = (0..batch.num_rows())
                .filter_map(|row| Some((until(row)?, payer(row)?, usage(row)?)));
            for (until, payer, usage) in rows {
                let part = remaining.entry(until).or_insert_with(|| policy.remaining(&(until..at)));
                sums[payer as usize] += usage * *part;
            }
            Ok(())
        })?;
        Ok(sums)
    }
}
