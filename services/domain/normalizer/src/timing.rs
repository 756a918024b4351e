//! When a run or step held its allocation.

use sledger_events::{Execution, JobPhase, Source};
use sledger_slurm::duration::format_seconds;
use sledger_slurm::time::UnixSeconds;

use crate::merge::{JobObservation, Progress};
use crate::{CauseCode, Finding, Kind, pieces, quantities};

/// Slurm takes a year for unlimited, so a longer run is far likelier to be a wrong time.
const LONGEST_RUN_S: i64 = 400 * 86_400;
const LONGEST_SUSPENSION_S: i64 = 30 * 86_400;
/// Times that are wrong by this much may have been read in the wrong zone.
const LEAST_ZONE_GAP_S: i64 = 900;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Timing {
    /// False for what is waiting or was cancelled unstarted. True even if the times are unknown.
    pub has_run: bool,
    pub has_ended: bool,
    pub started_at: Option<UnixSeconds>,
    pub ended_at: Option<UnixSeconds>,
    /// The end or, if there is none, the last time that it was seen running. Known if the start is.
    pub held_until: Option<UnixSeconds>,
    pub elapsed_s: Option<i64>,
    /// True if it started and ended, but its end is missing or is before its start. It is then
    /// charged for no time.
    pub lacks_length: bool,
    pub suspended_s: i64,
    /// Those suspensions whose times are known. They are part of `suspended_s`.
    pub suspensions: Vec<(UnixSeconds, UnixSeconds)>,
}

impl Timing {
    pub(crate) fn read(
        execution: &Execution,
        progress: Progress,
        lacks_start_column: bool,
        last_sign_of_life: Option<UnixSeconds>,
        findings: &mut Vec<Finding>,
    ) -> Self {
        let has_ended = progress == Progress::Ended;
        if !quantities::has_started(execution, progress, lacks_start_column) {
            let ended_at = execution.ended_at.filter(|_| has_ended);
            return Self { has_ended, ended_at, elapsed_s: Some(0), ..Self::default() };
        }
        let (elapsed_s, suspended_s) = (quantities::elapsed_s(execution), execution.suspended_s);
        let span_s = elapsed_s.map(|elapsed_s| elapsed_s + suspended_s.unwrap_or(0));
        let started_at = quantities::start(execution);
        let ended_at = quantities::end(execution).filter(|_| has_ended);
        let mut timing =
            Self { has_run: true, has_ended, started_at, ended_at, elapsed_s, ..Self::default() };
        timing.suspended_s = suspended_s.unwrap_or(0);
        let Some(start) = started_at else { return timing };
        timing.lacks_length = has_ended && ended_at.is_none_or(|end| end < start);

        if let Some(end) = ended_at {
            let unexplained_s = end - start - span_s.unwrap_or(end - start);
            if end - start > LONGEST_RUN_S {
                let message = format!(
                    "End is {} after Start, which is implausibly long.",
                    format_seconds(end - start)
                );
                findings.push(
                    Finding::new(
                        Kind::ImpossibleValue,
                        CauseCode::RunTooLong,
                        message,
                        "It is charged as recorded.",
                    )
                    .casting_doubt(true),
                );
            }
            if end < start && execution.elapsed_s == Some(0) && pieces::is_like_a_window_edge(end) {
                // It started after the window of `sacct -T`, and a later window has its length.
            } else if end < start {
                let message = format!("End is {} before Start.", format_seconds(start - end));
                findings.push(Finding::new(
                    Kind::ImpossibleValue,
                    CauseCode::EndBeforeStart,
                    message,
                    "The run's length is unknown, and nothing is charged.",
                ));
            } else if suspended_s.is_none() && unexplained_s > 0 {
                // Slurm takes nothing but suspensions out of Elapsed.
                timing.suspended_s = unexplained_s;
                if unexplained_s > LONGEST_SUSPENSION_S {
                    let message = format!(
                        "The time from Start to End is {} longer than Elapsed.",
                        format_seconds(unexplained_s)
                    );
                    let effect = "The difference is treated as a suspension, during which everything but the CPUs is charged.";
                    findings.push(
                        Finding::new(
                            Kind::ImpossibleValue,
                            CauseCode::SuspensionTooLong,
                            message,
                            effect,
                        )
                        .casting_doubt(true),
                    );
                }
            } else if unexplained_s.abs() > 1 {
                let message = format!(
                    "The time from Start to End is {}, but Elapsed and Suspended add up to {}.",
                    format_seconds(end - start),
                    format_seconds(end - start - unexplained_s)
                );
                let effect = "The time from Start to End is used.";
                findings.push(
                    Finding::new(
                        Kind::ImpossibleValue,
                        CauseCode::ElapsedMismatch,
                        message,
                        effect,
                    )
                    .casting_doubt(unexplained_s.abs() >= LEAST_ZONE_GAP_S),
                );
            }
        }
        timing.hold(start, ended_at.or(last_sign_of_life).unwrap_or(start));
        timing
    }

    fn hold(&mut self, start: UnixSeconds, until: UnixSeconds) {
        let span_s = (until - start).max(0);
        self.suspended_s = self.suspended_s.clamp(0, span_s);
        (self.started_at, self.held_until) = (Some(start), Some(start + span_s));
        self.elapsed_s = Some(span_s - self.suspended_s);
    }

    pub(crate) fn start_at(&mut self, start: UnixSeconds) {
        self.hold(start, self.held_until.unwrap_or(start));
    }

    pub(crate) fn end_at(&mut self, end: UnixSeconds) {
        (self.has_ended, self.ended_at, self.lacks_length) = (true, Some(end), false);
        if let Some(start) = self.started_at {
            // Suspension is spread evenly, so a part of the run has its share of it.
            let (held_s, kept_s) = (i128::from(self.held_s()), i128::from(end - start));
            if (0..held_s).contains(&kept_s) {
                self.suspended_s = (i128::from(self.suspended_s) * kept_s / held_s) as i64;
            }
            self.hold(start, end);
        }
    }

    /// Dates the suspensions, where a source reported the changes themselves.
    pub(crate) fn date_suspensions(&mut self, observations: &[JobObservation<'_>]) {
        let (Some(start), Some(until)) = (self.started_at, self.held_until) else { return };
        let mut changes: Vec<(UnixSeconds, JobPhase)> = observations
            .iter()
            .filter(|seen| matches!(seen.source, Source::Controller | Source::Database))
            .filter(|seen| matches!(seen.record.phase, JobPhase::Suspended | JobPhase::Resumed))
            .filter_map(|seen| Some((seen.as_of?.clamp(start, until), seen.record.phase)))
            .collect();
        changes.sort_unstable();
        changes.dedup();
        let mut since = None;
        for moment in changes.chunk_by(|a, b| a.0 == b.0) {
            // Both changes in one second leave things as they were.
            match moment {
                [(at, JobPhase::Suspended)] => since = since.or(Some(*at)),
                [(at, _)] => self.suspensions.extend(since.take().map(|since| (since, *at))),
                _ => {}
            }
        }
        self.suspensions.extend(since.map(|since| (since, until)));
        self.suspended_s =
            self.suspended_s.max(self.suspensions.iter().map(|(from, to)| to - from).sum());
        self.hold(start, until);
    }

    /// A step is suspended whenever its run is.
    pub(crate) fn suspend_with(&mut self, run: &Self) {
        let (Some(start), Some(until)) = (self.started_at, self.held_until) else { return };
        let shared_s =
            run.suspensions.iter().map(|&(from, to)| (to.min(until) - from.max(start)).max(0));
        self.suspended_s = self.suspended_s.max(shared_s.sum());
        self.hold(start, until);
    }

    /// Whether it ran, and cannot be placed in time.
    pub fn is_undated(&self) -> bool {
        self.has_run && (self.started_at.is_none() || self.lacks_length)
    }

    /// How long memory, nodes and GRES were held. CPUs are held only for `elapsed_s`.
    pub fn held_s(&self) -> i64 {
        self.held_until.zip(self.started_at).map_or(0, |(until, start)| until - start)
    }
}
