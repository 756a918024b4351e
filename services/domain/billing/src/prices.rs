//! Which price applies to some usage, and which of two applies where both could.

use itertools::Itertools;
use jiff::civil::Date;
use sledger_events::{Price, SetRate};
use sledger_rollup::Month;

/// The price of one TRES, with the conditions that decide where it applies.
#[derive(Clone, Copy, Debug)]
pub struct Offer<'a> {
    pub id: &'a str,
    pub sequence: u32,
    pub cluster: Option<&'a str>,
    pub rate: &'a SetRate,
    pub price: &'a Price,
}

/// The attributes of some usage that decide its price.
#[derive(Clone, Copy, Debug)]
pub struct Usage<'a> {
    pub tres: &'a str,
    pub cluster: &'a str,
    pub partition: Option<&'a str>,
    pub qos: Option<&'a str>,
    /// The accounts from the top of the tree down to the one that is charged, as the tree then was.
    pub accounts: &'a [&'a str],
    /// Set if it is a reservation's idle time, and not a job's.
    pub reservation: Option<&'a str>,
    /// On the cluster's clocks.
    pub day: Date,
}

/// The narrowest of the prices that apply, and of equally narrow ones the latest.
pub fn choose<'a>(offers: &[Offer<'a>], usage: &Usage<'_>) -> Option<Offer<'a>> {
    let depth = |offer: &Offer<'_>| {
        usage.accounts.iter().position(|&account| offer.rate.account.as_deref() == Some(account))
    };
    let names = [Some(usage.tres), usage.tres.split(':').next()];
    let for_its_tres = offers.iter().filter(|offer| names.contains(&Some(&offer.price.tres)));
    let applicable = for_its_tres.filter(|offer| offer.applies_to(usage));
    applicable.max_by_key(|offer| offer.rank(usage.tres, depth(offer))).copied()
}

/// The factors that multiply the chosen price, in the order in which they were set. Of those with
/// the same conditions only one counts: one that names the cluster, and then the latest.
pub fn factors<'a>(offers: &[Offer<'a>], usage: &Usage<'_>) -> Vec<Offer<'a>> {
    let applicable = offers.iter().filter(|it| it.price.is_factor() && it.applies_to(usage));
    let best = applicable
        .into_grouping_map_by(|it| it.conditions())
        .max_by_key(|_, it| it.rank(Price::FACTOR, None));
    best.into_values().copied().sorted_by_key(|it| (it.sequence, it.id)).collect()
}

/// Whether a price is valid on any day of a month.
pub fn is_valid_in(rate: &SetRate, month: Month) -> bool {
    rate.valid_from < month.next().first_day().to_string()
        && rate.valid_until.as_ref().is_none_or(|until| *until > month.first_day().to_string())
}

/// The usage to which two prices could both apply. `None` means any.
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
    pub outcome: Outcome,
}

/// What becomes of a new price where it overlaps an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Loses,
    /// Both are factors, and both apply.
    Multiplies,
    Wins,
}

/// Whether the first account is the second, or lies below it.
pub type IsWithin<'a> = &'a dyn Fn(&str, &str) -> bool;

/// Compares a new price with each price that it overlaps. A price is skipped if a later one of the
/// same scope has replaced it throughout the overlap.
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
                && later.recency() > rival.recency()
                && *later.rate.valid_from <= *overlap.from
                && until.is_none_or(|until| overlap.until.is_some_and(|end| end <= until))
        };
        let rank = |offer: &Offer<'a>| {
            let is_nearest =
                offer.rate.account.is_some() && offer.rate.account.as_deref() == overlap.account;
            offer.rank(overlap.tres, is_nearest.then_some(0))
        };
        let outcome = match rank(&new) > rank(&rival) {
            _ if new.price.is_factor() && new.conditions() != rival.conditions() => {
                Outcome::Multiplies
            }
            true => Outcome::Wins,
            false => Outcome::Loses,
        };
        (!others.iter().any(replaces_it)).then_some(Contest { rival, overlap, outcome })
    };
    others.iter().filter_map(contest).collect()
}

impl<'a> Offer<'a> {
    /// The prices that one correction sets.
    pub fn each(
        rate: &'a SetRate,
        id: &'a str,
        sequence: u32,
        cluster: Option<&'a str>,
    ) -> Vec<Self> {
        rate.prices.iter().map(|price| Self { id, sequence, cluster, rate, price }).collect()
    }

    fn named_reservation(&self) -> Option<&'a str> {
        self.rate.reservation.as_deref().filter(|&name| name != SetRate::ALL_RESERVATIONS)
    }

    fn conditions(&self) -> [&'a Option<String>; 4] {
        let SetRate { partition, qos, account, reservation, .. } = self.rate;
        [partition, qos, account, reservation]
    }

    fn scope(&self) -> impl PartialEq + 'a {
        (&self.price.tres, self.cluster, self.conditions())
    }

    fn recency(&self) -> (&'a str, u32) {
        (&self.rate.valid_from, self.sequence)
    }

    fn applies_to(&self, usage: &Usage<'_>) -> bool {
        let SetRate { partition, qos, account, reservation, valid_from, valid_until, .. } =
            self.rate;
        let allows = |own: Option<&str>, used: Option<&str>| own.is_none() || own == used;
        let day = usage.day.to_string();
        reservation.is_some() == usage.reservation.is_some()
            && allows(self.named_reservation(), usage.reservation)
            && allows(self.cluster, Some(usage.cluster))
            && allows(partition.as_deref(), usage.partition)
            && allows(qos.as_deref(), usage.qos)
            && account.as_deref().is_none_or(|own| own == "root" || usage.accounts.contains(&own))
            && *valid_from <= day
            && valid_until.as_ref().is_none_or(|until| day < *until)
    }

    /// Orders the prices that apply to some usage of `tres`. `account_depth` is how far down the
    /// tree the price's account is, if it has one.
    fn rank(&self, tres: &str, account_depth: Option<usize>) -> impl Ord + use<'a> {
        (
            self.price.tres == tres,
            self.named_reservation().is_some(),
            account_depth,
            self.rate.qos.is_some(),
            self.rate.partition.is_some(),
            self.cluster.is_some(),
            self.recency(),
        )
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
        // A fee is for its own account alone, and beside any fee of another name.
        let meet = own.reservation.is_some() == theirs.reservation.is_some()
            && (!self.price.is_fee() || self.scope() == other.scope())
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
        contests(new, &offers, &is_within)
            .iter()
            .map(|contest| contest.outcome == Outcome::Wins)
            .collect()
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
