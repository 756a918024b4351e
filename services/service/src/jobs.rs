//! One job: its runs and steps, and how they came to be charged as they are.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use itertools::Itertools;
use sledger_api::requests::{ExplainJob, Search, ShowTimeline, WhichJob};
use sledger_api::{Error, Rows};
use sledger_events::{Body, JobRef};
use sledger_ledger::History;
use sledger_query::{BilledAmount, JobCharge, Query, RunFilter, RunSummary};
use sledger_rollup::Calendar;
use sledger_slurm::job_id;
use sledger_slurm::names::ClusterName;

use crate::call::Call;
use crate::clusters;

const MOST_PARTS: usize = 20;
const MOST_MATCHES: u32 = 100;

pub fn search(Search { text }: &Search, call: &Call<'_>) -> Result<Rows> {
    ensure!(!text.trim().is_empty(), Error::invalid("text", "it is empty"));
    call.warn_if_scoped();
    call.send_table(call.read()?.query().search(text, MOST_MATCHES)?)
}

/// Of all its parts, however many there are.
pub fn every_run(which: &WhichJob, query: Query<'_>, call: &Call<'_>) -> Result<Vec<RunSummary>> {
    let runs = find(&job_of(which)?, which, query)?;
    ensure!(!runs.is_empty(), unknown(which, call));
    Ok(runs)
}

pub fn timeline(ShowTimeline(which): &ShowTimeline, call: &Call<'_>) -> Result<Rows> {
    let job = job_of(which)?;
    let ledger = call.read()?;
    let runs = runs_of(&job, which, ledger.query())?;
    ensure!(!runs.is_empty(), unknown(which, call));
    call.send_rows(|sink| ledger.query().timeline(&runs, sink))
}

pub fn explain(ExplainJob(which): &ExplainJob, call: &Call<'_>) -> Result<String> {
    let (job, is_scoped) = (job_of(which)?, call.scope().is_some());
    let ledger = call.read()?;
    let runs = runs_of(&job, which, ledger.query())?;
    ensure!(!runs.is_empty() || !is_scoped, unknown(which, call));

    let costs = costs_of(&runs, ledger.query())?;

    // The journal's index is hidden from users, so what they may see is checked below.
    let ledger = if is_scoped { call.read_all()? } else { ledger };
    let clusters = match &which.cluster {
        Some(name) => vec![name.clone()],
        None => {
            ledger.query().indexed_clusters()?.into_iter().map(ClusterName::as_stored).collect()
        }
    };
    let mut explanations = Vec::new();
    for name in clusters {
        let own = runs.iter().filter(|run| run.cluster == name).collect_vec();
        if is_scoped && own.is_empty() {
            continue;
        }
        // Its own key finds a job of which only steps, or only retracted events, are known.
        let keys = own.iter().map(|run| run.family).chain(job.keys()).unique().collect_vec();
        let history = ledger.history(&name, &keys)?;
        if is_scoped {
            let filter = RunFilter {
                cluster: Some(name.clone()),
                job: Some(job.label()),
                ..RunFilter::default()
            };
            let is_all_theirs =
                ledger.query().find_runs(&filter)?.len() == own.len() && is_only_of(&own, &history);
            ensure!(is_all_theirs, Error::SharedJobId { job: which.job.clone() });
        }
        if !history.families.is_empty() {
            let mut text = Vec::new();
            sledger_reports::explain::write(&history, call.clock.zone(), &mut text)?;
            let cost = costs.get(&name).map(|(charges, billed)| {
                sledger_reports::cost::explain(
                    charges,
                    billed,
                    history.corrections(),
                    call.clock.zone(),
                )
            });
            explanations.push(String::from_utf8(text)? + &cost.unwrap_or_default());
        }
    }
    ensure!(!explanations.is_empty(), unknown(which, call));
    Ok(explanations.join("\n"))
}

type Costs = BTreeMap<ClusterName, (Vec<JobCharge>, Vec<BilledAmount>)>;

/// On each cluster, what some runs' jobs cost now, and what closings have billed for them.
fn costs_of(runs: &[RunSummary], query: Query<'_>) -> Result<Costs> {
    let mut costs = Costs::new();
    for cluster in query.clusters()? {
        let own = runs.iter().filter(|run| run.cluster == cluster.name).collect_vec();
        let (jobs, calendar) =
            (own.iter().map(|run| run.job.as_str()).unique().collect_vec(), cluster.calendar());
        if jobs.is_empty() {
            continue;
        }
        let is_priced = !query.priced_tres(Some(&cluster.name))?.is_empty();
        let held = own.iter().filter(|_| is_priced).filter_map(|run| {
            Some(run.run.started_at?..run.ended_at.or(cluster.known_until())? + 1)
        });
        let months = held
            .flat_map(|held| calendar.cut(&held, Calendar::month))
            .map(|it| calendar.month_of(it.start));
        let charges =
            months.sorted().dedup().map(|month| query.charges_of_jobs(&cluster, month, &jobs));
        let charges = charges.flatten_ok().try_collect()?;
        costs.insert(cluster.name.clone(), (charges, query.billed_for_jobs(&cluster.name, &jobs)?));
    }
    Ok(costs)
}

fn job_of(which: &WhichJob) -> Result<JobRef> {
    let mut job = JobRef::default();
    job.learn(job_id::parse(&which.job).map_err(|error| Error::invalid("job", error))?);
    Ok(job)
}

fn find(job: &JobRef, which: &WhichJob, query: Query<'_>) -> Result<Vec<RunSummary>> {
    let cluster = clusters::checked(query, &which.cluster)?;
    Ok(query.find_runs(&RunFilter { cluster, job: Some(job.label()), ..RunFilter::default() })?)
}

fn runs_of(job: &JobRef, which: &WhichJob, query: Query<'_>) -> Result<Vec<RunSummary>> {
    let runs = find(job, which, query)?;
    let parts = runs.iter().map(|run| &run.job).unique().count();
    ensure!(
        parts <= MOST_PARTS,
        Error::TooManyParts { job: which.job.clone(), parts, example: runs[0].job.clone() }
    );
    Ok(runs)
}

fn unknown(which: &WhichJob, call: &Call<'_>) -> Error {
    Error::UnknownJob { job: which.job.clone(), only_visible: call.scope().is_some() }
}

/// A history also has the events of retracted imports, which may be of anyone's job.
fn is_only_of(runs: &[&RunSummary], history: &History) -> bool {
    history.families.iter().flatten().all(|seen| match &seen.event.body {
        Body::Job(job) => job
            .user_name
            .as_deref()
            .is_none_or(|user| runs.iter().any(|run| run.user_name.as_deref() == Some(user))),
        _ => true,
    })
}
