//! The named reports in `queries/reports/`.

use std::collections::BTreeMap;
use std::io;

use arrow::array::RecordBatch;
use itertools::Itertools;
use jiff::Timestamp;
use sledger_rollup::{Calendar, Period};
use sledger_slurm::time::{LATEST, UnixSeconds};
use sledger_slurm::tres::ENERGY;

use crate::sql::{literal, params, statement};
use crate::{Result, Store};

const SQL: &str = include_str!("../../../../queries/report.sql");
const MOST_PERIODS: usize = 20_000;
const MOST_ROWS: usize = 2_000_000;

#[derive(Clone, Copy, Debug)]
pub struct Report {
    pub name: &'static str,
    /// What it can be broken down by.
    pub dimensions: &'static [Dimension],
    sql: &'static str,
}

macro_rules! report {
    ($name:literal, $dimensions:expr) => {
        Report {
            name: $name,
            dimensions: $dimensions,
            sql: include_str!(concat!("../../../../queries/reports/", $name, ".sql")),
        }
    };
}

pub const REPORTS: [Report; 10] = {
    use Dimension::*;
    [
        report!("usage", &Dimension::ALL),
        report!("accounts", &[Partition, Qos, Hour, Day, Month]),
        report!("gpus", &Dimension::ALL),
        report!("no-consume", &[Cluster, Account, Partition, Qos, Hour, Day, Month]),
        report!("utilization", &[Cluster, Hour, Day, Month]),
        report!("waits", &Dimension::ALL),
        report!("efficiency", &Dimension::ALL),
        report!("waste", &[]),
        report!("lost", &Dimension::ALL),
        report!("energy", &Dimension::ALL),
    ]
};

impl Report {
    /// The comment that opens its file.
    pub fn summary(&self) -> &'static str {
        self.sql.lines().next().unwrap_or_default().trim_start_matches("-- ")
    }
}

/// What a report can be broken down by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dimension {
    Cluster,
    Account,
    User,
    Partition,
    Qos,
    Job,
    Hour,
    Day,
    Month,
}

impl Dimension {
    pub const ALL: [Self; 9] = {
        use Dimension::*;
        [Cluster, Account, User, Partition, Qos, Job, Hour, Day, Month]
    };

    pub fn name(self) -> &'static str {
        ["cluster", "account", "user", "partition", "qos", "job", "hour", "day", "month"]
            [self as usize]
    }
}

#[derive(Clone, Debug)]
pub struct ReportRequest {
    pub report: Report,
    pub by: Vec<Dimension>,
    pub cluster: Option<String>,
    pub period: Period,
    /// Whose days and months are meant.
    pub calendar: Calendar,
}

/// Where a report has no period, it also has the runs that cannot be placed in time.
const ALL_TIME: Period = 0..LATEST;

/// How many runs a total leaves out, for want of each value.
#[derive(Default)]
pub struct Gaps {
    pub times: u64,
    pub cpus: u64,
    pub nodes: u64,
    pub gpus: u64,
    pub billing: u64,
    pub memory: u64,
    pub energy: u64,
}

impl Store {
    /// A query that needs nothing else, so that it can be copied.
    pub fn report_sql(&self, request: &ReportRequest) -> Result<String> {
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
        let moves = match request.report.sql.contains("$trees") {
            true => self.account_moves(request.cluster.as_deref(), &period, &request.calendar)?,
            false => Vec::new(),
        };
        let starts = starts.take(MOST_PERIODS + 1).merge(moves.iter().copied()).dedup();
        let edges = starts.chain([period.end]).collect_vec();
        if edges.len() > MOST_PERIODS + 1 {
            return Err(too_large(format!("{MOST_PERIODS} periods")).into());
        }
        let by: String = request.by.iter().map(|it| format!("\"{}\",", it.name())).collect();
        let sql = with_periods(request.report.sql, &edges, &request.calendar);
        let sql = sql.replace("$trees", &moments(&[&[period.start], &moves[..]].concat()));
        let sql = if by.is_empty() {
            sql.lines().filter(|line| line.trim() != "{by}").join("\n")
        } else {
            sql
        };
        let with_undated = (request.period == ALL_TIME).to_string();
        let cluster = request.cluster.as_deref().map_or("NULL".into(), literal);
        Ok(sql
            .trim_end()
            .replace("{by}", &by)
            .replace("$with_undated", &with_undated)
            .replace("$cluster", &cluster))
    }

    /// In order, the moments within a period from which some account has another parent. An hour's
    /// usage belongs to the tree as it was when that hour began.
    pub(crate) fn account_moves(
        &self,
        cluster: Option<&str>,
        period: &Period,
        calendar: &Calendar,
    ) -> Result<Vec<UnixSeconds>> {
        let moves: Vec<(i64,)> =
            self.rows(statement(SQL, "account_moves"), &params!["cluster" => cluster])?;
        let hours = moves.into_iter().map(|(at,)| calendar.hour(at - 1).end);
        Ok(hours.filter(|&at| period.start < at && at < period.end).sorted().dedup().collect())
    }

    /// All of the answer, so that a slow reader holds up no other report.
    pub fn report(&self, request: &ReportRequest) -> Result<Vec<RecordBatch>> {
        let _turn = self.turns.wait();
        let (mut batches, mut rows) = (Vec::new(), 0);
        self.stream(&self.report_sql(request)?, &[], &mut |batch| {
            rows += batch.num_rows();
            batches.push(batch);
            if rows > MOST_ROWS { Err(too_large(format!("{MOST_ROWS} rows"))) } else { Ok(()) }
        })?;
        Ok(batches)
    }

    /// By cluster, for totals of the TRES in `needed`.
    pub fn gaps(
        &self,
        cluster: Option<&str>,
        period: &Period,
        needed: &[impl AsRef<str>],
    ) -> Result<BTreeMap<String, Gaps>> {
        let _turn = self.turns.wait();
        let params = params![
            "cluster" => cluster, "from" => period.start, "to" => period.end, "with_undated" => *period == ALL_TIME,
            "with_energy" => needed.iter().any(|tres| tres.as_ref() == ENERGY),
        ];
        let rows = self.rows(statement(SQL, "gaps"), &params)?.into_iter();
        let named = rows.map(|(cluster, times, cpus, nodes, gpus, billing, memory, energy)| {
            (cluster, Gaps { times, cpus, nodes, gpus, billing, memory, energy })
        });
        Ok(named.collect())
    }
}

fn too_large(limit: String) -> io::Error {
    io::Error::other(format!(
        "a report has room for {limit}. Shorten it with --from and --to, or give fewer --by"
    ))
}

fn moments(times: &[UnixSeconds]) -> String {
    let times = times.iter().filter_map(|&at| Timestamp::from_second(at).ok());
    format!("[{}]", times.map(|at| at.strftime("'%F %T'").to_string()).format(", "))
}

/// Fills in the arguments of `runs_during`.
pub(crate) fn with_periods(sql: &str, edges: &[UnixSeconds], calendar: &Calendar) -> String {
    let days =
        edges.iter().dropping_back(1).map(|&at| format!("'{}'", calendar.date(at))).join(", ");
    sql.replace("$edges", &moments(edges)).replace("$days", &format!("[{days}]"))
}
