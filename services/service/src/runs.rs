//! Listing runs, a page at a time.

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use itertools::Itertools;
use sledger_api::requests::{ListRuns, RunReport, WhichJob};
use sledger_api::{Error, Rows, Warning};
use sledger_query::{Cursor, RunListing};
use sledger_rollup::reports::ReportName;
use sledger_slurm::state::State;

use crate::call::Call;
use crate::{jobs, reports};

const NEWEST_FIRST: &str = "-submitted_at";

pub fn list(request: &ListRuns, call: &Call<'_>) -> Result<Rows> {
    let report = RunReport {
        cluster: request.cluster.clone(),
        filter: request.filter.clone(),
        period: request.period,
        compare_with: request.earlier,
        ..RunReport::of(figures_of(request.report)?)
    };
    let sort = request.sort.as_deref().unwrap_or(NEWEST_FIRST).trim().to_lowercase();
    let after = request.after.as_deref().map(|text| read_cursor(text, &sort)).transpose()?;
    let (period, earlier) = reports::periods_of(&report, call)?;
    earlier.iter().for_each(|earlier| reports::name_earlier(earlier, call));
    let periods = (earlier.unwrap_or(period), None);
    let ledger = call.read()?;
    let query = ledger.query();
    let job = request.job.clone().map(|job| WhichJob { job, cluster: request.cluster.clone() });
    let listing = RunListing {
        request: reports::checked(&report, periods, query, call)?,
        is_of_report: request.report.is_some(),
        jobs: job.map(|which| jobs::every_run(&which, query, call)).transpose()?,
        states: request.states.iter().map(|name| state(name)).try_collect()?,
    };

    let figures = query.run_figures(&listing)?;
    let (name, is_descending) = sort.strip_prefix('-').map_or((&*sort, false), |name| (name, true));
    let column = figures.columns.iter().find(|it| it.name == name).ok_or_else(|| {
        let names = figures.columns.iter().map(|it| &it.name).join(", ");
        Error::invalid("sort", format!("there is no column {name}. There are: {names}"))
    })?;
    let most_rows = request.limit.0.map(|limit| limit.get() as usize);
    let page =
        query.run_page((&listing, &figures), (column, is_descending), after.as_ref(), most_rows)?;

    // What is in doubt about all of a cluster's records says little about one job's.
    if listing.jobs.is_none() {
        reports::warn(&listing.request, query, call)?;
    }
    if let Some(cursor) = page.next {
        let after = BASE64_URL_SAFE_NO_PAD.encode(serde_json::to_vec(&(&sort, cursor))?);
        call.warn(Warning::MoreRuns { after });
    }
    call.release(ledger);
    call.send_table(page.rows)
}

fn figures_of(report: Option<ReportName>) -> Result<ReportName> {
    let Some(report) = report else { return Ok(ReportName::Usage) };
    ensure!(report.keys().is_some(), Error::invalid("report", "that report lists runs itself"));
    Ok(if report == ReportName::Accounts { ReportName::Usage } else { report })
}

fn state(name: &str) -> Result<State, Error> {
    name.trim().parse().map_err(|error| Error::invalid("state", error))
}

fn read_cursor(text: &str, sort: &str) -> Result<Cursor, Error> {
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(text.trim()).unwrap_or_default();
    match serde_json::from_slice::<(String, Cursor)>(&bytes) {
        Ok((sorted_by, cursor)) if sorted_by == sort => Ok(cursor),
        Ok(_) => Err(Error::invalid("after", "it is from a list that was sorted another way")),
        Err(_) => Err(Error::invalid("after", "it is not what a page of runs has given")),
    }
}
