//! The months that one statement covers.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sledger_slurm::NotationError;

use crate::Month;

/// A month, a quarter or a year.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Months {
    pub first: Month,
    count: usize,
}

impl Months {
    pub fn each(self) -> impl Iterator<Item = Month> {
        std::iter::successors(Some(self.first), |month| Some(month.next())).take(self.count)
    }
}

impl From<Month> for Months {
    fn from(first: Month) -> Self {
        Self { first, count: 1 }
    }
}

impl FromStr for Months {
    type Err = NotationError;

    fn from_str(text: &str) -> Result<Self, NotationError> {
        let spelled = text.trim().to_uppercase();
        let (first, count) = match spelled.split_once('Q') {
            Some((year, quarter)) => {
                let month =
                    quarter.parse::<u32>().map_or(0, |it| it.saturating_mul(3).saturating_sub(2));
                (format!("{}-{month}", year.trim_end_matches(['-', '/', ' '])), 3)
            }
            None if spelled.len() == 4 => (format!("{spelled}-01"), 12),
            None => (spelled, 1),
        };
        let expected = "a month, a quarter or a year, such as 2025-03, 2025-Q1 or 2025";
        let first = first.parse().map_err(|_| NotationError::new(text, expected))?;
        Ok(Self { first, count })
    }
}

impl TryFrom<String> for Months {
    type Error = NotationError;

    fn try_from(text: String) -> Result<Self, NotationError> {
        text.parse()
    }
}

impl From<Months> for String {
    fn from(months: Months) -> Self {
        months.to_string()
    }
}

impl fmt::Display for Months {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let day = self.first.first_day();
        match self.count {
            12 => write!(f, "{}", day.year()),
            3 => write!(f, "{}-Q{}", day.year(), (day.month() + 2) / 3),
            _ => self.first.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn a_quarter_and_a_year_are_their_months() {
        let months = |text: &str| text.parse::<Months>().ok().map(|it| it.each().join(" "));

        assert_eq!(months("2025q4").unwrap(), "2025-10 2025-11 2025-12");
        assert_eq!(months("2025").unwrap().split(' ').count(), 12);
        assert_eq!(months("2025/3").unwrap(), "2025-03");
        assert_eq!(["2025-Q5", "2025-Q0", "Q1", "25"].map(months), [const { None }; 4]);
    }
}
