//! Which periods a cluster's proofs cover.

use serde::{Deserialize, Serialize};
use sledger_events::{ControlTotals, Evidence, EvidenceKind};
use sledger_rollup::Period;
use sledger_slurm::time::UnixSeconds;

/// What one proof shows of its period.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The ledger has each run as slurmdbd does, and the totals agree.
    Proved,
    Differs,
    /// Some of its parts have not arrived.
    Incomplete,
    /// slurmdbd may have purged the jobs, and has no total either.
    Purged,
}

impl Verdict {
    /// `runs_received` is how many runs the parts that have arrived list.
    pub fn of(totals: &ControlTotals, runs_received: u64, has_differences: bool) -> Self {
        if runs_received != totals.runs {
            Self::Incomplete
        } else if has_differences {
            Self::Differs
        } else if totals.may_be_purged && totals.rolled_up_cpu_seconds.unwrap_or(0) == 0 {
            Self::Purged
        } else {
            Self::Proved
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Proved => "proved",
            Self::Differs => "differs",
            Self::Incomplete => "incomplete",
            Self::Purged => "purged",
        }
    }

    pub fn find(name: &str) -> Option<Self> {
        let all = [Self::Proved, Self::Differs, Self::Incomplete, Self::Purged];
        all.into_iter().find(|verdict| verdict.name() == name)
    }
}

#[derive(Clone, Debug)]
pub struct ProvedPeriod {
    pub period: Period,
    pub verdict: Verdict,
    pub gathered_at: UnixSeconds,
    /// Those of its runs that started within it, so that each counts once.
    pub started_runs: u64,
}

#[derive(Default)]
pub struct Coverage {
    /// True if a collector, an agent or a tap reports on the cluster, and false if it is known only
    /// from files.
    pub is_collected: bool,
    /// In order of start.
    pub proofs: Vec<ProvedPeriod>,
}

impl Coverage {
    /// The end of the unbroken series of proofs from `start` whose verdicts `count` accepts.
    fn covered_until(&self, start: UnixSeconds, count: fn(Verdict) -> bool) -> UnixSeconds {
        let periods = self.proofs.iter().filter(|it| count(it.verdict)).map(|it| &it.period);
        periods.fold(start, |to, period| if period.start <= to { period.end.max(to) } else { to })
    }

    /// The time up to which the ledger is proved without a break, beginning at `start`.
    pub fn proved_from(&self, start: UnixSeconds) -> UnixSeconds {
        let differing = self.proofs.iter().filter(|it| it.verdict == Verdict::Differs);
        let first_difference =
            differing.filter(|it| it.period.end > start).map(|it| it.period.start.max(start)).min();
        self.covered_until(start, |it| it == Verdict::Proved)
            .min(first_difference.unwrap_or(i64::MAX))
    }

    /// The first moment of a collected cluster's `month` that no proof covers. A proof that differs
    /// from the ledger does cover its period, since its findings report the difference.
    pub fn first_unproved(&self, month: &Period) -> Option<UnixSeconds> {
        let covered_until =
            self.covered_until(month.start, |it| matches!(it, Verdict::Proved | Verdict::Differs));
        Some(covered_until).filter(|&at| self.is_collected && at < month.end)
    }

    /// Up to when the cluster is proved without a break, from its first proof on. Gaps before
    /// `closed_to` are ignored, since those months are already billed.
    pub fn proved_to(&self, closed_to: Option<UnixSeconds>) -> Option<UnixSeconds> {
        let open = self.proofs.iter().find(|it| Some(it.period.end) > closed_to);
        let start = open.map(|it| it.period.start.max(closed_to.unwrap_or(0)));
        let since_closing = start.and_then(|at| Some(self.proved_from(at)).filter(|&to| to > at));
        let proved = self.proofs.iter().filter(|it| it.verdict == Verdict::Proved);
        since_closing.or(proved.map(|it| it.period.end).filter(|&end| Some(end) <= closed_to).max())
    }

    pub fn evidence(&self, month: &Period) -> Evidence {
        let kind = match self.is_collected {
            false => EvidenceKind::Files,
            true if self.proved_from(month.start) >= month.end => EvidenceKind::Proved,
            true => EvidenceKind::Unproved,
        };
        let proofs = self.proofs.iter().filter(|it| {
            it.verdict == Verdict::Proved
                && it.period.start < month.end
                && it.period.end > month.start
        });
        let runs = proofs.clone().map(|it| it.started_runs).sum();
        Evidence { kind, runs, proved_at: proofs.map(|it| it.gathered_at).min() }
    }
}

/// The result of comparing the ledger with a proof.
#[derive(Debug, Serialize, Deserialize)]
pub struct ProofComparison {
    pub unmatched: Vec<UnmatchedRun>,
    /// The jobs that ran in the period, and whose ids the proof does not list.
    pub only_in_ledger: Vec<String>,
    pub ledger_cpu_seconds: i64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct UnmatchedRun {
    pub job: String,
    pub job_id: u32,
    pub submitted_at: UnixSeconds,
    pub has_run: bool,
    pub is_missing: bool,
    pub message: String,
}

#[cfg(test)]
mod tests {
    use super::Verdict::*;
    use super::*;

    /// Days of 10 seconds. `None` is a day of which no proof has arrived.
    fn days(verdicts: &[Option<Verdict>]) -> Coverage {
        let proof = |(verdict, day): (&Option<Verdict>, i64)| {
            let period = day * 10..day * 10 + 10;
            Some(ProvedPeriod { period, verdict: (*verdict)?, gathered_at: 99, started_runs: 2 })
        };
        Coverage {
            is_collected: true,
            proofs: verdicts.iter().zip(0..).filter_map(proof).collect(),
        }
    }

    #[test]
    fn a_month_is_proved_only_if_each_of_its_days_is() {
        let month = 0..30;
        let whole = days(&[Some(Proved); 3]);
        assert_eq!(whole.first_unproved(&month), None);
        assert_eq!(
            whole.evidence(&month),
            Evidence { kind: EvidenceKind::Proved, runs: 6, proved_at: Some(99) }
        );

        for (second_day, unproved) in
            [(None, true), (Some(Incomplete), true), (Some(Purged), true), (Some(Differs), false)]
        {
            let coverage = days(&[Some(Proved), second_day, Some(Proved)]);
            assert_eq!(coverage.first_unproved(&month), unproved.then_some(10));
            assert_eq!(coverage.evidence(&month).kind, EvidenceKind::Unproved);
            assert_eq!(coverage.proved_to(None), Some(10));
        }
    }

    #[test]
    fn a_closed_month_does_not_hold_up_the_time_that_is_proved() {
        let coverage =
            days(&[Some(Proved), Some(Differs), Some(Proved), Some(Proved), None, Some(Proved)]);

        assert_eq!(coverage.proved_to(Some(20)), Some(40));
        assert_eq!(coverage.proved_to(Some(60)), Some(60));
        assert_eq!(days(&[Some(Differs), Some(Proved)]).proved_to(None), None);
    }

    #[test]
    fn a_cluster_that_is_known_from_files_needs_no_proof() {
        let files = Coverage { is_collected: false, proofs: Vec::new() };

        assert_eq!(files.first_unproved(&(0..30)), None);
        assert_eq!(files.evidence(&(0..30)).kind, EvidenceKind::Files);
    }
}
