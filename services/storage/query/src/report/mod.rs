//! The named reports in `queries/reports/`.

mod comparison;
mod runs;
mod source;
mod tariffs;
mod totals;

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, Schema};
use itertools::Itertools;
pub use runs::{Cursor, Figures, RunListing, RunPage, SortColumn};
use sledger_billing::Gaps;
use sledger_rollup::reports::{Dimension, ReportFilter, ReportName};
use sledger_rollup::{Calendar, Period};
use sledger_slurm::names::ClusterName;
use sledger_slurm::time::{LATEST, UnixSeconds};
use sledger_slurm::tres::ENERGY;
use sledger_store::Cluster;
use sledger_store::sql::{literal, params, statement};
pub use source::{AttributeColumn, Choice, Subject};
pub(crate) use source::{Source, fill};

use crate::periods::{self, moments, with_periods};
use crate::{Query, Result};

const SQL: &str = include_str!("../../../../../queries/report.sql");
const UTILIZATION_SHARES: &str =
    include_str!("../../../../../queries/reports/utilization-shares.sql");
/// Ends a line that needs prices.
const PRICED: &str = " -- priced";
const MOST_PERIODS: usize = 20_000;
const MOST_ROWS: usize = 2_000_000;
/// The period of a report for which none was given. Only such a report includes undated runs.
const ALL_TIME: Period = 0..LATEST;

fn sql_of(report: ReportName) -> &'static str {
    match report {
        ReportName::Usage => include_str!("../../../../../queries/reports/usage.sql"),
        ReportName::Accounts => include_str!("../../../../../queries/reports/accounts.sql"),
        ReportName::Gpus => include_str!("../../../../../queries/reports/gpus.sql"),
        ReportName::NoConsume => include_str!("../../../../../queries/reports/no-consume.sql"),
        ReportName::Utilization => include_str!("../../../../../queries/reports/utilization.sql"),
        ReportName::Waits => include_str!("../../../../../queries/reports/waits.sql"),
        ReportName::Efficiency => include_str!("../../../../../queries/reports/efficiency.sql"),
        ReportName::Waste => include_str!("../../../../../queries/reports/waste.sql"),
        ReportName::Lost => include_str!("../../../../../queries/reports/lost.sql"),
        ReportName::Energy => include_str!("../../../../../queries/reports/energy.sql"),
        ReportName::Idle => include_str!("../../../../../queries/reports/idle.sql"),
        ReportName::Active => include_str!("../../../../../queries/reports/active.sql"),
    }
}

/// The comment that opens the report's file.
pub fn report_summary(report: ReportName) -> &'static str {
    sql_of(report).lines().next().unwrap_or_default().trim_start_matches("-- ")
}

#[derive(Clone, Debug)]
pub struct ReportRequest {
    pub report: ReportName,
    /// Each as it was asked for, with the attribute that it names, if it names one.
    pub by: Vec<(Dimension, Option<AttributeColumn>)>,
    pub cluster: Option<ClusterName>,
    pub filter: ReportFilter,
    /// What the filter's conditions mean.
    pub choices: Vec<Choice>,
    pub period: Period,
    /// A period to compare it with. The report must have `keys`, and not be by time.
    pub earlier: Option<Period>,
    /// Defines the report's days and months.
    pub calendar: Calendar,
}

impl ReportRequest {
    /// Whether it shows cost, where there are prices.
    pub fn has_cost(&self) -> bool {
        self.template().contains(PRICED)
    }

    fn covers(&self, cluster: &Cluster) -> bool {
        self.cluster.as_ref().is_none_or(|name| *name == cluster.name)
    }

    fn is_by(&self, dimension: Dimension) -> bool {
        self.by.iter().any(|(by, _)| *by == dimension)
    }

    /// Whether it tells runs apart by `dimension`.
    fn looks_at(&self, dimension: Dimension) -> bool {
        self.choices.iter().any(|(it, _)| *it == Subject::Dimension(dimension.clone()))
            || self.is_by(dimension)
    }

    /// Leaves only the rows whose own keys have the chosen values.
    fn narrowed(&self, report: String) -> String {
        let conditions = self.choices.iter().filter_map(|(subject, values)| match subject {
            Subject::Key(key) => Some(source::is_among(key, values)),
            _ => None,
        });
        let mut conditions = conditions.peekable();
        if conditions.peek().is_none() {
            return report;
        }
        let values = [
            ("{report}", report.trim_end_matches(';')),
            ("{conditions}", &source::all_of(conditions)),
        ];
        fill(statement(SQL, "narrowed").trim(), &values)
    }

    /// Whether it tells some of a cluster's jobs from others.
    pub fn selects_jobs(&self) -> bool {
        let is_about_jobs = |(subject, _): &Choice| {
            !matches!(subject, Subject::Key(_) | Subject::Dimension(Dimension::Cluster))
        };
        self.filter
            != ReportFilter { conditions: self.filter.conditions.clone(), ..Default::default() }
            || self.choices.iter().any(is_about_jobs)
            || !self.by.iter().all(|(by, _)| divides_capacity(by))
    }

    fn template(&self) -> &'static str {
        match self.report {
            ReportName::Utilization if self.selects_jobs() => UTILIZATION_SHARES,
            report => sql_of(report),
        }
    }

    /// The names in SQL of some of the columns that it is by.
    fn columns(&self, is_meant: fn(&Dimension) -> bool) -> Vec<String> {
        let meant = self.by.iter().filter(|(by, _)| is_meant(by));
        meant
            .map(|(by, attribute)| {
                attribute.as_ref().map_or_else(|| by.to_string(), AttributeColumn::full_name)
            })
            .collect()
    }

    /// A template with the columns that it is by, and with or without the lines about cost.
    fn with_columns(&self, template: &str, is_priced: bool) -> String {
        let is_beside_the_run =
            |by: &Dimension| ![Dimension::Cluster, Dimension::Account].contains(by);
        type IsMeant = fn(&Dimension) -> bool;
        let lists: [(_, IsMeant); 3] = [
            ("{by}", |_| true),
            ("{by_of_capacity}", divides_capacity),
            ("{by_beside_the_run}", is_beside_the_run),
        ];
        let mut lines = template.lines().filter(|line| is_priced || !line.ends_with(PRICED));
        let sql = lists.into_iter().fold(
            lines.join("\n").replace(PRICED, ""),
            |sql, (placeholder, is_meant)| {
                let names: String =
                    self.columns(is_meant).iter().map(|name| format!("\"{name}\",")).collect();
                sql.replace(placeholder, &names)
            },
        );
        sql.lines().filter(|line| !line.trim().is_empty()).join("\n")
    }

    /// An attribute's column gets the name that it was asked for by, unless the report has another
    /// of that name.
    fn with_asked_names(&self, batch: RecordBatch) -> Result<RecordBatch> {
        let schema = batch.schema();
        let renamed = schema.fields().iter().map(|field| {
            let is_it = |it: &AttributeColumn| it.full_name() == *field.name();
            let asked = self.by.iter().find(|(_, attribute)| attribute.as_ref().is_some_and(is_it));
            let name =
                asked.map(|(by, _)| by.to_string()).filter(|name| schema.index_of(name).is_err());
            Field::clone(field).with_name(name.unwrap_or_else(|| field.name().clone()))
        });
        Ok(RecordBatch::try_new(
            Arc::new(Schema::new(renamed.collect_vec())),
            batch.columns().to_vec(),
        )?)
    }
}

/// Where a report takes its usage from.
enum Reading {
    /// Where they give the same figures.
    Rollups,
    /// Only through what the manual describes.
    Runs,
    /// A query on the runs, which has `{during}` in their place.
    Through(String),
}

fn divides_capacity(by: &Dimension) -> bool {
    *by == Dimension::Cluster || by.unit().is_some()
}

impl Query<'_> {
    /// The report's SQL with all parameters filled in, so that a user can copy and run it. It
    /// reads the runs, and only through the macros that the manual describes.
    pub fn report_sql(&self, request: &ReportRequest) -> Result<String> {
        self.with_comparison(request, false)
    }

    fn with_comparison(&self, request: &ReportRequest, may_use_rollups: bool) -> Result<String> {
        let reading = if may_use_rollups { Reading::Rollups } else { Reading::Runs };
        let during = |period| self.filled_in(request, request.template(), period, &reading);
        let now = during(&request.period)?;
        let Some((earlier, own_keys)) = request.earlier.as_ref().zip(request.report.keys()) else {
            return Ok(now);
        };
        let keys =
            request.columns(|_| true).into_iter().chain(own_keys.iter().map(ToString::to_string));
        let columns: Vec<String> =
            self.map_rows(&format!("DESCRIBE {now}"), &[], |row| row.get(0))?;
        let before = during(earlier)?;
        Ok(comparison::sql([&now, &before], &keys.collect_vec(), &columns))
    }

    /// The part of `period` in which the ledger has anything.
    fn known_part(&self, period: &Period) -> Result<Period> {
        let (first, end): (Option<i64>, i64) = self.shared_one(statement(SQL, "span"), &[])?;
        let from = period.start.max(first.unwrap_or(LATEST)).min(LATEST);
        Ok(from..period.end.min(end).max(from))
    }

    fn filled_in(
        &self,
        request: &ReportRequest,
        template: &str,
        asked: &Period,
        reading: &Reading,
    ) -> Result<String> {
        let (period, with_undated) = (self.known_part(asked)?, *asked == ALL_TIME);
        let clusters = self.clusters()?.into_iter().filter(|it| request.covers(it)).collect_vec();
        let priced_tres = if template.contains(PRICED) {
            self.priced_tres(request.cluster.as_ref())?
        } else {
            Vec::new()
        };
        let priced = clusters.iter().filter(|_| !priced_tres.is_empty());
        let source = Source {
            cluster: request.cluster.as_ref(),
            filter: &request.filter,
            choices: &request.choices,
            attributes: request.by.iter().filter_map(|(_, attribute)| attribute.as_ref()).collect(),
            priced: priced
                .map(|cluster| {
                    let edges = self.tariff_edges(cluster, &period)?;
                    let tariffs = match reading {
                        Reading::Runs => tariffs::tariffs_during(cluster, &edges),
                        _ => self.known_tariffs(cluster, &edges)?,
                    };
                    Result::Ok((edges, tariffs))
                })
                .try_collect()?,
        };
        let sql = request.with_columns(template, !source.priced.is_empty());

        let mut moves = Vec::new();
        for cluster in clusters.iter().filter(|_| sql.contains("$trees")) {
            moves.extend(self.account_moves(cluster, &period)?);
        }
        let mut changes = [source.changes(*self)?, moves.clone()].concat();
        if sql.contains("{totals}") && request.report == ReportName::Utilization {
            changes.extend(
                self.shared_rows::<(i64,)>(statement(SQL, "first_capacity"), &[])?
                    .into_iter()
                    .map(|(at,)| at),
            );
        }
        let starts = row_starts(request, &period);
        let mut cuts = periods::within(&period, changes);
        cuts.retain(|at| starts.binary_search(at).is_err());
        let edges = starts.iter().merge(&cuts).copied().chain([period.end]).collect_vec();
        if edges.len() > MOST_PERIODS + 1 {
            return Err(too_large(MOST_PERIODS, ReportSize::Periods).into());
        }

        // The rollups spread energy over a run's hours, and a bill counts it at the run's end.
        let needs_runs = [Dimension::Job, Dimension::Hour, Dimension::Size]
            .into_iter()
            .any(|it| request.looks_at(it))
            || priced_tres.iter().any(|tres| tres == ENERGY);
        let (placeholder, name) =
            if sql.contains("{totals}") { ("{totals}", "totals") } else { ("{runs}", "runs") };
        let with_all_tres = !source.priced.is_empty() || sql.contains("other_s");
        let from_runs = format!("{name}_during($edges, $days, {with_undated})");
        let table = match reading {
            Reading::Rollups if name == "totals" && !needs_runs => {
                totals::through_rollups(&clusters, &edges, with_undated, with_all_tres)
                    .unwrap_or(from_runs)
            }
            Reading::Rollups | Reading::Runs => from_runs,
            Reading::Through(query) => query.replace("{during}", &from_runs),
        };
        let dated = |sql: &str| with_periods(sql, &edges, &request.calendar);
        let trees = [&[period.start], &periods::within(&period, moves)[..]].concat();
        let sql = dated(&sql).replace("$trees", &moments(&trees));
        let cluster = request.cluster.as_deref().map_or("NULL".into(), literal);
        let (before, after) = sql.split_once(placeholder).unwrap_or((&sql, ""));
        let rows = if after.is_empty() { String::new() } else { source.sql(&dated(&table), &cuts) };
        Ok(request.narrowed([before.replace("$cluster", &cluster), rows, after.into()].concat()))
    }

    /// The TRES, without their types, that have a price for jobs at any time.
    pub fn priced_tres(&self, cluster: Option<&ClusterName>) -> Result<Vec<String>> {
        let params = params!["cluster" => cluster.map(ClusterName::as_str)];
        self.shared_texts(statement(SQL, "priced"), &params)
    }

    /// The clusters that utilization leaves out.
    pub fn clusters_without_capacity(&self, period: &Period) -> Result<Vec<String>> {
        let params = params!["from" => period.start, "to" => period.end];
        self.shared_texts(statement(SQL, "without_capacity"), &params)
    }

    /// The first and the last day of a period on which a cluster had usage without any price.
    pub fn unpriced_days(
        &self,
        cluster: &Cluster,
        period: &Period,
    ) -> Result<Option<(String, String)>> {
        let (period, calendar) = (self.known_part(period)?, cluster.calendar());
        if period.is_empty() {
            return Ok(None);
        }
        let edges = self.tariff_edges(cluster, &period)?;
        let sql = with_periods(statement(SQL, "unpriced"), &edges, &calendar);
        let sql = sql.replace("{tariffs}", &self.known_tariffs(cluster, &edges)?);
        let from = calendar.day(period.start).start;
        let params =
            params!["cluster" => cluster.name.as_str(), "from" => from, "to" => period.end];
        let (first, last): (Option<String>, Option<String>) = self.shared_one(&sql, &params)?;
        Ok(first.zip(last))
    }

    /// Reads the whole answer into memory, so that a slow reader does not delay other reports.
    pub fn report(&self, request: &ReportRequest) -> Result<Vec<RecordBatch>> {
        let _turn = self.wait_for_turn();
        let (mut batches, mut rows) = (Vec::new(), 0);
        self.stream(&self.with_comparison(request, true)?, &[], &mut |batch| {
            rows += batch.num_rows();
            batches.push(batch);
            if rows > MOST_ROWS { Err(too_large(MOST_ROWS, ReportSize::Rows)) } else { Ok(()) }
        })?;
        batches.into_iter().map(|batch| request.with_asked_names(batch)).collect()
    }

    /// For each cluster, counts the runs that totals of the TRES in `needed` would leave out.
    pub fn gaps(
        &self,
        cluster: Option<&ClusterName>,
        period: &Period,
        needed: &[impl AsRef<str>],
    ) -> Result<BTreeMap<ClusterName, Gaps>> {
        let params = params![
            "cluster" => cluster.map(ClusterName::as_str), "from" => period.start, "to" => period.end, "with_undated" => *period == ALL_TIME,
            "with_energy" => needed.iter().any(|tres| tres.as_ref() == ENERGY),
        ];
        let rows = self.shared_rows(statement(SQL, "gaps"), &params)?.into_iter();
        let named = rows.map(|(cluster, times, cpus, nodes, gpus, billing, memory, energy)| {
            (
                ClusterName::as_stored::<String>(cluster),
                Gaps { times, cpus, nodes, gpus, billing, memory, energy },
            )
        });
        Ok(named.collect())
    }
}

/// The start of each hour, day or longer unit that the report is by, or else of the period. There
/// is one more than `MOST_PERIODS` if there are too many.
fn row_starts(request: &ReportRequest, period: &Period) -> Vec<UnixSeconds> {
    let shortest = Dimension::BUILT_IN
        .into_iter()
        .filter(|it| request.is_by(it.clone()))
        .find_map(|it| it.unit());
    let unit = shortest.unwrap_or(|_, _| 0..UnixSeconds::MAX);
    request.calendar.cut(period, unit).map(|part| part.start).take(MOST_PERIODS + 1).collect()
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
