//! A closed month never changes. What is learned about it later is settled in the next open month.

use sledger_rollup::Month;

use crate::Money;

/// The closed months whose changes the statement of `month` settles. `closed` is in order.
///
/// Only the month after the last closed one settles any, so that nothing is settled twice.
pub fn months_settled_in(month: Month, closed: &[Month]) -> &[Month] {
    if closed.last().is_some_and(|last| last.next() == month) { closed } else { &[] }
}

/// The amounts for one job, TRES and account in a closed month.
#[derive(Clone, Copy, Debug, Default)]
pub struct Standing {
    /// What the month's own closing billed.
    pub billed: Money,
    /// What the closings of later months have added or credited.
    pub settled: Money,
    /// What is due according to the ledger's present records, corrections and prices.
    pub now_known: Money,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Settlement {
    LateCharge(Money),
    /// The amount is negative.
    Credit(Money),
}

impl Standing {
    /// The line that makes all that was billed equal what is now known.
    pub fn settlement(&self) -> Option<Settlement> {
        match self.now_known - self.billed - self.settled {
            owed if owed > Money::ZERO => Some(Settlement::LateCharge(owed)),
            owed if owed < Money::ZERO => Some(Settlement::Credit(owed)),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_is_settled_once() {
        let settle = |amounts: [i64; 3]| {
            let [billed, settled, now_known] = amounts.map(Money::from_millionths);
            Standing { billed, settled, now_known }.settlement()
        };

        assert_eq!(settle([100, 0, 0]), Some(Settlement::Credit(Money::from_millionths(-100))));
        assert_eq!(settle([100, -100, 0]), None);
        assert_eq!(
            settle([100, -100, 130]),
            Some(Settlement::LateCharge(Money::from_millionths(130)))
        );
    }

    #[test]
    fn only_the_month_after_the_last_closing_settles() {
        let [february, march, april, may] =
            ["2025-02", "2025-03", "2025-04", "2025-05"].map(|it| it.parse().unwrap());
        let closed = [february, march];

        assert_eq!(
            [march, april, may].map(|month| months_settled_in(month, &closed).len()),
            [0, 2, 0]
        );
    }
}
