//! Copying proofs, and notices of what was set aside, from the journal.

use itertools::Itertools;
use sledger_events::{Body, Event, Proof, SetAside};

use super::sql;
use crate::columns::Columns;
use crate::sql::params;
use crate::{Result, Store};

/// Something from the journal, and how it arrived.
struct Entry<'a, T> {
    cluster: &'a str,
    event: &'a Event,
    content: &'a T,
    import_number: Option<u32>,
    block: u64,
}

#[derive(Default)]
pub(crate) struct ProofRows<'a> {
    parts: Vec<Entry<'a, Proof>>,
    notices: Vec<Entry<'a, SetAside>>,
}

impl<'a> ProofRows<'a> {
    pub fn add(
        &mut self,
        (cluster, event): (&'a str, &'a Event),
        import_number: Option<u32>,
        block: u64,
    ) {
        match &event.body {
            Body::Proof(content) => {
                self.parts.push(Entry { cluster, event, content, import_number, block })
            }
            Body::SetAside(content) => {
                self.notices.push(Entry { cluster, event, content, import_number, block })
            }
            _ => {}
        }
    }
}

impl Store {
    pub(crate) fn add_proofs(&self, rows: &ProofRows<'_>) -> Result<()> {
        rows.parts.iter().try_for_each(|part| self.add_part(part))?;
        let notices = Columns::of(&rows.notices)
            .text("cluster", |it| it.cluster)
            .uint("import_number", |it| it.import_number)
            .ulong("block", |it| it.block)
            .int("noted_at", |it| it.event.as_of)
            .text("cause", |it| it.content.cause.as_str())
            .uint("job_id", |it| it.content.job_id)
            .int("since", |it| it.content.since)
            .int("until", |it| it.content.until)
            .text("reason", |it| it.content.reason.as_str());
        self.append("set_aside", &notices.finish())
    }

    /// Records a part once for each import that supplied it, since an import may be retracted. The
    /// part's runs are stored only once.
    fn add_part(&self, entry: &Entry<'_, Proof>) -> Result<()> {
        let Entry { cluster, content: proof, import_number, block, .. } = *entry;
        let params = params![
            "cluster" => cluster, "period_start" => proof.period_start,
            "gathered_at_us" => proof.gathered_at_us, "part" => proof.part, "import_number" => import_number,
        ];
        let (has_its_runs, is_noted): (bool, bool) = self.one(&sql("copies"), &params)?;
        if is_noted {
            return Ok(());
        }
        let started = proof.runs.iter().filter(|run| run.started_at.is_some()).collect_vec();
        let started_within =
            started.iter().filter(|run| run.started_at >= Some(proof.period_start)).count();
        let totals = [proof.totals];
        let part = with_proof_key(Columns::of(&totals), entry)
            .uint("part", |_| proof.part)
            .uint("import_number", |_| import_number)
            .ulong("block", |_| block)
            .ulong("runs_in_part", |_| proof.runs.len() as u64)
            .ulong("started_runs_in_part", |_| started_within as u64)
            .ulong("runs", |it| it.runs)
            .int("cpu_seconds", |it| it.cpu_seconds)
            .int("ineligible_cpu_seconds", |it| it.ineligible_cpu_seconds)
            .int("suspended_cpu_seconds", |it| it.suspended_cpu_seconds)
            .int("reserved_cpu_seconds", |it| it.reserved_cpu_seconds)
            .int("rolled_up_cpu_seconds", |it| it.rolled_up_cpu_seconds)
            .ulong("ids_asked", |it| it.ids_asked)
            .ulong("ids_without_row", |it| it.ids_without_row)
            .flag("may_be_purged", |it| it.may_be_purged);
        self.append("proof_parts", &part.finish())?;
        if has_its_runs {
            return Ok(());
        }
        let runs = with_proof_key(Columns::of(&started), entry)
            .ulong("block", |_| block)
            .uint("job_id", |run| run.job.job_id)
            .uint("array_job_id", |run| run.job.array_job_id)
            .uint("array_task_id", |run| run.job.array_task_id)
            .uint("het_job_id", |run| run.job.het_job_id)
            .uint("het_job_offset", |run| run.job.het_job_offset)
            .int("submitted_at", |run| run.job.submitted_at)
            .int("started_at", |run| run.started_at)
            .int("ended_at", |run| run.ended_at)
            .int("suspended_s", |run| run.suspended_s)
            .text("state", |run| run.state.as_deref())
            .text("user_name", |run| run.user_name.as_deref())
            .text("account", |run| run.account.as_deref())
            .text("partition", |run| run.partition.as_deref())
            .text("qos", |run| run.qos.as_deref())
            .text("alloc_tres", |run| run.alloc_tres.as_deref())
            .uint("ended_steps", |run| run.ended_steps);
        self.append("proved_runs", &runs.finish())
    }
}

/// Adds the columns that identify the proof.
fn with_proof_key<'a, R>(columns: Columns<'a, R>, part: &Entry<'a, Proof>) -> Columns<'a, R> {
    columns
        .constant("cluster", part.cluster)
        .int("period_start", |_| part.content.period_start)
        .int("period_end", |_| part.content.period_end)
        .int("gathered_at_us", |_| part.content.gathered_at_us)
}
