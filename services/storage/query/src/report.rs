//! The named reports in `queries/reports/`.

use std::collections::BTreeMap;
use std::io;

use arrow::array::RecordBatch;
use itertools::Itertools;
use jiff::Timestamp;
use sledger_billing::Gaps;
use sledger_rollup::reports::{Dimension, ReportName};
use sledger_rollup::{Calendar, Period};
use sledger_slurm::names::ClusterName;
use sledger_slurm::time::{LATEST, UnixSeconds};
use sledger_slurm::tres::ENERGY;

use crate::{Query, Result, totals};
use sledger_store::Cluster;
use sledger_store::sql::{literal, params, statement};

const SQL: &str = include_str!("../../../../queries/report.sql");
const MOST_PERIODS: usize = 20_000;
const MOST_ROWS: usize = 2_000_000;

fn sql_of(report: ReportName) -> &'static str {
    match report {
        ReportName::Usage => include_str!("../../../../queries/reports/usage.sql"),
        ReportName::Accounts => include_str!("../../../../queries/reports/accounts.sql"),
        ReportName::Gpus => include_str!("../../../../queries/reports/gpus.sql"),
        ReportName::NoConsume => include_str!("../../../../queries/reports/no-consume.sql"),
        ReportName::Utilization => include_str!("../../../../queries/reports/utilization.sql"),
        ReportName::Waits => include_str!("../../../../queries/reports/waits.sql"),
        ReportName::Efficiency => include_str!("../../../../queries/reports/efficiency.sql"),
        ReportName::Waste => include_str!("../../../../queries/reports/waste.sql"),
        ReportName::Lost => include_str!("../../../../queries/reports/lost.sql"),
        ReportName::Energy => include_str!("../../../../queries/reports/energy.sql"),
    }
}

/// The comment that opens the report's file.
pub fn report_summary(report: ReportName) -> &'static str {
    sql_of(report).lines().next().unwrap_or_default().trim_start_matches("-- ")
}

#[derive(Clone, Debug)]
pub struct ReportRequest {
    pub report: ReportName,
    pub by: Vec<Dimension>,
    pub cluster: Option<ClusterName>,
    pub period: Period,
    /// Defines the report's days and months.
    pub calendar: Calendar,
}

impl ReportRequest {
    fn covers(&self, cluster: &Cluster) -> bool {
        self.cluster.as_ref().is_none_or(|name| *name == cluster.name)
    }
}

/// The period of a report for which none was given. Only such a report includes undated runs.
const ALL_TIME: Period = 0..LATEST;

impl Query<'_> {
    /// The report's SQL with all parameters filled in, so that a user can copy and run it. It
    /// reads the runs, and only through the macros that the manual describes.
    pub fn report_sql(&self, request: &ReportRequest) -> Result<String> {
        self.filled_in(request, &[])
    }

    /// The rollups of `summed` clusters stand in for their runs wherever they can. They are all of
    /// the report's clusters, or none.
    fn filled_in(&self, request: &ReportRequest, summed: &[Cluster]) -> Result<String> {
        let (first, end): (Option<i64>, i64) = self.one(statement(SQL, "span"), &[])?;
        let from = request.period.start.max(first.unwrap_or(LATEST)).min(LATEST);
        let period = from..request.period.end.min(end).max(from);
        let is_by = |dimension| request.by.contains(&dimension);
        let unit: fn(&Calendar, UnixSeconds) -> Period = match () {
            () if is_by(Dimension::Hour) => Calendar::hour,
            () if is_by(Dimension::Day) => Calendar::day,
            () if is_by(Dimension::Month) => Calendar::month,
            () => |_, _| 0..UnixSeconds::MAX,
        };
        let starts = request.calendar.cut(&period, unit).map(|part| part.start);
        let moves = match sql_of(request.report).contains("$trees") {
            true => {
                let clusters = self.clusters()?.into_iter().filter(|it| request.covers(it));
                let moves: Vec<_> =
                    clusters.map(|it| self.account_moves(&it, &period)).try_collect()?;
                moves.into_iter().kmerge().dedup().collect()
            }
            false => Vec::new(),
        };
        let starts = starts.take(MOST_PERIODS + 1).merge(moves.iter().copied()).dedup();
        let edges = starts.chain([period.end]).collect_vec();
        if edges.len() > MOST_PERIODS + 1 {
            return Err(too_large(MOST_PERIODS, ReportSize::Periods).into());
        }
        let by: String = request.by.iter().map(|it| format!("\"{it}\",")).collect();
        let with_undated = request.period == ALL_TIME;
        let sql = totals::through_rollups(sql_of(request.report), summed, &edges, with_undated);
        let sql = with_periods(&sql, &edges, &request.calendar);
        let sql = sql.replace("$trees", &moments(&[&[period.start], &moves[..]].concat()));
        let sql = if by.is_empty() {
            sql.lines().filter(|line| line.trim() != "{by}").join("\n")
        } else {
            sql
        };
        let cluster = request.cluster.as_deref().map_or("NULL".into(), literal);
        Ok(sql
            .trim_end()
            .replace("{by}", &by)
            .replace("$with_undated", &with_undated.to_string())
            .replace("$cluster", &cluster))
    }

    /// The moments within a period at which some account gets a new parent, in order. They are
    /// rounded up to the cluster's hour, since an hour's usage belongs to the tree as it was when
    /// that hour began.
    pub(crate) fn account_moves(
        &self,
        cluster: &Cluster,
        period: &Period,
    ) -> Result<Vec<UnixSeconds>> {
        let moves: Vec<(i64,)> = self
            .rows(statement(SQL, "account_moves"), &params!["cluster" => cluster.name.as_str()])?;
        let calendar = cluster.calendar();
        let hours = moves.into_iter().map(|(at,)| calendar.hour(at - 1).end);
        Ok(hours.filter(|&at| period.start < at && at < period.end).sorted().dedup().collect())
    }

    /// Reads the whole answer into memory, so that a slow reader does not delay other reports.
    pub fn report(&self, request: &ReportRequest) -> Result<Vec<RecordBatch>> {
        let _turn = self.wait_for_turn();
        let (mut batches, mut rows) = (Vec::new(), 0);
        let needs_runs = request.by.iter().any(|it| [Dimension::Job, Dimension::Hour].contains(it));
        let mut summed = self.clusters()?;
        summed.retain(|it| !needs_runs && request.covers(it));
        self.stream(&self.filled_in(request, &summed)?, &[], &mut |batch| {
            rows += batch.num_rows();
            batches.push(batch);
            if rows > MOST_ROWS { Err(too_large(MOST_ROWS, ReportSize::Rows)) } else { Ok(()) }
        })?;
        Ok(batches)
    }

    /// For each cluster, counts the runs that totals of the TRES in `needed` would leave out.
    pub fn gaps(
        &self,
        cluster: Option<&ClusterName>,
        period: &Period,
        needed: &[impl AsRef<str>],
    ) -> Result<BTreeMap<ClusterName, Gaps>> {
        let _turn = self.wait_for_turn();
        let params = params![
            "cluster" => cluster.map(ClusterName::as_str), "from" => period.start, "to" => period.end, "with_undated" => *period == ALL_TIME,
            "with_energy" => needed.iter().any(|tres| tres.as_ref() == ENERGY),
        ];
        let rows = self.rows(statement(SQL, "gaps"), &params)?.into_iter();
        let named = rows.map(|(cluster, times, cpus, nodes, gpus, billing, memory, energy)| {
            (
                ClusterName::as_stored::<String>(cluster),
                Gaps { times, cpus, nodes, gpus, billing, memory, energy },
            )
        });
        Ok(named.collect())
    }
}

#[derive(Clone, Copy, Debug)]
pub enum ReportSize {
    Periods,
    Rows,
}

/// It is wrapped in an `io::Error`, since that is the only way for a sink to stop a query.
#[derive(Debug, thiserror::Error)]
#[error("the report has over {most} {of:?}")]
pub struct ReportTooLarge {
    pub most: usize,
    pub of: ReportSize,
}

fn too_large(most: usize, of: ReportSize) -> io::Error {
    io::Error::other(ReportTooLarge { most, of })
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
