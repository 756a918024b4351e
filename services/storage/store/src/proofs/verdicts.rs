//! The verdict of each proof that has not been replaced, and the findings that follow.

use sledger_billing::{Reconciliation, Verdict};
use sledger_events::ControlTotals;
use sledger_rollup::Period;

use super::sql;
use crate::columns::Columns;
use crate::{Result, Store};

struct CurrentProof {
    cluster: String,
    period: Period,
    gathered_at_us: i64,
    totals: ControlTotals,
    runs_received: u64,
    started_runs: u64,
    unmatched_runs: u64,
    unexplained_cpu_seconds: i64,
}

impl CurrentProof {
    fn unexplained(&self, ledger_cpu_seconds: i64) -> i64 {
        Reconciliation::of(&self.totals, ledger_cpu_seconds).map_or(0, |it| it.unexplained)
    }

    /// Whether the ledger's own CPU-seconds must be summed. That is rare, since slurmdbd's runs
    /// nearly always explain its rollup.
    fn needs_own_total(&self) -> bool {
        self.unexplained(0) > 0
    }

    fn verdict(&self) -> Verdict {
        let has_differences = self.unmatched_runs > 0 || self.unexplained_cpu_seconds > 0;
        Verdict::of(&self.totals, self.runs_received, has_differences)
    }
}

impl Store {
    pub(super) fn update_verdicts(&self) -> Result<()> {
        let mut proofs = self.current_proofs()?;
        for proof in proofs.iter_mut().filter(|proof| proof.needs_own_total()) {
            proof.unexplained_cpu_seconds =
                proof.unexplained(self.own_cpu_seconds(&proof.cluster, &proof.period)?);
        }
        let rows = Columns::of(&proofs)
            .text("cluster", |it| it.cluster.as_str())
            .int("period_start", |it| it.period.start)
            .int("period_end", |it| it.period.end)
            .int("gathered_at_us", |it| it.gathered_at_us)
            .text("verdict", |it| it.verdict().name())
            .ulong("started_runs", |it| it.started_runs)
            .ulong("unmatched_runs", |it| it.unmatched_runs)
            .ulong("ids_asked", |it| it.totals.ids_asked)
            .ulong("ids_without_row", |it| it.totals.ids_without_row)
            .int("cpu_seconds", |it| it.totals.cpu_seconds)
            .int("rolled_up_cpu_seconds", |it| it.totals.rolled_up_cpu_seconds)
            .int("unexplained_cpu_seconds", |it| it.unexplained_cpu_seconds)
            .flag("needs_own_total", CurrentProof::needs_own_total);
        self.run_script(&sql("clear"))?;
        self.append("proofs", &rows.finish())?;
        self.run_script(&sql("find"))
    }

    fn current_proofs(&self) -> Result<Vec<CurrentProof>> {
        self.map_rows(&sql("standing"), &[], |row| {
            let totals = ControlTotals {
                runs: row.get("runs")?,
                cpu_seconds: row.get("cpu_seconds")?,
                ineligible_cpu_seconds: row.get("ineligible_cpu_seconds")?,
                suspended_cpu_seconds: row.get("suspended_cpu_seconds")?,
                reserved_cpu_seconds: row.get("reserved_cpu_seconds")?,
                rolled_up_cpu_seconds: row.get("rolled_up_cpu_seconds")?,
                ids_asked: row.get("ids_asked")?,
                ids_without_row: row.get("ids_without_row")?,
                may_be_purged: row.get("may_be_purged")?,
            };
            Ok(CurrentProof {
                cluster: row.get("cluster")?,
                period: row.get("period_start")?..row.get("period_end")?,
                gathered_at_us: row.get("gathered_at_us")?,
                totals,
                runs_received: row.get("runs_received")?,
                started_runs: row.get("started_runs")?,
                unmatched_runs: row.get("unmatched_runs")?,
                unexplained_cpu_seconds: 0,
            })
        })
    }
}
