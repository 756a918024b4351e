//! Balances: reading what `sledger_billing::budget` works them out from.
//!
//! Usage is read from the daily rollups. Where it matters when in a day something was used, that
//! account's day is read again from its runs, until no such day is left.

mod access;
mod inputs;
mod records;
mod tables;
mod usage;

use std::collections::BTreeSet;

pub use access::OwnAccounts;
use foldhash::{HashMap, HashSet};
use inputs::Inputs;
use itertools::Itertools;
pub use records::RaisedNotice;
use sledger_billing::NameKind;
use sledger_billing::budget::limits::{Allowances, Association, allowances};
use sledger_billing::budget::{self, Balance, Book, Grant, Meter, Reach, Reading, StatementLine};
use sledger_events::AssociationRef;
use sledger_organisation::ROOT;
use sledger_rollup::Period;
use sledger_slurm::time::UnixSeconds;
use sledger_store::Cluster;
use sledger_store::sql::statement;
pub use tables::{balance_table, budget_statement_table};
use usage::{AccountDay, Reader, Used};

use crate::{Query, Result};

const SQL: &str = include_str!("../../../../../queries/budgets.sql");

/// What some balances rest on, for the warnings that go with them.
#[derive(Default)]
pub struct Basis {
    /// Those on which any of the grants holds.
    pub clusters: Vec<Cluster>,
    /// When the first of the grants began.
    pub since: Option<UnixSeconds>,
    /// The TRES that the grants or their prices count, without their types.
    pub tres: Vec<String>,
    /// For each cluster, the time in which a grant of cost has met usage with no price.
    pub unpriced: Vec<(Cluster, Period)>,
    /// The accounts that have running jobs with no time limit, of which nothing can be held.
    pub without_time_limit: BTreeSet<String>,
}

/// What is read beside the usage.
#[derive(Clone, Copy)]
enum Beside<'a> {
    /// Those of running jobs, on all clusters but this one.
    Holds(Option<&'a str>),
    Refunds,
}

impl Query<'_> {
    /// Those of `accounts` and of the accounts above and below them, or of all if there are none.
    pub fn balances(&self, accounts: &[&str], now: UnixSeconds) -> Result<(Vec<Balance>, Basis)> {
        let work = |meter: &Meter<'_>, [used, held]: [Reading; 2]| {
            budget::balances(meter, used, held, now)
        };
        self.work_out(&Inputs::read(*self)?, accounts, &[now], Beside::Holds(None), work, |it| {
            &it.account
        })
    }

    /// It goes no further than `now`.
    pub fn budget_statement(
        &self,
        accounts: &[&str],
        period: &Period,
        now: UnixSeconds,
    ) -> Result<(Vec<StatementLine>, Basis)> {
        let (is_unfinished, period) =
            (now < period.end, period.start.min(now)..period.end.min(now));
        let work = |meter: &Meter<'_>, readings| {
            budget::statement(meter, readings, &period, is_unfinished)
        };
        let moments = [period.start, period.end];
        self.work_out(&Inputs::read(*self)?, accounts, &moments, Beside::Refunds, work, |it| {
            &it.account
        })
    }

    /// What a controller's associations may still use. `counted` are its TRES.
    pub fn allowances(
        &self,
        cluster: &Cluster,
        associations: &[Association],
        counted: &[String],
        now: UnixSeconds,
    ) -> Result<(Allowances, Basis)> {
        let (inputs, beside) = (Inputs::read(*self)?, Beside::Holds(Some(&cluster.name)));
        let work = |meter: &Meter<'_>, [used, held]: [Reading; 2]| {
            budget::balances(meter, used, held, now)
        };
        let (balances, basis) =
            self.work_out(&inputs, &[], &[now], beside, work, |it| &it.account)?;
        let accounts = self.renamed(NameKind::Account, Some(&cluster.name))?;
        let users = self.renamed(NameKind::User, Some(&cluster.name))?;
        let names = associations.iter().map(|Association { name, .. }| AssociationRef {
            account: accounts.get(&name.account).unwrap_or(&name.account).clone(),
            user: name.user.as_ref().map(|user| users.get(user).unwrap_or(user).clone()),
            partition: name.partition.clone(),
        });
        let (today, names) = (cluster.calendar().date(now), names.collect_vec());
        let known_to = self.current_to(&cluster.name, now)?.unwrap_or(now);
        Ok((
            allowances(
                (&cluster.name, today, known_to),
                (associations, &names, counted),
                &balances,
                &inputs.tariffs(),
            ),
            basis,
        ))
    }

    pub fn may_name_budgets(sql: &str) -> bool {
        sql.to_lowercase().contains("budgets")
    }

    /// Fills the view `budgets` on this connection, if `sql` could name it.
    pub fn prepare_budgets_for(&self, sql: &str, now: UnixSeconds) -> Result<()> {
        if Self::may_name_budgets(sql) {
            let table = balance_table(&self.balances(&[], now)?.0, true)?;
            self.run_script(statement(SQL, "make_view"))?;
            self.append_to_temporary("budgets", table)?;
        }
        Ok(())
    }

    /// `moments` are those that `work` looks at, in order.
    fn work_out<Row>(
        &self,
        inputs: &Inputs,
        accounts: &[&str],
        moments: &[UnixSeconds],
        beside: Beside<'_>,
        work: impl FnOnce(&Meter<'_>, [Reading; 2]) -> Vec<Row>,
        account_of: fn(&Row) -> &String,
    ) -> Result<(Vec<Row>, Basis)> {
        let (sites, tariffs) = (inputs.sites(), inputs.tariffs());
        let is_for_all = accounts.is_empty() || accounts.contains(&ROOT);
        let reach = (!is_for_all).then(|| Reach::of(accounts, &inputs.grants, &sites));
        let rivals = reach.as_ref().and_then(|reach| reach.rivals.as_ref());
        let grants = bearing_on(&inputs.grants, rivals);
        if grants.is_empty() {
            return Ok(Default::default());
        }
        let now = moments.last().copied().unwrap_or_default();
        let reader = Reader::new(*self, &inputs.clusters, (&grants, &tariffs), rivals, now);
        let mut basis = reader.basis(&grants);
        let others = match beside {
            Beside::Holds(but_on) => reader.holds(but_on, &mut basis.without_time_limit)?,
            Beside::Refunds => reader.refunds()?,
        };
        let (mut days, mut exact) = (reader.days()?, reader.idle_hours()?);
        loop {
            let mut meter = Meter::new(&grants, &sites, &tariffs);
            let used = measure(&mut meter, days.iter().chain(&exact));
            let unclear = unclear_days(&meter, &used, moments, &days, &inputs.clusters);
            if unclear.is_empty() {
                let unpriced = meter
                    .unpriced
                    .iter()
                    .map(|(&site, span)| (inputs.clusters[site].clone(), span.clone()));
                basis.unpriced = unpriced.sorted_by(|a, b| a.0.name.cmp(&b.0.name)).collect();
                let others = measure(&mut meter, others.iter());
                let mut rows = work(&meter, [used, others]);
                rows.retain(|row| {
                    reach.as_ref().is_none_or(|it| it.relatives.contains(account_of(row).as_str()))
                });
                return Ok((rows, basis));
            }
            exact.extend(reader.runs_on(&unclear)?);
            days.iter_mut().for_each(|used| used.drop_days(&unclear));
        }
    }
}

/// The grants of some accounts, and the transfers out of those.
fn bearing_on(grants: &[Grant], accounts: Option<&HashSet<&str>>) -> Vec<Grant> {
    let is_own =
        |grant: &Grant| accounts.is_none_or(|it| it.contains(grant.terms.account.as_str()));
    let own: HashSet<&String> = grants.iter().filter(|it| is_own(it)).map(|it| &it.id).collect();
    let is_transfer =
        |grant: &Grant| grant.terms.taken_from.as_ref().is_some_and(|id| own.contains(id));
    grants.iter().filter(|it| is_own(it) || is_transfer(it)).cloned().collect()
}

fn measure<'a>(meter: &mut Meter<'a>, usage: impl Iterator<Item = &'a Used>) -> Reading {
    let mut reading = Reading::default();
    for Used { payer, amounts } in usage {
        let payer = meter.payer(payer);
        for (tres, period, seconds) in amounts {
            meter.measure(payer, tres, period.clone(), *seconds, &mut reading);
        }
    }
    reading
}

/// Those of `days` that have a decisive moment within them.
fn unclear_days(
    meter: &Meter<'_>,
    used: &Reading,
    asked: &[UnixSeconds],
    days: &[Used],
    clusters: &[Cluster],
) -> BTreeSet<AccountDay> {
    let calendars = clusters.iter().map(Cluster::calendar).collect_vec();
    let (mut day_of, mut decisive) = (HashMap::default(), HashSet::default());
    for (payer, at) in Book::decisive_moments(meter, used, asked) {
        let start =
            *day_of.entry((payer.site, at)).or_insert_with(|| calendars[payer.site].day(at).start);
        if start < at && Some(at) < clusters[payer.site].known_until() {
            decisive.insert((payer.site, payer.account.as_deref(), start));
        }
    }
    let mut unclear = BTreeSet::new();
    for Used { payer, amounts } in days.iter().filter(|_| !decisive.is_empty()) {
        for (_, day, _) in amounts {
            if decisive.contains(&(payer.site, payer.account.as_deref(), day.start)) {
                unclear.insert(AccountDay {
                    site: payer.site,
                    account: payer.account.clone(),
                    start: day.start,
                });
            }
        }
    }
    unclear
}
