//! Which of two prices holds where both could. `queries/statement.sql` chooses in the same order.

use sledger_events::{Price, SetRate};

/// One price, with all that decides where it holds.
#[derive(Clone, Copy, Debug)]
pub struct Offer<'a> {
    pub id: &'a str,
    pub sequence: u32,
    pub cluster: Option<&'a str>,
    pub rate: &'a SetRate,
    pub price: &'a Price,
}

/// The usage that two prices could both be for. `None` stands for any.
#[derive(Debug, PartialEq, Eq)]
pub struct Overlap<'a> {
    pub tres: &'a str,
    pub cluster: Option<&'a str>,
    pub partition: Option<&'a str>,
    pub qos: Option<&'a str>,
    pub account: Option<&'a str>,
    pub reservation: Option<&'a str>,
    pub from: &'a str,
    pub until: Option<&'a str>,
}

pub struct Contest<'a> {
    pub rival: Offer<'a>,
    pub overlap: Overlap<'a>,
    pub is_won: bool,
}

/// Whether the first account is the second, or lies below it.
pub type IsWithin<'a> = &'a dyn Fn(&str, &str) -> bool;

/// How a new price fares against each that it meets. One that a later price of the same scope has
/// replaced is no rival.
pub fn contests<'a>(
    new: Offer<'a>,
    others: &[Offer<'a>],
    is_within: IsWithin<'_>,
) -> Vec<Contest<'a>> {
    let contest = |&rival: &Offer<'a>| {
        let overlap = new.overlap(&rival, is_within)?;
        let replaces_it = |later: &Offer<'_>| {
            let until = later.rate.valid_until.as_deref();
            later.scope() == rival.scope()
                && later.age() > rival.age()
                && *later.rate.valid_from <= *overlap.from
                && until.is_none_or(|until| overlap.until.is_some_and(|end| end <= until))
        };
        let is_won = new.rank(&overlap) > rival.rank(&overlap);
        (!others.iter().any(replaces_it)).then_some(Contest { rival, overlap, is_won })
    };
    others.iter().filter_map(contest).collect()
}

impl<'a> Offer<'a> {
    fn named_reservation(&self) -> Option<&'a str> {
        self.rate.reservation.as_deref().filter(|&name| name != SetRate::ALL_RESERVATIONS)
    }

    fn scope(&self) -> impl PartialEq + 'a {
        let SetRate { partition, qos, account, reservation, .. } = self.rate;
        (&self.price.tres, self.cluster, partition, qos, account, reservation)
    }

    fn age(&self) -> (&'a str, u32) {
        (&self.rate.valid_from, self.sequence)
    }

    fn rank(&self, overlap: &Overlap<'_>) -> impl Ord + use<'a> {
        let SetRate { partition, qos, account, .. } = self.rate;
        let is_nearest = account.is_some() && account.as_deref() == overlap.account;
        let narrowness = [
            self.price.tres == overlap.tres,
            self.named_reservation().is_some(),
            is_nearest,
            qos.is_some(),
            partition.is_some(),
            self.cluster.is_some(),
        ];
        (narrowness, self.age())
    }

    fn overlap(&self, other: &Self, is_within: IsWithin<'_>) -> Option<Overlap<'a>> {
        let narrower =
            |a: Option<&'a str>, b: Option<&'a str>, is_within: IsWithin<'_>| match a.zip(b) {
                Some((a, b)) if is_within(a, b) => Some(Some(a)),
                Some((a, b)) => is_within(b, a).then_some(Some(b)),
                None => Some(a.or(b)),
            };
        let same = |a, b| narrower(a, b, &|a, b| a == b);
        let is_a_type_of = |a: &str, b: &str| a == b || a.split(':').next() == Some(b);
        let (own, theirs) = (self.rate, other.rate);
        let from = own.valid_from.as_str().max(&theirs.valid_from);
        let until =
            own.valid_until.as_deref().into_iter().chain(theirs.valid_until.as_deref()).min();
        let meet = own.reservation.is_some() == theirs.reservation.is_some()
            && until.is_none_or(|until| from < until);
        meet.then_some(Overlap {
            tres: narrower(Some(&self.price.tres), Some(&other.price.tres), &is_a_type_of)??,
            cluster: same(self.cluster, other.cluster)?,
            partition: same(own.partition.as_deref(), theirs.partition.as_deref())?,
            qos: same(own.qos.as_deref(), theirs.qos.as_deref())?,
            account: narrower(own.account.as_deref(), theirs.account.as_deref(), is_within)?,
            reservation: same(self.named_reservation(), other.named_reservation())?,
            from,
            until,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Such as `cpu qos=low from=2025-02-01`.
    fn rate(words: &str) -> SetRate {
        let value =
            |key: &str| words.split(' ').find_map(|word| Some(word.strip_prefix(key)?.to_owned()));
        SetRate {
            prices: vec![Price { tres: words.split(' ').next().unwrap().into(), billionths: 1 }],
            partition: value("partition="),
            qos: value("qos="),
            account: value("account="),
            valid_from: value("from=").unwrap_or("2025-01-01".into()),
            valid_until: value("to="),
            reservation: value("reservation="),
        }
    }

    /// Whether the last price wins against each that it meets.
    fn outcomes(prices: &[&str]) -> Vec<bool> {
        let rates: Vec<SetRate> = prices.iter().map(|words| rate(words)).collect();
        let offers = rates.iter().zip(0..).map(|(rate, sequence)| Offer {
            id: "",
            sequence,
            cluster: None,
            rate,
            price: &rate.prices[0],
        });
        let mut offers: Vec<_> = offers.collect();
        let new = offers.pop().unwrap();
        let is_within = |a: &str, b: &str| a == b || (a, b) == ("optics", "physics");
        contests(new, &offers, &is_within).iter().map(|contest| contest.is_won).collect()
    }

    #[test]
    fn the_narrower_price_wins_and_then_the_later() {
        for (loser, winner) in [
            ("gres/gpu account=physics", "gres/gpu:a100"),
            ("cpu reservation=all account=physics", "cpu reservation=course"),
            ("cpu account=physics qos=low", "cpu account=optics"),
            ("cpu qos=low", "cpu account=physics"),
            ("cpu partition=free", "cpu qos=low"),
            ("cpu from=2025-02-01", "cpu partition=free"),
            ("cpu", "cpu from=2025-02-01"),
        ] {
            assert_eq!(
                (outcomes(&[loser, winner]), outcomes(&[winner, loser])),
                (vec![true], vec![false]),
                "{winner}"
            );
        }
    }

    #[test]
    fn prices_for_different_usage_do_not_meet() {
        for pair in [
            ["cpu", "mem"],
            ["gres/gpu:a100", "gres/gpu:t4"],
            ["cpu account=biology", "cpu account=physics"],
            ["cpu to=2025-02-01", "cpu from=2025-02-01"],
            ["cpu", "cpu reservation=all"],
        ] {
            assert_eq!(outcomes(&pair), [true; 0], "{pair:?}");
        }
    }

    #[test]
    fn a_price_that_was_replaced_is_no_rival() {
        assert_eq!(
            outcomes(&["cpu qos=low", "cpu qos=low from=2025-02-01", "cpu from=2025-03-01"]),
            [false]
        );
    }
}
