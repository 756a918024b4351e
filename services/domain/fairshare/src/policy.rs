//! How a job's running time counts towards usage, under settings that change over time.

use std::collections::BTreeMap;

use itertools::Itertools;
use sledger_events::setting;
use sledger_rollup::{Calendar, Period};
use sledger_slurm::digits;
use sledger_slurm::sacctmgr::DEFAULT_QOS;
use sledger_slurm::time::UnixSeconds;
use sledger_slurm::timeline::Timeline;

use crate::{Obstacle, Reset, Settings, WhatIf};

/// How long a change of a UsageFactor may go unnoticed, as when `collect` runs daily.
const UNSEEN_S: i64 = 86_400;

/// Each setting acts from the moment at which it was first seen.
pub struct Policy {
    /// Never empty.
    settings: Timeline<Settings>,
    decay_per_s: Timeline<f64>,
    usage_factors: BTreeMap<String, Timeline<f64>>,
    /// The moments at which PriorityUsageResetPeriod=NOW acted.
    immediate_resets: Vec<UnixSeconds>,
    calendar: Calendar,
    is_stated: bool,
}

/// The known times at which the controller started or was reconfigured while
/// PriorityUsageResetPeriod was NOW.
///
/// The boot time gives the time of a start, and in newer releases of a reconfiguration too. A
/// setting that changes without a new boot time implies a reconfiguration, which is dated when the
/// change was first seen.
fn immediate_resets(
    settings: &Timeline<Settings>,
    boot_times: Option<&Timeline<String>>,
) -> Vec<UnixSeconds> {
    let mut by_moment_seen: BTreeMap<_, _> = settings.changes().map(|(at, _)| (at, at)).collect();
    let boots = boot_times.into_iter().flat_map(Timeline::changes);
    by_moment_seen.extend(boots.filter_map(|(seen_at, text)| Some((seen_at, digits(text)?))));
    let is_set = |at| settings.at(Some(at)).is_some_and(|known| known.value.reset == Reset::Now);
    by_moment_seen.into_iter().filter(|&(seen_at, _)| is_set(seen_at)).map(|(_, at)| at).collect()
}

impl Policy {
    /// `stated` has slurm.conf's values by key, and `usage_factors` the factors by QOS.
    pub fn new(
        stated: &BTreeMap<String, Timeline<String>>,
        usage_factors: BTreeMap<String, Timeline<f64>>,
        calendar: Calendar,
        what_if: &WhatIf,
    ) -> Self {
        let moments = stated.values().flat_map(Timeline::changes).map(|(from, _)| from);
        let read = |at| {
            let value_of = |key: &str| Some(stated.get(key)?.at(Some(at))?.value.as_str());
            (at, what_if.settings(Settings::read(|key| value_of(key).unwrap_or_default())))
        };
        let settings = Timeline::new(moments.sorted().pad_using(1, |_| 0).dedup().map(read));
        Self {
            decay_per_s: settings.map(Settings::decay_per_s),
            immediate_resets: immediate_resets(&settings, stated.get(setting::BOOT_TIME)),
            settings,
            usage_factors,
            calendar,
            is_stated: stated.contains_key(setting::HALF_LIFE),
        }
    }

    pub fn at(&self, at: UnixSeconds) -> &Settings {
        self.settings.at(Some(at)).expect("there is always a first").value
    }

    pub(crate) fn check(&self, at: UnixSeconds) -> Result<(), Obstacle> {
        self.at(at).parse_error.clone().map_or(Ok(()), Err)
    }

    pub(crate) fn is_stated(&self) -> bool {
        self.is_stated
    }

    /// The QOS, if its UsageFactor has to be assumed.
    pub(crate) fn unknown_qos<'a>(&self, qos: Option<&'a str>) -> Option<&'a str> {
        qos.filter(|&qos| qos != DEFAULT_QOS && !self.usage_factors.contains_key(qos))
    }

    pub(crate) fn settings_in(&self, period: &Period) -> impl Iterator<Item = &Settings> {
        self.settings.pieces(period).map(|(_, settings)| settings)
    }

    /// The period whose usage counts at `at`. It begins at the last reset or, if there was none, at
    /// a midnight before any job.
    pub fn remembered(&self, at: UnixSeconds) -> Period {
        let (resets, ever) = (self.settings.map(|it| it.reset), self.calendar.day(0).start);
        let periodic = resets.pieces(&(ever..at + 1)).filter_map(|(period, reset)| {
            reset.latest(period.end - 1, &self.calendar).filter(|start| period.contains(start))
        });
        let starts =
            self.immediate_resets.iter().copied().filter(|&from| from <= at).chain(periodic);
        starts.max().unwrap_or(ever)..at
    }

    /// The fraction of usage that is left after decaying over a period.
    pub fn remaining(&self, period: &Period) -> f64 {
        let pieces = self.decay_per_s.pieces(period);
        (-pieces.map(|(part, rate)| rate * (part.end - part.start) as f64).sum::<f64>()).exp()
    }

    pub fn usage_factor(&self, qos: Option<&str>, at: UnixSeconds) -> f64 {
        let factors = qos.and_then(|qos| self.usage_factors.get(qos));
        factors.and_then(|factors| factors.at(Some(at))).map_or(1.0, |known| *known.value)
    }

    /// The periods in which a QOS's UsageFactor is uncertain, each with the size of the change. A
    /// change is dated when it is first seen, which may be late, and a controller also applies it
    /// to usage that it has not yet charged.
    fn uncertain_periods(&self, qos: &str) -> impl Iterator<Item = (Period, f64)> {
        let changes = self.usage_factors.get(qos).into_iter().flat_map(Timeline::changes);
        changes.tuple_windows().map(|((_, old), (at, new))| (at - UNSEEN_S..at, (new - old).abs()))
    }

    /// The period that covers all times at which any UsageFactor is uncertain.
    pub fn doubtful_span(&self) -> Period {
        let times = self
            .usage_factors
            .keys()
            .flat_map(|qos| self.uncertain_periods(qos))
            .map(|(time, _)| time);
        times.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0)
    }

    /// The most by which `accrued` can be wrong because of an uncertain UsageFactor.
    pub(crate) fn doubt(&self, qos: Option<&str>, held: &Period, window: &Period) -> f64 {
        let times = qos.into_iter().flat_map(|qos| self.uncertain_periods(qos));
        let within = |time: Period| held.start.max(time.start)..held.end.min(time.end);
        times.map(|(time, by)| by * self.accrued(None, &within(time), window)).sum()
    }

    /// The usage that a job with a billing of 1 accrues in the part of `held` within `window`,
    /// decayed to the end of `window`.
    pub fn accrued(&self, qos: Option<&str>, held: &Period, window: &Period) -> f64 {
        let decayed = |period: &Period| -> f64 {
            let pieces = self.decay_per_s.pieces(period).map(|(part, &rate)| {
                let length_s = (part.end - part.start) as f64;
                let at_end =
                    if rate == 0.0 { length_s } else { -(-rate * length_s).exp_m1() / rate };
                at_end * self.remaining(&(part.end..window.end))
            });
            pieces.sum()
        };
        let held = held.start.max(window.start)..held.end.min(window.end);
        match qos.and_then(|qos| self.usage_factors.get(qos)) {
            Some(factors) => factors.pieces(&held).map(|(part, by)| by * decayed(&part)).sum(),
            None => decayed(&held),
        }
    }
}
