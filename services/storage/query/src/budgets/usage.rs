//! The usage that some grants may have to pay for.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use sledger_billing::budget::{Grant, Payer, Tariffs, Unit};
use sledger_events::Text;
use sledger_rollup::{Calendar, Catalog, Held, Period, Run, Use, intersection};
use sledger_slurm::time::UnixSeconds;
use sledger_slurm::tres;
use sledger_store::charges::View;
use sledger_store::sql::{Params, list, params, statement};
use sledger_store::{Cells, Cluster};

use super::{Basis, SQL};
use crate::{Query, Result};

/// A longer hold is taken to fall within this time, so that an absurd time limit does not renew grants for centuries.
const LONGEST_HOLD_S: i64 = 2 * 366 * 86_400;

/// One payer's TRES-seconds, each amount used evenly over its period.
pub(super) struct Used {
    pub payer: Payer,
    pub amounts: Amounts,
}

type Amounts = Vec<(Text, Period, i128)>;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct AccountDay {
    pub site: usize,
    pub account: Option<String>,
    pub start: UnixSeconds,
}

impl Used {
    pub fn drop_days(&mut self, days: &BTreeSet<AccountDay>) {
        let day = |start| AccountDay {
            site: self.payer.site,
            account: self.payer.account.clone(),
            start,
        };
        let own = days
            .range(day(UnixSeconds::MIN)..day(UnixSeconds::MAX))
            .map(|it| it.start)
            .collect_vec();
        self.amounts.retain(|(_, day, _)| own.binary_search(&day.start).is_err());
    }
}

pub(super) struct Reader<'a> {
    query: Query<'a>,
    /// Those on which some grant holds, each with its place among all.
    clusters: Vec<(usize, &'a Cluster)>,
    /// As a parameter. `None` for all.
    accounts: Option<String>,
    /// Without their types.
    tres: BTreeSet<&'a str>,
    /// Those that a grant or a price names. No others need be told apart.
    users: BTreeSet<&'a str>,
    partitions: BTreeSet<&'a str>,
    qos: BTreeSet<&'a str>,
    has_idle_prices: bool,
    now: UnixSeconds,
}

fn without_type(tres: &str) -> &str {
    tres.split_once(':').map_or(tres, |(gres, _)| gres)
}

impl<'a> Reader<'a> {
    pub fn new(
        query: Query<'a>,
        clusters: &'a [Cluster],
        (grants, tariffs): (&'a [Grant], &'a Tariffs<'a>),
        accounts: Option<&HashSet<&str>>,
        now: UnixSeconds,
    ) -> Self {
        let terms = || grants.iter().map(|grant| &grant.terms);
        let has_cost = terms().any(|it| it.unit == Unit::Cost.name());
        let offers = || tariffs.all().filter(|_| has_cost);
        let priced = offers().filter(|it| !it.price.is_factor()).map(|it| it.price.tres.as_str());
        // Every job has CPUs, by which usage with no price at all is noticed.
        let units =
            terms().map(|it| if it.unit == Unit::Cost.name() { tres::CPU } else { &it.unit });
        let names =
            |all: Vec<&'a Option<String>>| all.into_iter().filter_map(Option::as_deref).collect();
        Self {
            query,
            clusters: clusters
                .iter()
                .enumerate()
                .filter(|(_, it)| grants.iter().any(|grant| grant.is_on(&it.name)))
                .collect(),
            accounts: accounts.map(list),
            tres: units.chain(priced).map(without_type).collect(),
            users: names(terms().map(|it| &it.user).collect()),
            partitions: names(
                terms()
                    .map(|it| &it.partition)
                    .chain(offers().map(|it| &it.rate.partition))
                    .collect(),
            ),
            qos: names(terms().map(|it| &it.qos).chain(offers().map(|it| &it.rate.qos)).collect()),
            has_idle_prices: offers().any(|it| it.rate.reservation.is_some()),
            now,
        }
    }

    pub fn basis(&self, grants: &[Grant]) -> Basis {
        Basis {
            clusters: self.clusters.iter().map(|&(_, cluster)| cluster.clone()).collect(),
            since: grants.iter().map(|grant| grant.terms.starts_at).min(),
            tres: self.tres.iter().map(|&name| name.into()).collect(),
            ..Basis::default()
        }
    }

    fn payer(&self, site: usize, [account, user, partition, qos]: [Option<&str>; 4]) -> Payer {
        let if_named = |name: Option<&str>, named: &BTreeSet<&str>| {
            name.filter(|it| named.contains(it)).map(String::from)
        };
        Payer {
            site,
            account: account.map(String::from),
            user: if_named(user, &self.users),
            partition: if_named(partition, &self.partitions),
            qos: if_named(qos.map(str::to_lowercase).as_deref(), &self.qos),
            reservation: None,
        }
    }

    /// Jobs' usage, by the day.
    pub fn days(&self) -> Result<Vec<Used>> {
        self.sums("days", Use::Job, Calendar::day)
    }

    /// Reservations' idle time, by the hour, if any of it has a price.
    pub fn idle_hours(&self) -> Result<Vec<Used>> {
        if self.has_idle_prices {
            self.sums("hours", Use::IdleReservation, Calendar::hour)
        } else {
            Ok(Vec::new())
        }
    }

    fn sums(
        &self,
        table: &str,
        kind: Use,
        unit: fn(&Calendar, UnixSeconds) -> Period,
    ) -> Result<Vec<Used>> {
        let mut all = Vec::new();
        for &(site, cluster) in &self.clusters {
            let params = params![
                "cluster" => cluster.name.as_str(), "kind" => kind.name(), "accounts" => self.accounts, "to" => self.now,
                "tres" => list(&self.tres), "users" => list(&self.users), "partitions" => list(&self.partitions), "qos" => list(&self.qos),
            ];
            let batches =
                self.query.batches(&statement(SQL, "sums").replace("{table}", table), &params)?;
            let (calendar, known_until) = (cluster.calendar(), cluster.known_until().unwrap_or(0));
            let (mut ends, mut by_payer) = (HashMap::default(), HashMap::<_, Amounts>::default());
            for batch in &batches {
                let cells = |name| Cells::of(batch, name);
                let names = ["account", "user_name", "partition", "qos", "reservation"]
                    .map(|name| cells(name).text());
                let (tres, period, seconds) =
                    (cells("tres").text(), cells("period").int(), cells("seconds").seconds());
                for row in 0..batch.num_rows() {
                    let start = period(row).unwrap_or_default();
                    // Nothing was used after the last record, so the present does not cut today.
                    let end = *ends.entry(start).or_insert_with(|| {
                        unit(&calendar, start).end.min(known_until).max(start + 1)
                    });
                    let amount = (
                        tres(row).unwrap_or_default().into(),
                        start..end,
                        seconds(row).unwrap_or(0),
                    );
                    by_payer.entry(names.map(|name| name(row))).or_default().push(amount);
                }
            }
            all.extend(by_payer.into_iter().map(
                |([account, user, partition, qos, reservation], amounts)| {
                    let payer = self.payer(site, [account, user, partition, qos]);
                    Used {
                        payer: Payer { reservation: reservation.map(String::from), ..payer },
                        amounts,
                    }
                },
            ));
        }
        Ok(all)
    }

    /// The same usage as `days` has for some days, run by run.
    pub fn runs_on(&self, days: &BTreeSet<AccountDay>) -> Result<Vec<Used>> {
        let mut all = Vec::new();
        for &(site, cluster) in &self.clusters {
            let calendar = cluster.calendar();
            let own = days.iter().filter(|day| day.site == site);
            let own = own
                .map(|day| (day.account.as_deref().unwrap_or_default(), calendar.day(day.start)))
                .collect_vec();
            let (starts, ends) =
                (own.iter().map(|(_, day)| day.start), own.iter().map(|(_, day)| day.end));
            let Some((from, to)) = starts.clone().min().zip(ends.clone().max()) else { continue };
            let params = params![
                "from" => from, "to" => to, "accounts" => list(own.iter().map(|it| it.0)), "starts" => list(starts), "ends" => list(ends),
            ];
            let days_of = own.iter().cloned().into_group_map();
            all.extend(self.runs((site, cluster), ("on_days", &params), |run| {
                let days = days_of.get(run.payer.account.as_deref().unwrap_or_default());
                (
                    &run.held,
                    days.into_iter()
                        .flatten()
                        .map(|day| intersection(day, &run.held.period))
                        .collect(),
                )
            })?);
        }
        Ok(all)
    }

    /// What refunded runs would have used.
    pub fn refunds(&self) -> Result<Vec<Used>> {
        let params = params!["accounts" => self.accounts, "to" => self.now];
        let of_cluster = |&(site, cluster): &(usize, &Cluster)| {
            let calendar = cluster.calendar();
            self.runs((site, cluster), ("refunded", &params), |run| {
                let held = run.refunded.as_ref().unwrap_or(&run.held);
                (held, calendar.cut(&held.period, Calendar::day).collect())
            })
        };
        self.clusters.iter().map(of_cluster).flatten_ok().collect()
    }

    /// `wanted` gives the time for which a run had its allocation, and the parts of that to read.
    fn runs(
        &self,
        (site, cluster): (usize, &Cluster),
        (conditions, params): (&str, &Params<'_>),
        wanted: impl for<'r> Fn(&'r Run<'r>) -> (&'r Held<'r>, Vec<Period>),
    ) -> Result<Vec<Used>> {
        let mut by_payer = HashMap::<Payer, Amounts>::default();
        let mut take = |run: &Run<'_>, _: Option<&str>, catalog: &mut Catalog| {
            let of = &run.payer;
            let payer = self
                .payer(site, [&of.account, &of.user, &of.partition, &of.qos].map(Option::as_deref));
            let (amounts, (held, parts)) = (by_payer.entry(payer).or_default(), wanted(run));
            // The rate is even between these. Energy counts in a run's last second.
            let pauses = held.suspensions.iter().flat_map(|pause| [pause.start, pause.end]);
            let last_second = self.tres.contains(tres::ENERGY).then_some(held.period.end - 1);
            let cuts = pauses.chain(last_second).collect_vec();
            for part in parts.iter().filter(|part| !part.is_empty()) {
                for (start, end) in
                    crate::periods::edges(part, cuts.iter().copied()).into_iter().tuple_windows()
                {
                    let named =
                        run.tres.iter().map(|&(id, count)| (&catalog.tres[id as usize], id, count));
                    amounts.extend(
                        named.filter(|(name, ..)| self.tres.contains(without_type(name))).map(
                            |(name, id, count)| {
                                (
                                    name.clone(),
                                    start..end,
                                    held.tres_seconds(id, count, &(start..end)),
                                )
                            },
                        ),
                    );
                }
            }
        };
        let (conditions, view) = ((statement(SQL, conditions), params), View::new(false, self.now));
        self.query.each_charge(
            &cluster.name,
            conditions,
            view,
            &mut Catalog::default(),
            &mut take,
        )?;
        Ok(by_payer.into_iter().map(|(payer, amounts)| Used { payer, amounts }).collect())
    }

    /// What running jobs may still use, all of it dated from now on.
    pub fn holds(
        &self,
        but_on: Option<&str>,
        without_time_limit: &mut BTreeSet<String>,
    ) -> Result<Vec<Used>> {
        type Name = Option<String>;
        type Row = (Name, Name, Name, Name, String, Option<UnixSeconds>, Option<i128>);
        let mut by_payer = HashMap::<Payer, Amounts>::default();
        for &(site, cluster) in self.clusters.iter().filter(|(_, it)| but_on != Some(&it.name)) {
            let params = params!["cluster" => cluster.name.as_str(), "accounts" => self.accounts, "now" => self.now];
            let rows: Vec<Row> = self.query.rows(statement(SQL, "running"), &params)?;
            for (account, user, partition, qos, tres, ends_at, seconds) in rows {
                let payer =
                    self.payer(site, [&account, &user, &partition, &qos].map(Option::as_deref));
                match ends_at.zip(seconds) {
                    Some((ends_at, seconds)) => {
                        let period =
                            self.now..ends_at.clamp(self.now + 1, self.now + LONGEST_HOLD_S);
                        by_payer.entry(payer).or_default().push((tres.into(), period, seconds));
                    }
                    None => without_time_limit.extend(account),
                }
            }
        }
        Ok(by_payer.into_iter().map(|(payer, amounts)| Used { payer, amounts }).collect())
    }
}
