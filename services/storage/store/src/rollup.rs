//! Keeping the rollups current: each day that a change touches is summed again, and then its month.

use foldhash::HashMap;
use itertools::Itertools;
use sledger_events::Text;
use sledger_fairshare::WhatIf;
use sledger_rollup::{Calendar, Catalog, Payer, PayerId, Period, Totals, TresId, TresSeconds, Use};
use sledger_slurm::time::UnixSeconds;

use crate::charges::View;
use crate::columns::Columns;
use crate::fairshare::DailyUsage;
use crate::sql::{params, statement};
use crate::{Cells, Cluster, Result, Store};

pub(crate) const SQL: &str = include_str!("../../../../queries/store/rollup.sql");
const ALL_TIME: Period = UnixSeconds::MIN + 1..UnixSeconds::MAX;
/// The tables of hourly and daily sums, which are replaced a day at a time.
const DAILY_TABLES: [&str; 5] = ["hours", "days", "share_days", "dates", "utilization"];

/// A catalog, and how many of its payers and TRES are already in the store.
pub type StoredCatalog = (Catalog, (usize, usize));
type UsageRow = (UnixSeconds, (PayerId, TresId), TresSeconds);

impl Store {
    pub(crate) fn roll_up(&self, touched: &[String]) -> Result<()> {
        let before = self.clusters()?;
        let clusters = self.refresh_clusters(&before, touched)?;
        // Discard the sums of a cluster whose time zone has changed, or that has no runs left.
        let (kept, void): (Vec<_>, Vec<_>) = before.iter().partition(|old| {
            let mut same = clusters
                .iter()
                .filter(|new| (&new.name, &new.timezone) == (&old.name, &old.timezone));
            same.any(|new| new.last_seen.is_some())
        });
        for (cluster, table) in
            void.iter().cartesian_product(DAILY_TABLES.iter().chain(&["months"]))
        {
            self.delete_sums(table, &cluster.name, &ALL_TIME)?;
        }
        for cluster in &clusters {
            let old = kept.iter().find(|old| old.name == cluster.name);
            self.roll_up_cluster(cluster, old.and_then(|old| old.rolled_until()))?;
        }
        Ok(())
    }

    fn roll_up_cluster(&self, cluster: &Cluster, was_until: Option<UnixSeconds>) -> Result<()> {
        let Some(until) = cluster.rolled_until() else { return Ok(()) };
        let params = params!["cluster" => cluster.name.as_str(), "until" => until];
        if was_until.is_none() {
            self.execute(statement(SQL, "note_everything"), &params)?;
        }
        let changed: Vec<(i64, i64)> = self.rows(statement(SQL, "changed"), &params)?;
        let moved = was_until.map(|was_until| (was_until.min(until), was_until.max(until)));
        let calendar = cluster.calendar();
        let days = changed_days(changed.into_iter().chain(moved), &calendar);
        if days.is_empty() {
            return Ok(());
        }
        let kept = self.catalogs.borrow_mut().remove(cluster.name.as_str());
        let (mut catalog, stored) = kept.map_or_else(|| self.catalog(&cluster.name), Ok)?;
        let policy = self.policy(cluster, &WhatIf::default())?;
        let spans = days.iter().flat_map(|days| calendar.cut(days, Calendar::month)).collect_vec();
        for in_month in spans.chunk_by(|a, b| calendar.month(a.start) == calendar.month(b.start)) {
            for days in in_month {
                let view = View::new(false, until);
                let mut shares = DailyUsage::new(&policy, &calendar, days);
                let hours = self.sum_hours(
                    cluster,
                    &(days.start..days.end.min(until)),
                    view,
                    &mut catalog,
                    &mut |run, catalog| shares.add(run, catalog),
                )?;
                DAILY_TABLES
                    .iter()
                    .try_for_each(|table| self.delete_sums(table, &cluster.name, days))?;
                self.add_sums(&cluster.name, &calendar, &hours)?;
                self.add_share_days(&cluster.name, &shares)?;
            }
            let month = calendar.month(in_month[0].start);
            self.delete_sums("months", &cluster.name, &month)?;
            let date = calendar.date(month.start).to_string();
            let params = params!["cluster" => cluster.name.as_str(), "from" => month.start, "to" => month.end, "date" => date];
            self.execute(statement(SQL, "sum_month"), &params)?;
            self.execute(statement(SQL, "name_month"), &params)?;
        }
        self.extend_catalog(&cluster.name, &catalog, stored)?;
        let stored = (catalog.payers.len(), catalog.tres.len());
        self.catalogs.borrow_mut().insert(cluster.name.to_string(), (catalog, stored));
        Ok(())
    }

    fn delete_sums(&self, table: &str, cluster: &str, period: &Period) -> Result<()> {
        let params = params!["cluster" => cluster, "from" => period.start, "to" => period.end];
        self.execute(&statement(SQL, "delete").replace("{table}", table), &params).map(drop)
    }

    fn add_sums(&self, cluster: &str, calendar: &Calendar, hours: &[Totals]) -> Result<()> {
        let (mut hourly, mut daily, mut dates, mut utilization) = (vec![], vec![], vec![], vec![]);
        for (day, hours) in &hours.iter().chunk_by(|totals| calendar.day(totals.hour).start) {
            let mut sums: HashMap<_, TresSeconds> = HashMap::default();
            for totals in hours {
                hourly.extend(sorted_usage_rows(totals.hour, &totals.usage));
                totals
                    .usage
                    .iter()
                    .for_each(|(key, seconds)| *sums.entry(*key).or_default() += seconds);
                utilization.extend(totals.utilization.iter().map(|row| (totals.hour, day, row)));
            }
            daily.extend(sorted_usage_rows(day, &sums));
            dates.push(day);
        }
        for (table, rows) in [("hours", hourly), ("days", daily)] {
            let columns = Columns::of(&rows)
                .constant("cluster", cluster)
                .int("period", |row| row.0)
                .uint("payer", |row| row.1.0)
                .uint("tres_id", |row| row.1.1)
                .seconds("seconds", |row| row.2);
            self.append(table, &columns.finish())?;
        }
        let dates = Columns::of(&dates)
            .constant("cluster", cluster)
            .int("period", |day| *day)
            .owned_text("date", |day| Some(calendar.date(*day).to_string()));
        self.append("dates", &dates.finish())?;
        let utilization = Columns::of(&utilization)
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

    /// Every TRES that has appeared in the cluster's rollups.
    pub fn tres_names(&self, cluster: &str) -> Result<Vec<String>> {
        self.map_rows(statement(SQL, "tres_names"), &params!["cluster" => cluster], |row| {
            row.get(0)
        })
    }

    /// The ids of payers and TRES that the stored rollups use.
    pub fn catalog(&self, cluster: &str) -> Result<StoredCatalog> {
        let (mut catalog, params) = (Catalog::default(), params!["cluster" => cluster]);
        let tres = self.tres_names(cluster)?;
        catalog.tres.extend(tres.iter().map(Text::from));
        self.stream(statement(SQL, "payers"), &params, &mut |batch| {
            let [kind, account, user, partition, qos, wckey, reservation] =
                ["kind", "account", "user_name", "partition", "qos", "wckey", "reservation"]
                    .map(|name| Cells::of(&batch, name).text());
            catalog.payers.extend((0..batch.num_rows()).map(|row| {
                Payer {
                    kind: Use::ALL
                        .into_iter()
                        .find(|known| Some(known.name()) == kind(row))
                        .expect("we wrote it"),
                    account: account(row).map(Text::from),
                    user: user(row).map(Text::from),
                    partition: partition(row).map(Text::from),
                    qos: qos(row).map(Text::from),
                    wckey: wckey(row).map(Text::from),
                    reservation: reservation(row).map(Text::from),
                }
            }));
            Ok(())
        })?;
        let stored = (catalog.payers.len(), tres.len());
        Ok((catalog, stored))
    }

    fn extend_catalog(
        &self,
        cluster: &str,
        catalog: &Catalog,
        stored: (usize, usize),
    ) -> Result<()> {
        let payers = (0..).zip(&catalog.payers).skip(stored.0).collect_vec();
        let payers = Columns::of(&payers)
            .constant("cluster", cluster)
            .uint("payer", |(id, _)| *id)
            .text("kind", |(_, payer)| payer.kind.name())
            .text("account", |(_, payer)| payer.account.as_deref())
            .text("user_name", |(_, payer)| payer.user.as_deref())
            .text("partition", |(_, payer)| payer.partition.as_deref())
            .text("qos", |(_, payer)| payer.qos.as_deref())
            .text("wckey", |(_, payer)| payer.wckey.as_deref())
            .text("reservation", |(_, payer)| payer.reservation.as_deref());
        self.append("payers", &payers.finish())?;
        let tres = (0..).zip(&catalog.tres).skip(stored.1).collect_vec();
        let tres = Columns::of(&tres)
            .constant("cluster", cluster)
            .uint("tres_id", |(id, _)| *id)
            .text("tres", |(_, name)| name.as_str());
        self.append("tres_names", &tres.finish())
    }
}

/// Sorted rows compress well.
fn sorted_usage_rows(
    period: UnixSeconds,
    sums: &HashMap<(PayerId, TresId), TresSeconds>,
) -> impl Iterator<Item = UsageRow> {
    sums.iter().map(|(key, seconds)| (period, *key, *seconds)).sorted_unstable_by_key(|row| row.1)
}

/// The whole days that some periods overlap, with consecutive days merged into one period.
fn changed_days(periods: impl Iterator<Item = (i64, i64)>, calendar: &Calendar) -> Vec<Period> {
    let days = periods
        .filter(|(from, until)| from < until)
        .map(|(from, until)| calendar.day(from).start..calendar.day(until - 1).end);
    days.sorted_by_key(|days| days.start)
        .coalesce(|a, b| if b.start <= a.end { Ok(a.start..a.end.max(b.end)) } else { Err((a, b)) })
        .collect()
}

#[cfg(test)]
mod tests {
    use jiff::tz::TimeZone;

    use super::*;

    #[test]
    fn only_the_days_that_are_touched_are_summed_again() {
        const DAY: i64 = 86_400;
        let periods = [
            (10 * DAY + 5, 11 * DAY),
            (3 * DAY - 1, 3 * DAY + 1),
            (11 * DAY + 9, 11 * DAY + 10),
            (20 * DAY, 20 * DAY),
        ];

        let days = changed_days(periods.into_iter(), &Calendar(TimeZone::UTC));

        assert_eq!(days, [2 * DAY..4 * DAY, 10 * DAY..12 * DAY]);
    }
}
