//! `sledger report`.

use std::io::Write;

use anyhow::Result;
use itertools::Itertools;
use sledger_reports::counted;
use sledger_reports::table::Format;
use sledger_store::{Dimension, REPORTS, Report, ReportRequest};

use crate::context::{Context, Period, known_cluster};

#[derive(clap::Args)]
pub struct Args {
    /// Which report; without one, they are listed
    #[arg(value_parser = report)]
    name: Option<Report>,

    #[command(flatten)]
    period: Period,

    /// Break it down by any of cluster, account, user, partition, qos, day and month
    #[arg(long, value_delimiter = ',', value_parser = dimension)]
    by: Vec<Dimension>,

    /// Only this cluster
    #[arg(long)]
    cluster: Option<String>,

    /// table, csv, json or parquet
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
    found.ok_or_else(|| format!("expected {}", Dimension::ALL.map(Dimension::name).join(", ")))
}

impl Args {
    pub fn run(&self, context: &mut Context) -> Result<()> {
        let Some(report) = self.name else {
            return Ok(REPORTS.iter().try_for_each(|report| {
                writeln!(context.out, "{:12}{}", report.name, report.summary())
            })?);
        };
        let (from, to) = self.period.read(context)?;
        let ledger = context.read()?;
        let request = ReportRequest {
            report,
            by: self.by.iter().copied().unique().collect(),
            cluster: known_cluster(ledger.store(), self.cluster.as_deref())?,
            from,
            to,
            zone: context.zone().clone(),
        };
        let gaps = context
            .print_batches(self.format, |sink| Ok(ledger.store().report(&request, sink)?))?;
        context.out.flush()?;
        for cluster in ledger.store().clusters()? {
            sledger_reports::charged_twice(&cluster.name, cluster.runs_charged_twice)
                .inspect(|warning| tracing::warn!("{warning}"));
        }
        let unknown = [
            ("times", gaps.times),
            ("GPUs", gaps.gpus),
            ("CPUs", gaps.cpus),
            ("nodes", gaps.nodes),
            ("billing", gaps.billing),
        ];
        let shown = if report.name == "usage" { unknown.len() } else { 2 };
        for (what, runs) in unknown.into_iter().take(shown).filter(|(_, runs)| *runs > 0) {
            tracing::warn!(
                "no record has the {what} of {}, so the hours that need them are left out",
                counted(runs, "run")
            );
        }
        Ok(())
    }
}
