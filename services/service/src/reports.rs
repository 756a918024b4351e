//! The named reports.

use anyhow::Result;
use itertools::Itertools;
use sledger_api::requests::{ListReports, RunReport, ShowReportSql};
use sledger_api::{Error, Rows, Warning};
use sledger_query::{Query, ReportRequest, report_summary};
use sledger_rollup::Calendar;
use sledger_rollup::reports::ReportName;
use sledger_slurm::time::LATEST;
use sledger_store::Columns;
use strum::VariantArray;

use crate::call::Call;
use crate::{clusters, doubts};

pub fn list(_: &ListReports, call: &Call<'_>) -> Result<Rows> {
    let table = Columns::of(ReportName::VARIANTS)
        .text("report", <&str>::from)
        .text("shows", |&name| report_summary(name));
    call.send_table(table.finish())
}

pub fn run(request: &RunReport, call: &Call<'_>) -> Result<Rows> {
    let request = checked(request, call)?;
    let ledger = call.read()?;
    clusters::checked(ledger.query(), &request.cluster)?;
    let batches = ledger.query().report(&request)?;
    warn(&request, ledger.query(), call)?;
    call.release(ledger);
    call.send_rows(|sink| batches.into_iter().try_for_each(sink))
}

pub fn show_sql(ShowReportSql(request): &ShowReportSql, call: &Call<'_>) -> Result<String> {
    let request = checked(request, call)?;
    let ledger = call.read()?;
    clusters::checked(ledger.query(), &request.cluster)?;
    Ok(ledger.query().report_sql(&request)?)
}

fn checked(request: &RunReport, call: &Call<'_>) -> Result<ReportRequest, Error> {
    let (report, period) = (request.name, request.period.checked()?);
    if let Some(&by) = request.by.iter().find(|by| !report.dimensions().contains(by)) {
        return Err(Error::UnsupportedDimension { report, by });
    }
    Ok(ReportRequest {
        report,
        by: request.by.iter().copied().unique().collect(),
        cluster: request.cluster.clone(),
        period: period.from.unwrap_or(0)..period.to.unwrap_or(LATEST),
        calendar: Calendar(call.clock.zone().clone()),
    })
}

/// Says what the figures leave out, and all else that a statement would warn of but prices.
fn warn(request: &ReportRequest, query: Query<'_>, call: &Call<'_>) -> Result<()> {
    // The cluster's utilization is open to all.
    if request.report != ReportName::Utilization {
        call.warn_if_scoped();
    }
    let needed = request.report.tres();
    let gaps = query.gaps(request.cluster.as_ref(), &request.period, needed)?;
    for cluster in clusters::among(query, &request.cluster)? {
        doubts::warn(
            &cluster,
            doubts::about_records(&cluster, &request.period, query, call)?,
            call,
        );
        for (quantity, runs) in
            gaps.get(&cluster.name).iter().flat_map(|gaps| gaps.affecting(needed))
        {
            call.warn(Warning::UsageLeftOut { cluster: cluster.name.clone(), quantity, runs });
        }
    }
    Ok(())
}
