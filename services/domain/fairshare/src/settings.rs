//! The fair-share settings of slurm.conf.

use sledger_events::setting::*;
use sledger_rollup::Calendar;
use sledger_slurm::billing::Formula;
use sledger_slurm::release::Release;
use sledger_slurm::time::UnixSeconds;
use sledger_slurm::{NO_VAL, digits, duration};

use crate::Obstacle;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    FairTree,
    Classic,
    DepthOblivious,
}

/// When all usage is forgotten.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reset {
    None,
    /// At each start and reconfiguration of the controller, while it is set.
    Now,
    Daily,
    Weekly,
    Monthly,
    Quarterly,
    Yearly,
}

impl Reset {
    pub const EXPECTED: &str = "NONE, NOW, DAILY, WEEKLY, MONTHLY, QUARTERLY or YEARLY";

    pub fn parse(text: &str) -> Option<Self> {
        Some(match text.to_ascii_uppercase().as_str() {
            "NONE" => Self::None,
            "NOW" => Self::Now,
            "DAILY" => Self::Daily,
            "WEEKLY" => Self::Weekly,
            "MONTHLY" => Self::Monthly,
            "QUARTERLY" => Self::Quarterly,
            "YEARLY" => Self::Yearly,
            _ => return None,
        })
    }

    /// The start of the period that `at` is in.
    pub(crate) fn latest(self, at: UnixSeconds, calendar: &Calendar) -> Option<UnixSeconds> {
        let date = calendar.date(at);
        let back = |count: i8, unit: fn(&Calendar, UnixSeconds) -> sledger_rollup::Period| {
            (0..count).fold(unit(calendar, at).start, |start, _| unit(calendar, start - 1).start)
        };
        match self {
            Self::None | Self::Now => None,
            Self::Daily => Some(back(0, Calendar::day)),
            Self::Weekly => Some(back(date.weekday().to_sunday_zero_offset(), Calendar::day)),
            Self::Monthly => Some(back(0, Calendar::month)),
            Self::Quarterly => Some(back((date.month() - 1) % 3, Calendar::month)),
            Self::Yearly => Some(back(date.month() - 1, Calendar::month)),
        }
    }
}

#[derive(Debug, PartialEq)]
pub struct Settings {
    pub algorithm: Algorithm,
    pub formula: Formula,
    /// 0 for no decay.
    pub half_life_s: i64,
    pub reset: Reset,
    pub calc_period_s: i64,
    pub dampening: u32,
    /// PriorityWeightFairshare.
    pub weight: u32,
    /// False under priority/basic, with which a controller keeps no usage.
    pub is_multifactor: bool,
    /// Whether a controller charges what a job ran after the last recalculation.
    pub enforces_limits: bool,
    /// The error for a setting that could not be parsed. Its default is used instead.
    pub(crate) parse_error: Option<Obstacle>,
}

struct Reader<F> {
    value_of: F,
    parse_error: Option<Obstacle>,
}

impl<'a, F: Fn(&str) -> &'a str> Reader<F> {
    fn read<T>(
        &mut self,
        key: &'static str,
        expected: &'static str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Option<T> {
        let value = Some((self.value_of)(key)).filter(|value| !value.is_empty())?;
        parse(value).or_else(|| {
            self.parse_error = Some(Obstacle::Setting {
                key: key.into(),
                value: value.into(),
                expected: expected.into(),
            });
            None
        })
    }

    fn has(&self, key: &str, words: &[&str]) -> bool {
        let mut items = (self.value_of)(key).split(',');
        items.any(|item| words.iter().any(|word| item.trim().eq_ignore_ascii_case(word)))
    }
}

impl Settings {
    /// `value_of` gives an empty text for a setting that is at its default.
    pub fn read<'a>(value_of: impl Fn(&str) -> &'a str) -> Self {
        const A_TIME: &str = "a time such as 5 or 7-0";
        let release = value_of(SLURM_VERSION).parse().unwrap_or(Release::NEWEST);
        let formula = Formula::from_priority_flags(value_of(PRIORITY_FLAGS));
        let mut conf = Reader { value_of, parse_error: None };
        let has_flag = |flag| conf.has(PRIORITY_FLAGS, &[flag]);
        let algorithm = if has_flag("DEPTH_OBLIVIOUS") {
            Algorithm::DepthOblivious
        } else if has_flag("NO_FAIR_TREE") || release < Release(19, 5) && !has_flag("FAIR_TREE") {
            Algorithm::Classic
        } else {
            Algorithm::FairTree
        };
        let positive = |text: &str| digits(text).filter(|&number| number > 0);
        Self {
            algorithm,
            formula,
            half_life_s: conf.read(HALF_LIFE, A_TIME, Self::seconds).unwrap_or(7 * 86_400),
            reset: conf.read(RESET_PERIOD, Reset::EXPECTED, Reset::parse).unwrap_or(Reset::None),
            calc_period_s: conf.read(CALC_PERIOD, A_TIME, Self::seconds).unwrap_or(300),
            dampening: conf.read(DAMPENING, "a whole number from 1", positive).unwrap_or(1),
            weight: conf.read(FAIRSHARE_WEIGHT, "a whole number", digits).unwrap_or(0),
            is_multifactor: !conf.has(PRIORITY_TYPE, &["priority/basic"]),
            enforces_limits: conf.has(ENFORCE, &["limits", "safe", "all", "2"]),
            parse_error: conf.parse_error,
        }
    }

    /// A time as slurm.conf spells it, in which a bare number is minutes.
    pub fn seconds(text: &str) -> Option<i64> {
        let minutes = duration::parse_limit_minutes(text).ok().filter(|&minutes| minutes < NO_VAL);
        minutes.map(|minutes| i64::from(minutes) * 60)
    }

    /// The decay rate r, such that usage is multiplied by e^−r each second. Slurm uses 0.693 for ln
    /// 2.
    pub(crate) fn decay_per_s(&self) -> f64 {
        if self.half_life_s == 0 { 0.0 } else { -(-0.693 / self.half_life_s as f64).ln_1p() }
    }

    /// Whether fair-share affects priority, although the controller may not charge short jobs.
    pub fn loses_short_jobs(&self) -> bool {
        self.is_multifactor && self.weight > 0 && !self.enforces_limits
    }
}
