//! Finding the runs of a proof that are missing from the store, or differ there.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use sledger_billing::{ProofComparison, UnmatchedRun};
use sledger_events::{JobKey, JobRef, Proof, ProvedRun, Text};
use sledger_normalizer::proof::{OwnRun, check};
use sledger_normalizer::{Finding, Kind};
use sledger_rollup::Period;
use sledger_slurm::time::UnixSeconds;

use super::sql;
use crate::columns::Columns;
use crate::sql::{KeySet, Params, params};
use crate::{Cells, Changes, RecordBatch, Result, Store};

/// This bounds the memory of a replay.
const IDS_AT_ONCE: usize = 1 << 15;

/// A run that a stored proof lists.
struct ListedRun {
    run: ProvedRun,
    period: Period,
    gathered_at_us: i64,
}

impl Store {
    /// Compares the store with a proof, without changing anything.
    pub fn compare_with_proof(&self, cluster: &str, proof: &Proof) -> Result<ProofComparison> {
        let (period, ids) = (proof.period(), proof.runs.iter().filter_map(|run| run.job.job_id));
        let ids: HashSet<u32> = ids.collect();
        let keys = KeySet::new(self, cluster, &ids.iter().copied().map(JobKey::raw).collect_vec())?;
        let own =
            self.own_runs(&[&keys.params()[..], &params!["since" => None::<i64>]].concat())?;
        let unmatched = proof.runs.iter().filter_map(|run| {
            let finding = check_against(&own, run, &period)?;
            Some(UnmatchedRun {
                job: run.job.label(),
                job_id: run.job.job_id?,
                submitted_at: run.job.submitted_at?,
                has_run: run.started_at.is_some(),
                is_missing: finding.kind == Kind::JobMissing,
                message: finding.message,
            })
        });
        let params = params!["cluster" => cluster, "from" => period.start, "to" => period.end];
        let jobs: Vec<(Option<u32>, String)> = self.rows(&sql("own_jobs"), &params)?;
        let unlisted = jobs.into_iter().filter(|(id, _)| id.is_none_or(|id| !ids.contains(&id)));
        Ok(ProofComparison {
            unmatched: unmatched.collect(),
            only_in_ledger: unlisted.map(|(_, job)| job).collect(),
            ledger_cpu_seconds: self.own_cpu_seconds(cluster, &period)?,
        })
    }

    pub(super) fn own_cpu_seconds(&self, cluster: &str, period: &Period) -> Result<i64> {
        let params = params!["cluster" => cluster, "from" => period.start, "to" => period.end];
        Ok(self.one::<(i64,)>(&sql("own_cpu_seconds"), &params)?.0)
    }

    /// Checks the listed runs whose job or proof has changed. Returns true if any of them is
    /// unmatched now, or was before.
    pub(super) fn match_runs(&self, changes: &Changes) -> Result<bool> {
        let newly_listed: Vec<(String, u32)> =
            self.rows(&sql("newly_listed"), &params!["position" => changes.from])?;
        let mut has_changed = false;
        for (cluster, ids) in newly_listed.into_iter().into_group_map() {
            has_changed |= self.match_runs_of(&cluster, ids, None)?;
        }
        // A heartbeat changes nothing that a proof lists.
        for (cluster, changed) in &changes.clusters {
            let open_since: HashMap<u32, UnixSeconds> =
                changed.first_open_runs.iter().map(|(key, (_, at))| (key.id(), *at)).collect();
            let ids = changed.keys_with_news.iter().map(|key| key.id());
            let (sealed, whole): (Vec<_>, Vec<_>) = ids.partition(|id| open_since.contains_key(id));
            let since = sealed.iter().map(|id| open_since[id]).min();
            has_changed |= self.match_runs_of(cluster, sealed, since)?;
            has_changed |= self.match_runs_of(cluster, whole, None)?;
        }
        Ok(has_changed)
    }

    /// The same for the runs of some raw ids, or only for those submitted `since`.
    fn match_runs_of(
        &self,
        cluster: &str,
        ids: Vec<u32>,
        since: Option<UnixSeconds>,
    ) -> Result<bool> {
        let keys = ids.into_iter().sorted_unstable().dedup().map(JobKey::raw).collect_vec();
        let (since, mut has_changed) = (params!["since" => since], false);
        for keys in keys.chunks(IDS_AT_ONCE) {
            let keys = KeySet::new(self, cluster, keys)?;
            let params = [&keys.params()[..], &since].concat();
            let listed =
                self.map_rows(&sql("listed_ids"), &params, |row| row.get(0).map(JobKey::raw))?;
            if listed.is_empty() {
                continue;
            }
            let keys = KeySet::new(self, cluster, &listed)?;
            let params = [&keys.params()[..], &since].concat();
            let (own, listed) =
                (self.own_runs(&params)?, self.batches(&sql("listed_runs"), &params)?);
            let unmatched = listed.iter().flat_map(listed_runs).filter_map(|listed| {
                check_against(&own, &listed.run, &listed.period).map(|finding| (listed, finding))
            });
            let unmatched = unmatched.collect_vec();
            has_changed |= self.execute(&sql("forget_unmatched"), &params)? + unmatched.len() > 0;
            self.add_unmatched(cluster, &unmatched)?;
        }
        Ok(has_changed)
    }

    fn add_unmatched(&self, cluster: &str, unmatched: &[(ListedRun, Finding)]) -> Result<()> {
        let first_at = |it: &ListedRun| it.period.start.max(it.run.started_at.unwrap_or(0));
        let last_at = |it: &ListedRun| (it.period.end - 1).min(it.run.ended_at.unwrap_or(i64::MAX));
        let rows = Columns::of(unmatched)
            .constant("cluster", cluster)
            .int("period_start", |(listed, _)| listed.period.start)
            .int("gathered_at_us", |(listed, _)| listed.gathered_at_us)
            .uint("job_id", |(listed, _)| listed.run.job.job_id)
            .owned_text("job", |(listed, _)| Some(listed.run.job.label()))
            .int("submitted_at", |(listed, _)| listed.run.job.submitted_at)
            .int("first_at", |(listed, _)| first_at(listed))
            .int("last_at", |(listed, _)| last_at(listed))
            .text("kind", |(_, finding)| finding.kind.name())
            .text("cause", |(_, finding)| finding.cause.key())
            .text("message", |(_, finding)| finding.message.as_str())
            .text("effect", |(_, finding)| finding.effect.as_str());
        self.append("unmatched_runs", &rows.finish())
    }

    /// The store's runs, grouped by raw id and in order of submission.
    fn own_runs(&self, wanted: &Params<'_>) -> Result<HashMap<u32, Vec<OwnRun>>> {
        let mut own: HashMap<u32, Vec<OwnRun>> = HashMap::default();
        for batch in self.batches(&sql("own_runs"), wanted)? {
            let step_ends = Cells::of(&batch, "step_ends").text();
            for (row, recorded) in runs_in(&batch).enumerate() {
                let ends =
                    step_ends(row).unwrap_or_default().split(' ').filter_map(|at| at.parse().ok());
                let run = OwnRun { step_ends: ends.collect(), recorded };
                own.entry(run.recorded.job.job_id.unwrap_or_default()).or_default().push(run);
            }
        }
        Ok(own)
    }
}

fn check_against(
    own: &HashMap<u32, Vec<OwnRun>>,
    listed: &ProvedRun,
    period: &Period,
) -> Option<Finding> {
    check(listed, period, own.get(&listed.job.job_id?).map_or(&[], Vec::as_slice))
}

/// The columns that the store's runs and a proof's have in common.
fn runs_in(batch: &RecordBatch) -> impl Iterator<Item = ProvedRun> {
    let job_id = Cells::of(batch, "job_id").uint();
    let [submitted_at, started_at, ended_at, suspended_s] =
        ["submitted_at", "started_at", "ended_at", "suspended_s"]
            .map(|name| Cells::of(batch, name).int());
    let [state, user_name, account, partition, qos, alloc_tres] =
        ["state", "user_name", "account", "partition", "qos", "alloc_tres"]
            .map(|name| Cells::of(batch, name).text());
    (0..batch.num_rows()).map(move |row| ProvedRun {
        job: JobRef { job_id: job_id(row), submitted_at: submitted_at(row), ..JobRef::default() },
        started_at: started_at(row),
        ended_at: ended_at(row),
        suspended_s: suspended_s(row),
        state: state(row).map(Text::from),
        user_name: user_name(row).map(Text::from),
        account: account(row).map(Text::from),
        partition: partition(row).map(Text::from),
        qos: qos(row).map(Text::from),
        alloc_tres: alloc_tres(row).map(Text::from),
        ended_steps: 0,
    })
}

fn listed_runs(batch: &RecordBatch) -> impl Iterator<Item = ListedRun> {
    let [ended_steps, array_job_id, array_task_id, het_job_id, het_job_offset] =
        ["ended_steps", "array_job_id", "array_task_id", "het_job_id", "het_job_offset"]
            .map(|name| Cells::of(batch, name).uint());
    let [start, end, gathered_at_us] =
        ["period_start", "period_end", "gathered_at_us"].map(|name| Cells::of(batch, name).int());
    runs_in(batch).enumerate().map(move |(row, mut run)| {
        run.ended_steps = ended_steps(row).unwrap_or(0);
        (run.job.array_job_id, run.job.array_task_id) = (array_job_id(row), array_task_id(row));
        (run.job.het_job_id, run.job.het_job_offset) = (het_job_id(row), het_job_offset(row));
        ListedRun {
            run,
            period: start(row).unwrap_or(0)..end(row).unwrap_or(0),
            gathered_at_us: gathered_at_us(row).unwrap_or(0),
        }
    })
}
