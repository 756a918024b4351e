//! Cutting a period where the tree of accounts or a price changes, and writing the pieces in SQL.

use itertools::Itertools;
use jiff::Timestamp;
use jiff::civil::Date;
use sledger_rollup::{Calendar, Period};
use sledger_slurm::time::UnixSeconds;
use sledger_store::Cluster;
use sledger_store::sql::{params, statement};

use crate::{Query, Result};

const SQL: &str = include_str!("../../../../queries/periods.sql");

/// Those of `times` that cut `period`, in order.
pub(crate) fn within(
    period: &Period,
    times: impl IntoIterator<Item = UnixSeconds>,
) -> Vec<UnixSeconds> {
    times.into_iter().filter(|&at| period.start < at && at < period.end).sorted().dedup().collect()
}

pub(crate) fn edges(
    period: &Period,
    cuts: impl IntoIterator<Item = UnixSeconds>,
) -> Vec<UnixSeconds> {
    [&[period.start], &within(period, cuts)[..], &[period.end]].concat()
}

pub(crate) fn moments(times: &[UnixSeconds]) -> String {
    let times = times.iter().filter_map(|&at| Timestamp::from_second(at).ok());
    format!("[{}]", times.map(|at| at.strftime("'%F %T'").to_string()).format(", "))
}

/// Fills in the arguments of `runs_during`.
pub(crate) fn with_periods(sql: &str, edges: &[UnixSeconds], calendar: &Calendar) -> String {
    let days =
        edges.iter().dropping_back(1).map(|&at| format!("'{}'", calendar.date(at))).join(", ");
    sql.replace("$edges", &moments(edges)).replace("$days", &format!("[{days}]"))
}

impl Query<'_> {
    /// The moments within a period at which some account gets a new parent, in order. They are
    /// rounded up to the cluster's hour, since an hour's usage belongs to the tree as it was when
    /// that hour began.
    pub(crate) fn account_moves(
        &self,
        cluster: &Cluster,
        period: &Period,
    ) -> Result<Vec<UnixSeconds>> {
        let moves: Vec<(i64,)> = self.shared_rows(
            statement(SQL, "account_moves"),
            &params!["cluster" => cluster.name.as_str()],
        )?;
        let calendar = cluster.calendar();
        Ok(within(period, moves.into_iter().map(|(at,)| calendar.hour(at - 1).end)))
    }

    /// `period` cut wherever the price of some usage may change.
    pub(crate) fn price_edges(
        &self,
        cluster: &Cluster,
        period: &Period,
    ) -> Result<Vec<UnixSeconds>> {
        let (calendar, params) = (cluster.calendar(), params!["cluster" => cluster.name.as_str()]);
        let days: Vec<(Option<String>,)> =
            self.shared_rows(statement(SQL, "price_changes"), &params)?;
        let days = days.into_iter().filter_map(|(day,)| day?.parse::<Date>().ok());
        let moves = match self.shared_one(statement(SQL, "has_account_prices"), &params)? {
            (true,) => self.account_moves(cluster, period)?,
            (false,) => Vec::new(),
        };
        Ok(edges(period, days.map(|day| calendar.day_of(day).start).chain(moves)))
    }
}
