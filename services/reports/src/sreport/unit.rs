//! How sreport shows an amount of time: `-t`.

use std::str::FromStr;

use sledger_rollup::TresSeconds;
use sledger_slurm::keyword;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unit {
    /// The seconds in it, and its name.
    time: Option<(u32, &'static str)>,
    pub has_percent: bool,
}

impl Unit {
    pub const PERCENT: Self = Self { time: None, has_percent: true };

    /// Whether a cell holds both a time and a percentage.
    pub fn is_wide(self) -> bool {
        self.has_percent && self.time.is_some()
    }

    pub fn name(self) -> String {
        let parts =
            [self.time.map(|(_, name)| name), self.has_percent.then_some("Percentage of Total")];
        parts.into_iter().flatten().collect::<Vec<_>>().join("/")
    }

    /// Halves round to even, as C's printf does.
    pub fn format(self, seconds: TresSeconds, total: TresSeconds) -> String {
        let percent = format!("{:.2}%", seconds as f64 / total.max(1) as f64 * 100.0);
        let time = self.time.map(|(unit_s, _)| match unit_s {
            1 => seconds.to_string(),
            _ => format!("{:.0}", seconds as f64 / f64::from(unit_s)),
        });
        match time {
            None => percent,
            Some(time) if self.has_percent => format!("{time}({percent})"),
            Some(time) => time,
        }
    }
}

impl FromStr for Unit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let times =
            [("SecPer", (1, "Seconds")), ("MinPer", (60, "Minutes")), ("HourPer", (3600, "Hours"))];
        let unit = times.into_iter().find_map(|(wide, time)| {
            let has_percent = keyword(text, wide, 6);
            (has_percent || keyword(text, time.1, 1))
                .then_some(Self { time: Some(time), has_percent })
        });
        unit.or(keyword(text, "Percent", 1).then_some(Self::PERCENT))
            .ok_or("expected Seconds, Minutes, Hours, Percent, SecPer, MinPer or HourPer")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn halves_round_to_even() {
        let minutes: Unit = "m".parse().unwrap();
        assert_eq!(
            [30, 90, 150, 151].map(|seconds| minutes.format(seconds, 0)),
            ["0", "2", "2", "3"]
        );
        assert_eq!("hourper".parse::<Unit>().unwrap().format(5400, 16_200), "2(33.33%)");
    }
}
