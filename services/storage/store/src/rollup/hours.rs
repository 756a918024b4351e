//! Summing hours anew from their runs, and then their days and months.

use foldhash::HashMap;
use itertools::Itertools;
use sledger_fairshare::WhatIf;
use sledger_rollup::{Calendar, Claim, Claims, Period, Totals, Usage, Utilization, add_to};
use sledger_slurm::time::UnixSeconds;

use super::days::DailySums;
use super::{SQL, StoredCatalog};
use crate::charges::View;
use crate::columns::Columns;
use crate::sql::{params, statement};
use crate::{Cells, Cluster, Result, Store};

/// About as many hourly sums are made at once. A small site's month has fewer, and a large site's
/// day nearly as many.
const ROWS_AT_ONCE: usize = 1 << 19;

impl Store {
    /// Sums the `stale` hours. Those of `stale_days` that lie wholly among them are counted from the
    /// same reading of the runs, and returned.
    pub(super) fn sum_anew(
        &self,
        cluster: &Cluster,
        stale: &[Period],
        stale_days: &[Period],
        stored: &mut StoredCatalog,
    ) -> Result<Vec<Period>> {
        let Some(until) = cluster.rolled_until().filter(|_| !stale.is_empty()) else {
            return Ok(Vec::new());
        };
        let (calendar, policy) = (cluster.calendar(), self.policy(cluster, &WhatIf::default())?);
        let (mut counted, mut days_at_once) = (Vec::new(), 1);
        let spans =
            stale.iter().flat_map(|hours| calendar.cut(hours, Calendar::month)).collect_vec();
        for in_month in spans.chunk_by(|a, b| calendar.month(a.start) == calendar.month(b.start)) {
            for mut rest in in_month.iter().cloned() {
                while let Some(last) = calendar.cut(&rest, Calendar::day).take(days_at_once).last()
                {
                    let hours = std::mem::replace(&mut rest.start, last.end)..last.end;
                    let days = calendar.whole(&hours, Calendar::day);
                    let is_stale =
                        |day: &Period| stale_days.iter().any(|it| it.contains(&day.start));
                    let days = calendar.cut(&days, Calendar::day).filter(is_stale).collect_vec();
                    let mut daily = DailySums::new(&policy, &days, cluster, &mut stored.catalog);
                    let totals = self.sum_hours(
                        cluster,
                        &(hours.start..hours.end.min(until)),
                        View::new(false, until),
                        &mut stored.catalog,
                        &mut |run, catalog| daily.add(run, catalog),
                    )?;
                    self.replace_hours(&cluster.name, &calendar, &hours, &totals, stored)?;
                    self.replace_daily_sums(&cluster.name, &daily)?;
                    counted.extend(days);
                    let rows: usize = totals.iter().map(|hour| hour.usage.len()).sum();
                    days_at_once = (ROWS_AT_ONCE * totals.len() / 24 / rows.max(1))
                        .clamp(1, 2 * days_at_once)
                        .min(31);
                }
            }
            self.sum_up(&cluster.name, ["months", "days"], &calendar.month(in_month[0].start))?;
        }
        Ok(counted)
    }

    fn replace_hours(
        &self,
        cluster: &str,
        calendar: &Calendar,
        period: &Period,
        hours: &[Totals],
        stored: &mut StoredCatalog,
    ) -> Result<()> {
        for table in ["hours", "claims", "utilization"] {
            self.delete_sums(table, cluster, period)?;
        }
        self.add_usage("hours", cluster, hours.iter().map(|it| (it.hour, &it.usage)))?;
        let settled = hours.iter().map(|it| (it.hour, &it.claims, &it.utilization[..]));
        self.add_settled_hours(cluster, calendar, &settled.collect_vec())?;

        let (whole, mut days) = (calendar.whole(period, Calendar::day), Vec::new());
        for (day, hours) in &hours.iter().chunk_by(|totals| calendar.day(totals.hour).start) {
            let mut sums = Usage::default();
            hours
                .flat_map(|it| &it.usage)
                .for_each(|(key, seconds)| add_to(&mut sums, *key, *seconds));
            days.push((day, sums));
        }
        self.add_dates(cluster, calendar, days.iter().map(|(day, _)| *day), stored)?;
        self.delete_sums("days", cluster, &whole)?;
        let whole_days = days.iter().filter(|(day, _)| whole.contains(day));
        self.add_usage("days", cluster, whole_days.map(|(day, sums)| (*day, sums)))?;
        let ends = [period.start, period.end - 1].into_iter().filter(|at| !whole.contains(at));
        ends.map(|at| calendar.day(at))
            .dedup()
            .try_for_each(|day| self.sum_up(cluster, ["days", "hours"], &day))
    }

    /// Replaces one period of a table with the sum of its parts in another.
    fn sum_up(&self, cluster: &str, [table, parts]: [&str; 2], period: &Period) -> Result<()> {
        self.delete_sums(table, cluster, period)?;
        let sql = statement(SQL, "sum_up").replace("{table}", table).replace("{parts}", parts);
        self.execute(
            &sql,
            &params!["cluster" => cluster, "from" => period.start, "to" => period.end],
        )
        .map(drop)
    }

    fn add_usage<'a>(
        &self,
        table: &str,
        cluster: &str,
        periods: impl Iterator<Item = (UnixSeconds, &'a Usage)>,
    ) -> Result<()> {
        // Sorted rows compress well.
        let rows = periods.flat_map(|(period, sums)| {
            sums.iter()
                .map(move |(key, seconds)| (period, *key, *seconds))
                .sorted_unstable_by_key(|row| row.1)
        });
        let rows = rows.collect_vec();
        let columns = Columns::of(&rows)
            .constant("cluster", cluster)
            .int("period", |row| row.0)
            .uint("payer", |row| row.1.0)
            .uint("tres_id", |row| row.1.1)
            .seconds("seconds", |row| row.2);
        self.append(table, &columns.finish())
    }

    pub(super) fn add_settled_hours(
        &self,
        cluster: &str,
        calendar: &Calendar,
        hours: &[(UnixSeconds, &Claims, &[Utilization])],
    ) -> Result<()> {
        let claims = hours
            .iter()
            .flat_map(|(hour, claims, _)| claims.iter().sorted().map(move |it| (*hour, it)));
        let claims = claims.collect_vec();
        let claims = Columns::of(&claims)
            .constant("cluster", cluster)
            .int("period", |(hour, _)| *hour)
            .text("kind", |(_, ((claim, _), _))| parts_of(*claim).0)
            .uint("position", |(_, ((claim, _), _))| parts_of(*claim).1)
            .uint("tres_id", |(_, ((_, tres), _))| *tres)
            .seconds("seconds", |(_, (_, seconds))| **seconds);
        self.append("claims", &claims.finish())?;
        let rows = hours.iter().flat_map(|&(hour, _, rows)| {
            let day = calendar.day(hour).start;
            rows.iter().map(move |row| (hour, day, row))
        });
        let rows = rows.collect_vec();
        let utilization = Columns::of(&rows)
            .constant("cluster", cluster)
            .int("period", |row| row.0)
            .int("day", |row| row.1)
            .uint("tres_id", |row| row.2.tres)
            .count("count", |row| Some(row.2.count))
            .seconds("allocated", |row| row.2.allocated)
            .seconds("down", |row| row.2.down)
            .seconds("planned_down", |row| row.2.planned_down)
            .seconds("planned", |row| row.2.planned)
            .seconds("idle", |row| row.2.idle)
            .seconds("overcommitted", |row| row.2.overcommitted);
        self.append("utilization", &utilization.finish())
    }

    /// The stored claims of each hour in `period`.
    pub(super) fn claims(
        &self,
        cluster: &str,
        period: &Period,
    ) -> Result<HashMap<UnixSeconds, Claims>> {
        let mut hours: HashMap<UnixSeconds, Claims> = HashMap::default();
        let params = params!["cluster" => cluster, "from" => period.start, "to" => period.end];
        for batch in self.batches(statement(SQL, "claims"), &params)? {
            let cells = |name| Cells::of(&batch, name);
            let (hour, kind, seconds) =
                (cells("period").int(), cells("kind").text(), cells("seconds").seconds());
            let (position, tres) = (cells("position").uint(), cells("tres_id").uint());
            let rows = (0..batch.num_rows()).filter_map(|row| {
                Some((
                    hour(row)?,
                    (claim_of(kind(row)?, position(row)?)?, tres(row)?),
                    seconds(row)?,
                ))
            });
            rows.for_each(|(hour, key, seconds)| {
                add_to(hours.entry(hour).or_default(), key, seconds)
            });
        }
        Ok(hours)
    }
}

/// A claim's `kind` and `position` in the store.
fn parts_of(claim: Claim) -> (&'static str, u32) {
    match claim {
        Claim::Allocated => ("allocated", 0),
        Claim::Planned => ("planned", 0),
        Claim::Reservation(position) => ("reservation", position),
        Claim::Outage(position) => ("outage", position),
    }
}

fn claim_of(kind: &str, position: u32) -> Option<Claim> {
    let all =
        [Claim::Allocated, Claim::Planned, Claim::Reservation(position), Claim::Outage(position)];
    all.into_iter().find(|&claim| parts_of(claim).0 == kind)
}
