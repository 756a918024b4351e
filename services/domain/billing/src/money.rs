//! Amounts, prices, and the one rounding of a bill.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, Neg, Sub};
use std::str::FromStr;

use rust_decimal::prelude::ToPrimitive;
use rust_decimal::{Decimal, RoundingStrategy};
use serde::{Deserialize, Serialize};
use sledger_events::Price;
use sledger_slurm::tres;

/// An exact amount, in whole millionths of the site's currency.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Money(Decimal);

const DECIMALS: u32 = 6;
/// A line of a hundred billion can only come from an absurd record.
const LINE_LIMIT_MILLIONTHS: u128 = 100_000_000_000_000_000;

impl Money {
    pub const ZERO: Self = Self(Decimal::ZERO);

    pub fn from_millionths(millionths: i64) -> Self {
        Self(Decimal::new(millionths, DECIMALS))
    }

    pub fn millionths(mut self) -> i128 {
        self.0.rescale(DECIMALS);
        self.0.mantissa()
    }

    /// Halves are rounded away from zero.
    pub fn rounded(self, decimals: u32) -> Self {
        Self(self.0.round_dp_with_strategy(decimals, RoundingStrategy::MidpointAwayFromZero))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("an amount is a number under a billion, with a point before at most six decimals")]
pub struct BadAmount;

/// An amount as an operator gives it.
impl FromStr for Money {
    type Err = BadAmount;

    fn from_str(text: &str) -> Result<Self, BadAmount> {
        let amount = Decimal::from_str_exact(text.trim()).map_err(|_| BadAmount)?.normalize();
        (amount.scale() <= DECIMALS && amount.abs() < 1_000_000_000.into())
            .then_some(Self(amount))
            .ok_or(BadAmount)
    }
}

impl Add for Money {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl Sub for Money {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
}

impl Neg for Money {
    type Output = Self;

    fn neg(self) -> Self {
        Self::ZERO - self
    }
}

impl Sum for Money {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

/// With six decimals, unless a precision is given. Round it first.
impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.*}", f.precision().unwrap_or(DECIMALS as usize), self.0.normalize())
    }
}

/// How many TRES-seconds, or joules, a price is for.
pub(crate) fn used_per_unit(tres: &str) -> i128 {
    match tres {
        tres::ENERGY => 3_600_000,
        _ if tres == tres::MEM || tres.starts_with("bb/") => 1024 * 3600,
        _ => 3600,
    }
}

/// The amount of one line of a statement. `used` is in TRES-seconds, with memory and burst buffers in MiB, or for
/// energy in joules. A half millionth is rounded away from zero, and nothing else is ever rounded.
///
/// `None` if the amount is absurd. Such a line is left without a price, which is a doubt.
pub fn charge(tres: &str, used: i64, price_billionths: i64) -> Option<Money> {
    let (exact, divisor) =
        (i128::from(used) * i128::from(price_billionths), used_per_unit(tres) * 1000);
    let millionths = exact.signum() * ((exact.abs() + divisor / 2) / divisor);
    (millionths.unsigned_abs() < LINE_LIMIT_MILLIONTHS)
        .then(|| Money::from_millionths(millionths as i64))
}

#[derive(Debug, thiserror::Error)]
pub enum BadPrice {
    #[error("expected TRES=PRICE, with a point before the decimals")]
    NoAmount,
    #[error("{0} is not a TRES such as cpu, mem, node, billing, energy or gres/gpu, nor fee")]
    UnknownTres(String),
    #[error("a price is a number from 0 to under a billion, with at most nine decimals")]
    OutOfRange,
    #[error("a factor is a number from 0 to 1000, with at most nine decimals")]
    FactorOutOfRange,
    #[error(
        "a fee has at most six decimals, and its name only letters, digits, - and _, as in fee:storage=50"
    )]
    MalformedFee,
}

const ONE_BILLIONTHS: i64 = 1_000_000_000;

/// A price after a factor, rounded to nine decimals with a half going up. `None` if it is absurd.
pub fn scaled(price_billionths: i64, factor_billionths: i64) -> Option<i64> {
    let one = i128::from(ONE_BILLIONTHS);
    let product = (i128::from(price_billionths) * i128::from(factor_billionths) + one / 2) / one;
    i64::try_from(product).ok().filter(|&price| price < Price::LIMIT_BILLIONTHS)
}

/// Reads a price such as `cpu=0.02`.
pub fn parse_price(text: &str) -> Result<Price, BadPrice> {
    let (name, amount) = text.split_once('=').ok_or(BadPrice::NoAmount)?;
    let amount = Decimal::from_str_exact(amount.trim()).ok();
    let billionths = amount.and_then(|it| it.checked_mul(ONE_BILLIONTHS.into()));
    let billionths = billionths.filter(Decimal::is_integer).and_then(|it| it.to_i64());
    // An unreadable amount becomes -1, so that `check_price` reports it, but only after checking
    // the TRES.
    let price = Price { tres: name.trim().to_lowercase(), billionths: billionths.unwrap_or(-1) };
    check_price(&price).map(|()| price)
}

pub fn check_price(price: &Price) -> Result<(), BadPrice> {
    if price.is_factor() {
        let is_in_range = (0..=1000 * ONE_BILLIONTHS).contains(&price.billionths);
        return is_in_range.then_some(()).ok_or(BadPrice::FactorOutOfRange);
    }
    if price.is_fee() {
        let is_plain = |c: char| c.is_alphanumeric() || "-_".contains(c);
        let has_good_name = price
            .tres
            .split_once(':')
            .is_none_or(|(_, name)| !name.is_empty() && name.chars().all(is_plain));
        if !has_good_name || price.billionths % 1000 > 0 {
            return Err(BadPrice::MalformedFee);
        }
    } else if !tres::is_allocated(&price.tres) && price.tres != tres::ENERGY {
        return Err(BadPrice::UnknownTres(price.tres.clone()));
    }
    (0..Price::LIMIT_BILLIONTHS)
        .contains(&price.billionths)
        .then_some(())
        .ok_or(BadPrice::OutOfRange)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn amount(price: &str, used: i64) -> Option<String> {
        let price = parse_price(price).unwrap();
        charge(&price.tres, used, price.billionths).map(|amount| amount.to_string())
    }

    #[test]
    fn each_tres_has_its_unit() {
        assert_eq!(amount("cpu=0.02", 16 * 36_000).unwrap(), "3.200000");
        assert_eq!(amount("MEM=0.005", 4096 * 7200).unwrap(), "0.040000");
        assert_eq!(amount("energy=0.30", 1_800_000).unwrap(), "0.150000");
    }

    #[test]
    fn a_half_millionth_goes_away_from_zero() {
        assert_eq!(amount("cpu=0.0018", 1).unwrap(), "0.000001");
        assert_eq!(amount("cpu=0.0018", -1).unwrap(), "-0.000001");
        assert_eq!(amount("cpu=0.001799999", 1).unwrap(), "0.000000");
    }

    #[test]
    fn an_absurd_line_has_no_amount() {
        assert_eq!(amount("cpu=100", 3600 * 999_999_999).unwrap(), "99999999900.000000");
        assert_eq!(amount("cpu=100", 3600 * 1_000_000_000), None);
    }

    #[test]
    fn a_price_that_cannot_be_kept_exactly_is_refused() {
        for text in
            ["cpu", "cpu=", "cpu=-1", "cpu=0,5", "cpu=0.0000000001", "cpu=1000000000", "disk=1"]
        {
            assert!(parse_price(text).is_err(), "{text}");
        }
    }
}
