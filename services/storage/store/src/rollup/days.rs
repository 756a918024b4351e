//! What is summed by the day and not by the hour: fair-share's usage, and counts of runs.

use foldhash::HashMap;
use itertools::Itertools;
use sledger_fairshare::{Policy, WhatIf};
use sledger_rollup::{Calendar, Catalog, PayerId, Period, Run, TresId};
use sledger_slurm::tres::{BILLING, CPU, NODE};

use super::SQL;
use crate::charges::View;
use crate::columns::Columns;
use crate::sql::{params, statement};
use crate::{Cluster, Result, Store};

/// One payer's day.
#[derive(Default)]
struct Sums {
    /// Decayed to the end of the day.
    share_usage: f64,
    begun: i64,
    carried_over: i64,
    /// Whether any of the runs has a known number of CPUs, nodes, billing and GPUs.
    has_counts: [bool; 4],
}

pub struct DailySums<'a> {
    policy: &'a Policy,
    counted_tres: [TresId; 3],
    /// The days that are being replaced, in order.
    replaced: &'a [Period],
    /// Those of them that come before the cluster's latest day.
    days: Vec<(Period, HashMap<PayerId, Sums>)>,
}

impl<'a> DailySums<'a> {
    pub fn new(
        policy: &'a Policy,
        days: &'a [Period],
        cluster: &Cluster,
        catalog: &mut Catalog,
    ) -> Self {
        let counted_until = cluster.counted_until();
        let past = days.iter().filter(|day| Some(day.end) <= counted_until);
        Self {
            policy,
            counted_tres: [CPU, NODE, BILLING].map(|name| catalog.tres_id(name)),
            replaced: days,
            days: past.map(|day| (day.clone(), HashMap::default())).collect(),
        }
    }

    pub fn add(&mut self, run: &Run<'_>, catalog: &mut Catalog) {
        let (held, lifetime) = (&run.held.period, run.held.lifetime());
        let first = self.days.partition_point(|(day, _)| day.end <= lifetime.start);
        let mut days = self.days[first..]
            .iter_mut()
            .take_while(|(day, _)| day.start < lifetime.end)
            .peekable();
        let Some(payer) = days.peek().map(|_| catalog.payer_id(&run.payer)) else { return };
        let [has_cpus, has_nodes, has_billing] =
            self.counted_tres.map(|tres| run.count(tres).is_some());
        for (day, payers) in days {
            let sums = payers.entry(payer).or_default();
            sums.share_usage +=
                run.billing_rate * self.policy.accrued(run.payer.qos.as_deref(), held, day);
            *if held.start >= day.start { &mut sums.begun } else { &mut sums.carried_over } += 1;
            let counts = [has_cpus, has_nodes, has_billing, run.has_gpu_count];
            sums.has_counts.iter_mut().zip(counts).for_each(|(has_any, has)| *has_any |= has);
        }
    }
}

impl Store {
    /// Sums whole days anew, without their hours.
    pub(super) fn count_anew(
        &self,
        cluster: &Cluster,
        stale: &[Period],
        catalog: &mut Catalog,
    ) -> Result<()> {
        if stale.is_empty() {
            return Ok(());
        }
        let (calendar, policy) = (cluster.calendar(), self.policy(cluster, &WhatIf::default())?);
        for span in stale.iter().flat_map(|days| calendar.cut(days, Calendar::month)) {
            let days = calendar.cut(&span, Calendar::day).collect_vec();
            let mut daily = DailySums::new(&policy, &days, cluster, catalog);
            self.each_charge_in(
                &cluster.name,
                &span,
                View::new(false, span.end),
                catalog,
                &mut |run, _, catalog| daily.add(run, catalog),
            )?;
            self.replace_daily_sums(&cluster.name, &daily)?;
        }
        Ok(())
    }

    pub(super) fn replace_daily_sums(&self, cluster: &str, daily: &DailySums<'_>) -> Result<()> {
        let join =
            |a: Period, b: Period| if a.end == b.start { Ok(a.start..b.end) } else { Err((a, b)) };
        for days in daily.replaced.iter().cloned().coalesce(join) {
            ["share_days", "run_days"]
                .iter()
                .try_for_each(|table| self.delete_sums(table, cluster, &days))?;
        }
        let rows = daily.days.iter().flat_map(|(day, payers)| {
            payers
                .iter()
                .sorted_by_key(|(payer, _)| **payer)
                .map(move |(payer, sums)| (day, *payer, sums))
        });
        let mut rows = rows.collect_vec();
        let counts = Columns::of(&rows)
            .constant("cluster", cluster)
            .int("period", |(day, ..)| day.start)
            .uint("payer", |(_, payer, _)| *payer)
            .int("begun", |(.., sums)| sums.begun)
            .int("carried_over", |(.., sums)| sums.carried_over)
            .flag("has_cpus", |(.., sums)| sums.has_counts[0])
            .flag("has_nodes", |(.., sums)| sums.has_counts[1])
            .flag("has_billing", |(.., sums)| sums.has_counts[2])
            .flag("has_gpus", |(.., sums)| sums.has_counts[3]);
        self.append("run_days", &counts.finish())?;
        rows.retain(|(.., sums)| sums.share_usage > 0.0);
        let shares = Columns::of(&rows)
            .constant("cluster", cluster)
            .int("period", |(day, ..)| day.start)
            .int("until", |(day, ..)| day.end)
            .uint("payer", |(_, payer, _)| *payer)
            .float("usage", |(.., sums)| sums.share_usage);
        self.append("share_days", &shares.finish())
    }

    /// Adds up the counts of each month that has any of `days`.
    pub(super) fn sum_counted_months(&self, cluster: &Cluster, days: &[Period]) -> Result<()> {
        let calendar = cluster.calendar();
        let parts = days.iter().flat_map(|days| calendar.cut(days, Calendar::month));
        for month in parts.map(|part| calendar.month(part.start)).dedup() {
            self.delete_sums("run_months", &cluster.name, &month)?;
            let params = params!["cluster" => cluster.name.as_str(), "from" => month.start, "to" => month.end];
            self.execute(statement(SQL, "count_month"), &params)?;
        }
        Ok(())
    }
}
