//! `sledger report`.

use std::io::Write;

use anyhow::Result;
use itertools::Itertools;
use sledger_reports::doubts::sentence;
use sledger_reports::table::Format;
use sledger_rollup::Calendar;
use sledger_slurm::time::LATEST;
use sledger_store::{Columns, Dimension, REPORTS, Report, ReportRequest, Store};

use crate::context::{Context, Period, known_cluster, usage};
use crate::doubts::about_records;

#[derive(clap::Args)]
pub struct Args {
    /// Which report; without one, they are listed
    #[arg(value_parser = report)]
    name: Option<Report>,

    #[command(flatten)]
    period: Period,

    /// Break it down by any of cluster, account, user, partition, qos, job, hour, day and month
    #[arg(long, value_delimiter = ',', value_parser = dimension)]
    by: Vec<Dimension>,

    /// Only this cluster
    #[arg(long)]
    cluster: Option<String>,

    /// Print its query, to copy and change
    #[arg(long, requires = "name", conflicts_with = "format")]
    sql: bool,

    /// table, csv, json, parquet or arrow
    #[arg(long, default_value = "table")]
    format: Format,
}

fn report(name: &str) -> Result<Report, String> {
    let found = REPORTS.into_iter().find(|report| report.name.eq_ignore_ascii_case(name));
    found.ok_or_else(|| {
        format!("the reports are {}", REPORTS.iter().map(|report| report.name).join(", "))
    })
}

fn dimension(name: &str) -> Result<Dimension, String> {
    let found = Dimension::ALL
        .into_iter()
        .find(|dimension| dimension.name().eq_ignore_ascii_case(name.trim()));
    found.ok_or_else(|| format!("expected {}", names(&Dimension::ALL)))
}

fn names(dimensions: &[Dimension]) -> String {
    dimensions.iter().map(|dimension| dimension.name()).join(", ")
}

impl Args {
    pub fn run(&self, context: &mut Context) -> Result<()> {
        let Some(report) = self.name else {
            let list =
                Columns::of(&REPORTS).text("report", |it| it.name).text("shows", |it| it.summary());
            return context.print_table(&list.finish(), self.format);
        };
        if let Some(by) = self.by.iter().find(|by| !report.dimensions.contains(by)) {
            return Err(usage(match report.dimensions {
                [] => format!("the report {} takes no --by", report.name),
                some => format!(
                    "the report {} cannot be by {}, only by {}",
                    report.name,
                    by.name(),
                    names(some)
                ),
            }));
        }
        let (from, to) = self.period.read(context)?;
        let ledger = context.read()?;
        let store = ledger.store();
        let request = ReportRequest {
            report,
            by: self.by.iter().copied().unique().collect(),
            cluster: known_cluster(store, self.cluster.as_deref())?,
            period: from.unwrap_or(0)..to.unwrap_or(LATEST),
            calendar: Calendar(context.zone().clone()),
        };
        if self.sql {
            return Ok(writeln!(context.out, "{}", store.report_sql(&request)?)?);
        }
        let batches = store.report(&request)?;
        warn(store, &request, context)?;
        ledger.leave_open();
        context.print_batches(self.format, |sink| Ok(batches.into_iter().try_for_each(sink)?))
    }
}

/// Says what the figures leave out, and all else that a statement would warn of but prices.
fn warn(store: &Store, request: &ReportRequest, context: &Context) -> Result<()> {
    if request.report.name != "utilization" {
        context.warn_if_scoped();
    }
    let needed: &[&str] = match request.report.name {
        "usage" | "accounts" | "lost" => &["gres/gpu", "cpu", "node", "billing"],
        "efficiency" | "waste" | "utilization" => &["gres/gpu", "cpu"],
        "gpus" => &["gres/gpu"],
        "energy" => &["energy"],
        _ => &[],
    };
    let gaps = store.gaps(request.cluster.as_deref(), &request.period, needed)?;
    let mut clusters = store.clusters()?;
    clusters.retain(|cluster| request.cluster.as_ref().is_none_or(|name| *name == cluster.name));
    for cluster in clusters {
        for doubt in about_records(&cluster, &request.period, store, context)? {
            tracing::warn!("{}", sentence(&doubt, &cluster));
        }
        let left_out = gaps.get(&cluster.name).map(|gaps| sledger_reports::left_out(gaps, needed));
        left_out
            .into_iter()
            .flatten()
            .for_each(|words| tracing::warn!("{}: {words}", cluster.name));
    }
    Ok(())
}
