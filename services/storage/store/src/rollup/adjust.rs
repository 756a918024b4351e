//! Adjusting the stored sums by what changed runs have gained or lost.

use itertools::Itertools;
use sledger_rollup::{Adjustment, Calendar, Charge, Difference, Period, Rollup, Rules};

use super::{SQL, StoredCatalog};
use crate::columns::Columns;
use crate::sql::{params, statement};
use crate::{Cluster, Result, Store};

/// A run as it was and as it is, and where the two differ.
pub type ChangedRun<'a> = ([Option<&'a Charge>; 2], Difference);

impl Store {
    /// `periods` are whole hours, in order, whose stored sums are right for the runs as they were.
    pub(super) fn adjust(
        &self,
        cluster: &Cluster,
        periods: &[Period],
        runs: &[ChangedRun<'_>],
        stored: &mut StoredCatalog,
    ) -> Result<()> {
        let calendar = cluster.calendar();
        let spans =
            periods.iter().flat_map(|hours| calendar.cut(hours, Calendar::month)).collect_vec();
        for in_month in spans.chunk_by(|a, b| calendar.month(a.start) == calendar.month(b.start)) {
            let hull = in_month[0].start..in_month[in_month.len() - 1].end;
            let site = self.site_in(&cluster.name, &hull, &mut stored.catalog)?;
            let mut rollup = Rollup::new(&calendar, &hull, &site, Rules::Exact);
            for (versions, difference) in runs {
                rollup.replace(*versions, difference, &mut stored.catalog);
            }
            rollup.keep_only(in_month);
            let mut claims = match rollup.changes_claims() {
                true => self.claims(&cluster.name, &hull)?,
                false => Default::default(),
            };
            let hours = rollup
                .adjustments(|hour| claims.remove(&hour).unwrap_or_default(), &mut stored.catalog);
            let days = hours.iter().map(|it| calendar.day(it.hour).start);
            self.add_dates(&cluster.name, &calendar, days, stored)?;
            self.adjust_usage(&cluster.name, &calendar, &hours)?;
            self.replace_settled_hours(&cluster.name, &calendar, &hours)?;
        }
        Ok(())
    }

    /// `hours` are in one month, in order.
    fn adjust_usage(&self, cluster: &str, calendar: &Calendar, hours: &[Adjustment]) -> Result<()> {
        let rows = hours.iter().flat_map(|it| {
            let periods = [it.hour, calendar.day(it.hour).start, calendar.month(it.hour).start];
            it.usage.iter().sorted_unstable().map(move |(key, seconds)| (periods, key, seconds))
        });
        let rows = rows.collect_vec();
        let Some((first_periods, ..)) = rows.first() else { return Ok(()) };
        let columns = Columns::of(&rows)
            .int("hours", |(periods, ..)| periods[0])
            .int("days", |(periods, ..)| periods[1])
            .int("months", |(periods, ..)| periods[2])
            .uint("payer", |(_, (payer, _), _)| *payer)
            .uint("tres_id", |(_, (_, tres), _)| *tres)
            .seconds("seconds", |(.., seconds)| **seconds);
        self.run_script(statement(SQL, "stage"))?;
        self.append_to_temporary("adjustments", columns.finish())?;
        for (table, from) in ["hours", "days", "months"].into_iter().zip(first_periods) {
            let sql = statement(SQL, "adjust").replace("{table}", table);
            self.execute(&sql, &params!["cluster" => cluster, "from" => from])?;
        }
        Ok(())
    }

    fn replace_settled_hours(
        &self,
        cluster: &str,
        calendar: &Calendar,
        hours: &[Adjustment],
    ) -> Result<()> {
        let settled = hours.iter().filter_map(|it| {
            let (claims, utilization) = it.settled.as_ref()?;
            Some((it.hour, claims, &utilization[..]))
        });
        let settled = settled.collect_vec();
        let Some((from, ..)) = settled.first() else { return Ok(()) };
        let sql = statement(SQL, "delete_hours")
            .replace("{hours}", &settled.iter().map(|it| it.0).join(", "));
        for table in ["claims", "utilization"] {
            self.execute(
                &sql.replace("{table}", table),
                &params!["cluster" => cluster, "from" => from],
            )?;
        }
        self.add_settled_hours(cluster, calendar, &settled)
    }
}
