//! The normalizer's results as Arrow batches, in the columns of `queries/tables.sql`.

use arrow::array::{Int64Builder, RecordBatch, StringBuilder};
use arrow::compute::concat_batches;
use itertools::Itertools;
use sledger_events::{Execution, JobKey, JobRef, Text};
use sledger_normalizer::{
    Allocation, Charging, Finding, Holding, Issued, Job, Origin, Run, SealedRows, Step, Timing,
    quantities,
};
use sledger_slurm::field::Field;
use sledger_slurm::tres::{BILLING, CPU, MEM, NODE};
use sledger_slurm::{digits, job_id, split_at_byte};

use crate::Result;
use crate::columns::Columns;

/// A family, or the part of one that was not sealed before.
pub struct Normalized<'a> {
    pub family: JobKey,
    pub job: Job<'a>,
    /// Whether its rows are expected to change.
    pub is_open: bool,
    /// Those of an open family's rows that are not.
    pub sealed: Option<SealedRows>,
}

/// The rows of some families of one cluster.
pub struct FamilyRows {
    pub(crate) runs: Rows,
    pub(crate) steps: Rows,
    pub(crate) findings: Rows,
    pub(crate) holdings: Rows,
}

pub(crate) struct Rows {
    pub batch: RecordBatch,
    pub is_open: Vec<bool>,
}

impl Normalized<'_> {
    /// For each of the family's `count` rows in one table, whether it is open.
    fn open_rows(
        &self,
        count: usize,
        is_sealed: fn(&SealedRows, usize) -> bool,
    ) -> impl Iterator<Item = bool> {
        (0..count).map(move |row| {
            self.is_open && !self.sealed.as_ref().is_some_and(|sealed| is_sealed(sealed, row))
        })
    }
}

/// What a run's row and a step's row have in common.
struct RunOrStep<'a, T> {
    own: &'a T,
    family: JobKey,
    run: Option<usize>,
    job: &'a JobRef,
    label: &'a str,
    account: Option<&'a str>,
    state: Option<&'a str>,
    execution: &'a Execution,
    timing: &'a Timing,
    allocation: &'a Allocation,
    gpus: Option<u64>,
    summed_cpu_us: Option<[i64; 2]>,
    cpu_used_us: Option<i64>,
    peak_memory_bytes: Option<i64>,
    mentions_gres: bool,
    awaits_dated_inventory: bool,
}

impl Default for FamilyRows {
    fn default() -> Self {
        Self::new("", &[])
    }
}

impl FamilyRows {
    /// `parts` is not empty.
    pub fn concat(parts: &[&Self]) -> Result<Self> {
        let join = |table: fn(&Self) -> &Rows| -> Result<Rows> {
            let batches = parts.iter().map(|part| &table(part).batch);
            Ok(Rows {
                batch: concat_batches(table(parts[0]).batch.schema_ref(), batches)?,
                is_open: parts.iter().flat_map(|part| &table(part).is_open).copied().collect(),
            })
        };
        Ok(Self {
            runs: join(|rows| &rows.runs)?,
            steps: join(|rows| &rows.steps)?,
            findings: join(|rows| &rows.findings)?,
            holdings: join(|rows| &rows.holdings)?,
        })
    }

    pub fn new(cluster: &str, families: &[Normalized<'_>]) -> Self {
        let label_of = |job: &Job<'_>| -> Vec<String> {
            let orphans = job.steps.iter().take_while(|step| step.run.is_none());
            job.runs
                .iter()
                .map(|run| &run.record.job)
                .chain(orphans.map(|step| &step.record.job))
                .map(JobRef::label)
                .collect()
        };
        let labels: Vec<Vec<String>> = families.iter().map(|it| label_of(&it.job)).collect();
        let (mut runs, mut steps) = (Vec::new(), Vec::new());
        for (Normalized { family, job, .. }, labels) in families.iter().zip(&labels) {
            runs.extend(job.runs.iter().enumerate().map(|(index, run)| {
                row_of_run(*family, job.sealed_runs + index, run, &labels[index])
            }));
            steps.extend(job.steps.iter().enumerate().map(|(index, step)| {
                let label = &labels[step.run.unwrap_or(job.runs.len() + index)];
                let run = step.run.map(|run| (job.sealed_runs + run, &job.runs[run]));
                row_of_step(*family, step, run, label)
            }));
        }
        let findings: Vec<_> = families
            .iter()
            .flat_map(|it| it.job.findings.iter().map(|finding| (it.family, finding)))
            .collect();
        let holdings: Vec<_> = families
            .iter()
            .flat_map(|it| it.job.holdings.iter().map(|holding| (it.family, holding)))
            .collect();
        let rows = |batch, count: fn(&Job<'_>) -> usize, is_sealed| Rows {
            batch,
            is_open: families
                .iter()
                .flat_map(|it| it.open_rows(count(&it.job), is_sealed))
                .collect(),
        };
        let (runs, steps) = (shared_columns(cluster, &runs), shared_columns(cluster, &steps));
        let (findings, holdings) =
            (finding_rows(cluster, &findings), holding_rows(cluster, &holdings));
        Self {
            runs: rows(run_columns(runs).finish(), |job| job.runs.len(), |it, row| row < it.runs),
            steps: rows(
                step_columns(steps).finish(),
                |job| job.steps.len(),
                |it, row| it.steps[row],
            ),
            findings: rows(findings, |job| job.findings.len(), |it, row| it.findings[row]),
            holdings: rows(holdings, |job| job.holdings.len(), |it, row| it.holdings[row]),
        }
    }
}

/// Whether a record mentions a GRES or a TRES id, and so depends on the site's names for those.
fn mentions_gres(execution: &Execution, requests: [&Option<Text>; 2]) -> bool {
    let [req_tres, req_gres] = requests;
    let has_name_or_id = |list: &Text| {
        split_at_byte(list, b',')
            .any(|entry| matches!(entry.as_bytes(), [b'g' | b'G' | b'0'..=b'9' | b' ', ..]))
    };
    [req_tres, &execution.alloc_tres].into_iter().flatten().any(has_name_or_id)
        || [req_gres, &execution.alloc_gres].into_iter().flatten().any(|list| !list.is_empty())
}

fn row_of_run<'a>(
    family: JobKey,
    index: usize,
    run: &'a Run<'a>,
    label: &'a str,
) -> RunOrStep<'a, Run<'a>> {
    let record = &*run.record;
    RunOrStep {
        own: run,
        family,
        run: Some(index),
        job: &record.job,
        label,
        account: run.account(),
        state: run.state(),
        execution: &record.execution,
        timing: &run.timing,
        allocation: &run.allocation,
        gpus: run.gpus,
        summed_cpu_us: run.summed_cpu_us,
        cpu_used_us: run.total_cpu_us,
        peak_memory_bytes: run.peak_memory_bytes,
        mentions_gres: mentions_gres(&record.execution, [&record.req_tres, &record.req_gres])
            || !record.node_gres.is_empty()
            || run.gpus != Some(0)
            || run.allocation.is_repaired,
        awaits_dated_inventory: run.awaits_dated_inventory,
    }
}

fn row_of_step<'a>(
    family: JobKey,
    step: &'a Step<'a>,
    run: Option<(usize, &'a Run<'a>)>,
    label: &'a str,
) -> RunOrStep<'a, Step<'a>> {
    let (index, run) = run.unzip();
    let execution = &step.record.execution;
    RunOrStep {
        own: step,
        family,
        run: index,
        job: run.map_or(&step.record.job, |run| &run.record.job),
        label,
        account: run.and_then(Run::account).or(execution.account.as_deref()),
        state: step.state(),
        execution,
        timing: &step.timing,
        allocation: &step.allocation,
        gpus: step.gpus,
        summed_cpu_us: None,
        cpu_used_us: step.total_cpu_us,
        peak_memory_bytes: step.peak_memory_bytes,
        mentions_gres: mentions_gres(execution, [&None, &None]),
        awaits_dated_inventory: step.awaits_dated_inventory(),
    }
}

fn shared_columns<'a, T>(
    cluster: &'a str,
    rows: &'a [RunOrStep<'a, T>],
) -> Columns<'a, RunOrStep<'a, T>> {
    let texts = || (StringBuilder::new(), StringBuilder::new());
    Columns::of(rows)
        .constant("cluster", cluster)
        .ulong("family", |row| row.family.0)
        .uint("run", |row| row.run.map(|run| run as u32))
        .text("job", |row| row.label)
        .uint("job_id", |row| row.job.raw_id())
        .text("name", |row| row.execution.name.as_deref())
        .text("account", |row| row.account)
        .text("state", |row| row.state)
        .uint("cancelled_by_uid", |row| row.execution.cancelled_by_uid)
        .text("exit_code", |row| row.execution.exit_code.as_deref())
        .int("started_at", |row| row.timing.started_at)
        .int("ended_at", |row| row.timing.ended_at)
        .int("held_until", |row| row.timing.held_until)
        .int("elapsed_s", |row| row.timing.elapsed_s.filter(|_| !row.timing.lacks_length))
        .int("suspended_s", |row| row.timing.suspended_s)
        .flag("has_ended", |row| row.timing.has_ended)
        .text("node_list", |row| row.execution.node_list.as_deref())
        .count("cpus", |row| row.allocation.get(CPU))
        .count("nodes", |row| row.allocation.get(NODE))
        .count("mem_mib", |row| row.allocation.get(MEM))
        .count("billing", |row| row.allocation.get(BILLING))
        .count("gpus", |row| row.gpus)
        .map("other_tres", (StringBuilder::new(), Int64Builder::new()), |row| {
            let others = row
                .allocation
                .entries()
                .iter()
                .filter(|tres| ![CPU, MEM, NODE, BILLING].contains(&tres.name.as_str()));
            others.map(|tres| (tres.name.as_str(), tres.count.cast_signed()))
        })
        .map("tres_origins", texts(), |row| {
            let derived =
                row.allocation.entries().iter().filter(|tres| tres.origin != Origin::Recorded);
            derived.map(|tres| (tres.name.as_str(), tres.origin.name()))
        })
        .text("alloc_tres", |row| row.execution.alloc_tres.as_deref())
        .text("alloc_gres", |row| row.execution.alloc_gres.as_deref())
        .owned_text("repaired_tres", |row| {
            row.allocation.is_repaired.then(|| row.allocation.to_text())
        })
        .int("user_cpu_us", |row| {
            row.summed_cpu_us.map(|[user, _]| user).or(row.execution.usage.user_cpu_us)
        })
        .int("system_cpu_us", |row| {
            row.summed_cpu_us.map(|[_, system]| system).or(row.execution.usage.system_cpu_us)
        })
        .int("total_cpu_us", |row| {
            row.summed_cpu_us
                .map(|[user, system]| user.saturating_add(system))
                .or(row.execution.usage.cpu_us())
        })
        .int("cpu_used_us", |row| row.cpu_used_us)
        .int("max_rss_bytes", |row| row.execution.usage.max_rss_bytes)
        .int("peak_memory_bytes", |row| row.peak_memory_bytes)
        .int("energy_joules", |row| {
            quantities::energy_joules(row.execution).or(row.execution.usage.energy_joules)
        })
        .text("tres_usage_in_tot", |row| row.execution.usage.tres_usage_in_tot.as_deref())
        .map("other_fields", texts(), |row| row.execution.other_fields.iter())
        .flag("mentions_gres", |row| row.mentions_gres)
        .flag("awaits_dated_inventory", |row| row.awaits_dated_inventory)
        .ulong("db_index", |row| row.job.db_index.map(i64::cast_unsigned))
        .text("recorded_account", |row| {
            // Only where it differs; empty if Slurm recorded none.
            let recorded = row.execution.account.as_deref();
            (recorded != row.account).then_some(recorded.unwrap_or_default())
        })
}

fn other_field<'a, T>(row: &RunOrStep<'a, T>, field: Field) -> Option<&'a str> {
    row.execution.other_fields.get(field.name()).map(Text::as_str)
}

fn run_columns<'a>(
    columns: Columns<'a, RunOrStep<'a, Run<'a>>>,
) -> Columns<'a, RunOrStep<'a, Run<'a>>> {
    columns
        .uint("array_job_id", |row| row.job.array_job_id)
        .uint("array_task_id", |row| row.job.array_task_id)
        .text("array_tasks", |row| row.job.array_tasks.as_deref())
        .uint("het_job_id", |row| row.job.het_job_id)
        .uint("het_job_offset", |row| row.job.het_job_offset)
        .text("user_name", |row| row.own.user_name())
        .uint("uid", |row| row.own.record.uid)
        .text("group_name", |row| row.own.record.group_name.as_deref())
        .text("partition", |row| row.own.record.partition.as_deref())
        .text("qos", |row| row.own.record.qos.as_deref())
        .int("submitted_at", |row| row.job.submitted_at)
        .int("eligible_at", |row| row.own.record.eligible_at)
        .uint("time_limit_minutes", |row| row.own.record.time_limit_minutes)
        .text("req_mem", |row| row.own.record.req_mem.as_deref())
        .count("req_mem_mib", |row| row.own.requested_memory_mib())
        .text("req_tres", |row| row.own.record.req_tres.as_deref())
        .text("req_gres", |row| row.own.record.req_gres.as_deref())
        .map("suspensions", (Int64Builder::new(), Int64Builder::new()), |row| {
            row.timing.suspensions.iter().copied()
        })
        .flag("has_run", |row| row.timing.has_run)
        .flag("is_charged", |row| row.own.is_charged())
        .flag("gpus_untracked", |row| row.own.gpus_untracked)
        .text("recorded_state", |row| row.execution.state.as_deref())
        .int("recorded_started_at", |row| {
            row.own.recorded_timing.started_at.or(row.execution.started_at)
        })
        .int("recorded_ended_at", |row| row.own.recorded_timing.ended_at)
        .flag("recorded_has_ended", |row| row.own.recorded_timing.has_ended)
        .int("recorded_elapsed_s", |row| row.own.recorded_timing.elapsed_s)
        .int("recorded_cpus", |row| row.execution.cpus.map(i64::from))
        .int("recorded_nodes", |row| row.execution.nodes.map(i64::from))
        .flag("is_refunded", |row| row.own.charging == Charging::Refunded)
        .flag("is_corrected", |row| row.own.is_corrected())
        .owned_text("correction_notes", |row| {
            let note = |issued: &&Issued| format!("{}: {}", issued.id, issued.correction.reason);
            Some(row.own.corrections.iter().map(note).join("; ")).filter(|notes| !notes.is_empty())
        })
        .flag("follows_resize", |row| row.own.follows_resize)
        .float("gpu_busy_s", |row| row.own.gpu_busy_s)
        .text("origin", |row| <&str>::from(row.own.origin))
        .float("billing_rate", |row| row.own.billing_rate)
        .text("wckey", |row| other_field(row, Field::WcKey))
        .owned_text("reservation", |row| {
            let by_id = || {
                other_field(row, Field::ReservationId)
                    .filter(|&id| id != "0")
                    .map(|id| format!("#{id}"))
            };
            other_field(row, Field::Reservation).map(str::to_owned).or_else(by_id)
        })
        .count("req_cpus", |row| row.own.requested_cpus())
        .uint("association_id", |row| other_field(row, Field::AssocId).and_then(digits))
        .int("queued_at", |row| {
            let eligible_at = row.own.record.eligible_at.or(row.job.submitted_at);
            eligible_at.or(row.timing.started_at).unwrap_or(1)
        })
        .int("active_from", |row| {
            let eligible_at = row.own.record.eligible_at.filter(|&at| at > 0);
            [eligible_at, row.timing.started_at, row.own.recorded_timing.started_at]
                .into_iter()
                .flatten()
                .min()
        })
        .int("active_until", |row| {
            let ends =
                [&row.own.recorded_timing, row.timing].map(|it| it.ended_at.unwrap_or(i64::MAX));
            ends.into_iter().chain(row.timing.held_until).max()
        })
        .int("last_at", |row| {
            row.timing.held_until.max(row.timing.ended_at).max(row.job.submitted_at)
        })
        .uint("greatest_id", |row| row.job.job_id.max(row.job.array_job_id).max(row.job.het_job_id))
        .flag("is_incomplete", |row| {
            let has = |tres| row.allocation.get(tres).is_some();
            let has_usage = !row.timing.is_undated()
                && row.timing.has_ended
                && [CPU, NODE, MEM, BILLING].into_iter().all(has)
                && row.gpus.is_some();
            (row.timing.has_run && !has_usage)
                || row.own.record.eligible_at.is_none()
                || row.own.requested_cpus().is_none()
        })
        .flag("is_undated", |row| row.timing.is_undated())
        .int("undated_cpu_s", |row| row.own.undated_cpu_seconds())
        .flag("states_elapsed", |row| row.own.shows_suspensions())
        .flag("is_spent", |_| false)
        .text("recorded_user_name", |row| {
            row.own.record.user_name.as_deref().filter(|&name| Some(name) != row.own.user_name())
        })
        .float("measured_cpu", |row| row.own.measured.cpu)
        .float("measured_memory", |row| row.own.measured.memory)
        .float("measured_gpu", |row| row.own.measured.gpu)
}

fn step_columns<'a>(
    columns: Columns<'a, RunOrStep<'a, Step<'a>>>,
) -> Columns<'a, RunOrStep<'a, Step<'a>>> {
    columns
        .text("step", |row| row.own.record.step.as_str())
        .int("step_order", |row| job_id::step_order(&row.own.record.step))
        .uint("tasks", |row| row.own.record.tasks)
        .text("tres_usage", |row| row.execution.usage.tres_usage.as_deref())
        .flag("end_is_inherited", |row| row.own.end_is_inherited())
}

pub(crate) fn finding_rows(cluster: &str, findings: &[(JobKey, &Finding)]) -> RecordBatch {
    Columns::of(findings)
        .constant("cluster", cluster)
        .ulong("family", |(family, _)| family.0)
        .text("kind", |(_, finding)| finding.kind.name())
        .text("job", |(_, finding)| finding.job.as_deref())
        .uint("job_id", |(_, finding)| finding.job_id)
        .text("step", |(_, finding)| finding.step.as_deref())
        .text("node", |(_, finding)| finding.node.as_deref())
        .int("occurred_at", |(_, finding)| finding.at)
        .text("cause", |(_, finding)| finding.cause.key())
        .text("message", |(_, finding)| finding.message.as_str())
        .text("effect", |(_, finding)| finding.effect.as_str())
        .flag("casts_doubt", |(_, finding)| finding.casts_doubt)
        .int("until", |(_, finding)| finding.until)
        .finish()
}

fn holding_rows(cluster: &str, holdings: &[(JobKey, &Holding)]) -> RecordBatch {
    Columns::of(holdings)
        .constant("cluster", cluster)
        .ulong("family", |(family, _)| family.0)
        .text("node", |(_, holding)| holding.node.as_str())
        .text("tres", |(_, holding)| holding.tres.as_str())
        .text("job", |(_, holding)| holding.job.as_str())
        .int("held_from", |(_, holding)| holding.from)
        .int("held_until", |(_, holding)| holding.until)
        .ulong("count", |(_, holding)| holding.count)
        .ulong("capacity", |(_, holding)| holding.capacity)
        .finish()
}
