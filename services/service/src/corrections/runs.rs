//! Corrections that name runs.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use sledger_api::requests::{CorrectJob, Decision, MoveRuns, RefundRuns, RunChoice, WhichRuns};
use sledger_api::{Candidate, Clock, Error};
use sledger_billing::NameKind;
use sledger_events::{Action, JobRef, Move, Refund, RunRef, SetJob};
use sledger_ledger::Writer;
use sledger_normalizer::Charging;
use sledger_query::{Query, RunFilter, RunSummary};
use sledger_slurm::time::UnixSeconds;
use sledger_slurm::{hostlist, job_id, tres};

use super::decision::{Addressed, decide};
use super::names::Names;
use crate::call::Call;
use crate::clusters;

const CANDIDATES_LISTED: usize = 30;

pub fn correct(request: &CorrectJob, call: &Call<'_>) -> Result<Decision> {
    let CorrectJob { job, account, ended_at, .. } = request;
    let tres = request.tres.as_deref().map(checked_tres).transpose()?;
    let sets_any = account.is_some() || tres.is_some() || ended_at.is_some();
    ensure!(sets_any, Error::invalid("--set", "give an account, TRES or an end"));
    let writer = call.write()?;
    let filter = RunFilter {
        cluster: clusters::checked(writer.query(), &request.cluster)?,
        ..RunFilter::default()
    };
    let runs = runs_of(job, &request.runs, &filter, writer.query(), &call.clock)?;
    if !request.allows_new_names {
        let names = Names::that_may_be_new(&writer, runs.first().map(|run| &run.cluster));
        let held = tres
            .iter()
            .flat_map(|list| tres::parse(list).flatten())
            .map(|(name, _)| name)
            .collect_vec();
        names.check(NameKind::Account, account)?;
        names.check(NameKind::Tres, &held)?;
    }
    let actions = runs.into_iter().map(|run| {
        ensure!(run.phase.has_run() || tres.is_none(), Error::NeverRan { job: run.job });
        ended_at.map_or(Ok(()), |end| check_end(&run, end, &call.clock))?;
        let set = SetJob {
            run: run.run,
            account: account.as_ref().map(ToString::to_string),
            tres: tres.clone(),
            ended_at: *ended_at,
            was_unended: run.is_unended,
        };
        Ok((Some(run.cluster), Action::SetJob(set)))
    });
    decide(actions.try_collect()?, &request.signature, writer, call)
}

pub fn refund(request: &RefundRuns, call: &Call<'_>) -> Result<Decision> {
    let writer = call.write()?;
    let mut runs = selected(&request.which, &writer, call)?;
    runs.retain(|run| run.phase.has_run() && run.charging == Charging::Charged);
    ensure!(!runs.is_empty(), Error::NothingToRefund);
    decide(
        for_each_cluster(runs, |runs| Action::Refund(Refund { runs })),
        &request.signature,
        writer,
        call,
    )
}

pub fn move_into(request: &MoveRuns, call: &Call<'_>) -> Result<Decision> {
    let MoveRuns { which, into, .. } = request;
    ensure!(!into.is_empty(), Error::invalid("--into", "the name is empty"));
    let writer = call.write()?;
    let mut runs = selected(which, &writer, call)?;
    runs.retain(|run| run.account.as_ref() != Some(into));
    ensure!(!runs.is_empty(), Error::NothingToMove);
    // One correction names one cluster, and a move must be undone as a whole.
    let clusters = runs.iter().map(|run| run.cluster.clone()).unique().collect_vec();
    ensure!(clusters.len() == 1, Error::ClusterNeeded { clusters });
    if !request.allows_new_names {
        Names::that_may_be_new(&writer, clusters.first()).check(NameKind::Account, [into])?;
    }
    let moves =
        for_each_cluster(runs, |runs| Action::Move(Move { runs, account: into.to_string() }));
    decide(moves, &request.signature, writer, call)
}

fn for_each_cluster(
    runs: Vec<RunSummary>,
    action: impl Fn(Vec<RunRef>) -> Action,
) -> Vec<Addressed> {
    let by_cluster = runs.into_iter().map(|run| (run.cluster, run.run)).unique().into_group_map();
    by_cluster.into_iter().sorted().map(|(cluster, runs)| (Some(cluster), action(runs))).collect()
}

fn selected(request: &WhichRuns, writer: &Writer, call: &Call<'_>) -> Result<Vec<RunSummary>> {
    let period = request.period.checked()?;
    let nodes = request
        .nodes
        .as_deref()
        .map(hostlist::expand)
        .transpose()
        .map_err(|error| Error::invalid("--node", error))?;
    let filter = RunFilter {
        cluster: clusters::checked(writer.query(), &request.cluster)?,
        job: None,
        accounts: request.accounts.clone(),
        users: request.users.clone(),
        partitions: request.partitions.clone(),
        qos: request.qos.iter().map(|qos| qos.to_lowercase()).collect(),
        states: request.states.clone(),
        nodes: nodes.map(FromIterator::from_iter),
        from: period.from,
        to: period.to,
    };
    let selects_all = request.jobs.is_empty()
        && filter == RunFilter { cluster: filter.cluster.clone(), ..RunFilter::default() };
    ensure!(!selects_all, Error::wrong_usage("name the jobs, or select them"));
    let names = Names::that_must_exist(writer, filter.cluster.as_ref());
    names.check(NameKind::Account, &filter.accounts)?;
    names.check(NameKind::User, &filter.users)?;
    names.check(NameKind::Partition, &filter.partitions)?;
    names.check(NameKind::Qos, &filter.qos)?;

    let mut runs =
        if request.jobs.is_empty() { writer.query().find_runs(&filter)? } else { Vec::new() };
    for job in &request.jobs {
        runs.extend(runs_of(job, &request.runs, &filter, writer.query(), &call.clock)?);
    }
    Ok(runs)
}

fn runs_of(
    job: &str,
    choice: &RunChoice,
    filter: &RunFilter,
    query: Query<'_>,
    clock: &Clock,
) -> Result<Vec<RunSummary>> {
    let id = job_id::parse(job).map_err(|error| Error::invalid("job", error))?;
    ensure!(id.step.is_none(), Error::StepNotJob { step: job.into() });
    let mut named = JobRef::default();
    named.learn(id);
    let runs = query.find_runs(&RunFilter { job: Some(named.label()), ..filter.clone() })?;
    let on_one_cluster = runs.iter().map(|run| &run.cluster).all_equal();
    match *choice {
        _ if runs.is_empty() => bail!(Error::NoMatchingRun { job: job.into(), number: id.number }),
        RunChoice::Numbered(number) if (1..=runs.len()).contains(&number) => {
            Ok(vec![runs[number - 1].clone()])
        }
        RunChoice::TheOnlyOne if runs.len() == 1 => Ok(runs),
        RunChoice::All if on_one_cluster => Ok(runs),
        _ => bail!(Error::AmbiguousRun {
            job: job.into(),
            runs: runs.len(),
            on_one_cluster,
            candidates: runs
                .into_iter()
                .take(CANDIDATES_LISTED)
                .map(|run| candidate(run, clock))
                .collect(),
        }),
    }
}

fn candidate(run: RunSummary, clock: &Clock) -> Candidate {
    Candidate {
        job: run.job,
        cluster: run.cluster,
        submitted_at: run.run.job.submitted_at.map(|at| clock.moment(at)),
        started_at: run.run.started_at.map(|at| clock.moment(at)),
        state: run.state,
        user: run.user_name,
        account: run.account,
    }
}

fn check_end(run: &RunSummary, end: UnixSeconds, clock: &Clock) -> Result<()> {
    let (job, earliest) =
        (run.job.clone(), run.run.started_at.or(run.run.job.submitted_at).unwrap_or(0));
    ensure!(end >= earliest, Error::EndBeforeStart { job, earliest: clock.moment(earliest) });
    ensure!(end <= clock.now_s(), Error::EndInFuture { job });
    Ok(())
}

/// The list as it is recorded.
fn checked_tres(text: &str) -> Result<String> {
    let text = text.to_lowercase();
    let entries: Vec<(&str, u64)> =
        tres::parse(&text).try_collect().map_err(|error| Error::invalid("tres", error))?;
    for &(name, count) in &entries {
        let types = entries
            .iter()
            .filter(|(other, _)| other.split_once(':').is_some_and(|(total, _)| total == name));
        let in_types = types.fold(0_u64, |sum, (_, count)| sum.saturating_add(*count));
        ensure!(tres::is_allocated(name), Error::NotATres { name: name.into() });
        ensure!(
            count < sledger_events::gate::impossible_count(name),
            Error::ImpossibleCount { tres: name.into(), count }
        );
        ensure!(in_types <= count, Error::TypesExceedTotal { tres: name.into() });
    }
    match entries.iter().map(|&(name, _)| name).duplicates().next() {
        Some(name) => bail!(Error::DuplicateTres { tres: name.into() }),
        None => Ok(tres::format(entries, Default::default())),
    }
}
