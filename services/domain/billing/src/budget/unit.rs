//! What a grant is counted in.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Sub, SubAssign};
use std::str::FromStr;

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use sledger_slurm::tres;

use super::BadGrant;
use crate::money::used_per_unit;

/// Usage is summed in parts so small that a second of any TRES, at any price, is a whole number of
/// them. It is rounded only to be shown.
pub type Parts = i128;

/// As in `queries/prices.sql`.
pub(super) const PARTS_PER_BILLIONTH: Parts = 460_800_000;
const MILLION: i128 = 1_000_000;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Unit {
    Tres(String),
    Cost,
}

impl Unit {
    const COST: &str = "cost";

    /// From a name that has been checked.
    pub fn named(name: &str) -> Self {
        if name == Self::COST { Self::Cost } else { Self::Tres(name.into()) }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Tres(name) => name,
            Self::Cost => Self::COST,
        }
    }

    /// What its amounts count, for a sentence.
    pub fn measure(&self) -> String {
        match self {
            Self::Cost => "in cost".into(),
            Self::Tres(name) if name == tres::ENERGY => "kWh".into(),
            Self::Tres(name) if used_per_unit(name) == 3600 => format!("{name} hours"),
            Self::Tres(name) => format!("{name} GiB-hours"),
        }
    }

    /// How many parts one TRES-second is, in any unit but cost.
    pub(super) const PARTS_PER_SECOND: Parts = MILLION;

    pub(super) fn parts_per_millionth(&self) -> Parts {
        match self {
            Self::Tres(name) => used_per_unit(name),
            Self::Cost => 1000 * PARTS_PER_BILLIONTH,
        }
    }

    pub(super) fn parts(&self, amount: Amount) -> Parts {
        amount.0 * self.parts_per_millionth()
    }

    /// A half millionth is rounded up.
    pub(super) fn amount(&self, parts: Parts) -> Amount {
        let size = self.parts_per_millionth();
        Amount((parts + size / 2).div_euclid(size))
    }
}

impl FromStr for Unit {
    type Err = BadGrant;

    fn from_str(text: &str) -> Result<Self, BadGrant> {
        let name = text.trim().to_lowercase();
        let is_known = tres::is_allocated(&name) || [tres::ENERGY, Self::COST].contains(&&*name);
        if is_known { Ok(Self::named(&name)) } else { Err(BadGrant::UnknownUnit(name)) }
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name().fmt(f)
    }
}

/// In millionths of an hour, a GiB-hour, a kWh, or the site's currency.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Amount(pub i128);

impl Amount {
    pub const ZERO: Self = Self(0);
    /// Every grant is below it.
    pub const LIMIT: Self = Self(MILLION * MILLION * MILLION);

    /// As the journal has it. Only absurd usage is too large for that.
    pub fn millionths(self) -> i64 {
        i64::try_from(self.0).unwrap_or(i64::MAX)
    }

    pub fn to_f64(self) -> f64 {
        self.0 as f64 / MILLION as f64
    }
}

impl From<i64> for Amount {
    fn from(millionths: i64) -> Self {
        Self(millionths.into())
    }
}

impl FromStr for Amount {
    type Err = BadGrant;

    fn from_str(text: &str) -> Result<Self, BadGrant> {
        let malformed = || BadGrant::MalformedAmount(text.trim().into());
        let number = Decimal::from_str_exact(text.trim()).map_err(|_| malformed())?.normalize();
        let missing_decimals = 6_u32.checked_sub(number.scale()).ok_or_else(malformed)?;
        match Self(number.mantissa() * 10_i128.pow(missing_decimals)) {
            Self(..0) => Err(BadGrant::NegativeAmount),
            amount if amount >= Self::LIMIT => Err(malformed()),
            amount => Ok(amount),
        }
    }
}

/// Without trailing zeros.
impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Decimal::new(self.millionths(), 6).normalize().fmt(f)
    }
}

impl Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl Sub for Amount {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.0 += other.0;
    }
}

impl SubAssign for Amount {
    fn sub_assign(&mut self, other: Self) {
        self.0 -= other.0;
    }
}

impl Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}
