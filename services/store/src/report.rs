//! The named reports in `queries/reports/`.

use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use sledger_slurm::time::UnixSeconds;

use crate::sql::{list, params, statement};
use crate::{Result, Sink, Store};

const PERIODS: &str = include_str!("../../../queries/reports/periods.sql");
const GAPS: &str = include_str!("../../../queries/reports/gaps.sql");

#[derive(Clone, Copy, Debug)]
pub struct Report {
    pub name: &'static str,
    sql: &'static str,
}

pub const REPORTS: [Report; 3] = [
    Report { name: "usage", sql: include_str!("../../../queries/reports/usage.sql") },
    Report { name: "gpus", sql: include_str!("../../../queries/reports/gpus.sql") },
    Report { name: "no-consume", sql: include_str!("../../../queries/reports/no-consume.sql") },
];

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
    Day,
    Month,
}

impl Dimension {
    pub const ALL: [Self; 7] = [
        Self::Cluster,
        Self::Account,
        Self::User,
        Self::Partition,
        Self::Qos,
        Self::Day,
        Self::Month,
    ];

    pub fn name(self) -> &'static str {
        ["cluster", "account", "user", "partition", "qos", "day", "month"][self as usize]
    }
}

#[derive(Clone, Debug)]
pub struct ReportRequest {
    pub report: Report,
    pub by: Vec<Dimension>,
    pub cluster: Option<String>,
    pub from: Option<UnixSeconds>,
    pub to: Option<UnixSeconds>,
    /// Whose days and months are meant.
    pub zone: TimeZone,
}

/// How many runs a report's totals leave out, for want of each value.
pub struct Gaps {
    pub times: u64,
    pub cpus: u64,
    pub nodes: u64,
    pub gpus: u64,
    pub billing: u64,
}

impl Store {
    pub fn report(&self, request: &ReportRequest, sink: Sink<'_>) -> Result<Gaps> {
        let (first, last): (Option<i64>, Option<i64>) = self.one(statement(GAPS, "span"), &[])?;
        let from = request.from.unwrap_or(0).max(first.unwrap_or(0));
        let to = request.to.unwrap_or(i64::MAX).min(last.map_or(0, |last| last + 1));
        let periods = periods(from, to, request);
        let edges = list(periods.iter().map(|(from, _)| *from).chain([to]));
        let by: String =
            request.by.iter().map(|dimension| format!("\"{}\",", dimension.name())).collect();
        let params = params![
            "edges" => edges, "days" => list(periods.iter().map(|(_, day)| day)),
            "cluster" => request.cluster, "from" => from, "to" => to,
        ];
        self.stream(&[PERIODS, &request.report.sql.replace("{by}", &by)].concat(), &params, sink)?;
        let (times, cpus, nodes, gpus, billing) = self.one(statement(GAPS, "unknown"), &params)?;
        Ok(Gaps { times, cpus, nodes, gpus, billing })
    }
}

/// The start of each period, and the date that it falls on.
fn periods(
    from: UnixSeconds,
    to: UnixSeconds,
    request: &ReportRequest,
) -> Vec<(UnixSeconds, String)> {
    let Some(date) = Timestamp::from_second(from)
        .ok()
        .filter(|_| from < to)
        .map(|at| request.zone.to_datetime(at).date())
    else {
        return Vec::new();
    };
    let later = match (request.by.contains(&Dimension::Day), request.by.contains(&Dimension::Month))
    {
        (true, _) => Some(date.series(Span::new().days(1))),
        (_, true) => Some(date.first_of_month().series(Span::new().months(1))),
        _ => None,
    };
    let later = later.into_iter().flatten().skip(1).map_while(|date| {
        let start = request.zone.to_timestamp(date.into()).ok()?.as_second();
        (start < to).then(|| (start, date.to_string()))
    });
    [(from, date.to_string())].into_iter().chain(later).collect()
}
