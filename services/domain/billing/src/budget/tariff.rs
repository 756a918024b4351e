//! What a second of some usage costs, by the prices of statements.

use foldhash::HashMap;
use itertools::Itertools;
use jiff::civil::Date;
use sledger_slurm::tres;

use super::unit::{PARTS_PER_BILLIONTH, Parts};
use crate::money::{scaled, used_per_unit};
use crate::prices::{self, Offer, Usage};

/// The prices and factors in force, by the account that each is for.
pub struct Tariffs<'a> {
    by_account: HashMap<Option<&'a str>, Vec<Offer<'a>>>,
}

impl<'a> Tariffs<'a> {
    pub fn new(offers: impl Iterator<Item = Offer<'a>>) -> Self {
        let of_usage = offers.filter(|offer| !offer.price.is_fee());
        let by_account = of_usage.into_group_map_by(|offer| offer.rate.account.as_deref());
        Self { by_account: by_account.into_iter().collect() }
    }

    pub fn all(&self) -> impl Iterator<Item = &Offer<'a>> {
        self.by_account.values().flatten()
    }

    /// Those that may apply to an account, given the accounts on its path.
    pub(super) fn for_path(&self, path: &[&'a str]) -> Vec<Offer<'a>> {
        let owners = path.iter().copied().map(Some).chain([None]);
        owners.filter_map(|owner| self.by_account.get(&owner)).flatten().copied().collect()
    }
}

/// The days on which one of some prices begins or ends.
pub(super) fn changes<'a>(offers: &'a [Offer<'_>]) -> impl Iterator<Item = Date> + 'a {
    let days = offers.iter().flat_map(|it| it.rate.valid_until.iter().chain([&it.rate.valid_from]));
    days.unique().filter_map(|day| day.parse().ok())
}

/// After its factors, in billionths.
pub(super) fn price(offers: &[Offer<'_>], usage: &Usage<'_>) -> Option<i64> {
    let chosen = prices::choose(offers, usage)?.price.billionths;
    let factors = prices::factors(offers, usage);
    factors.iter().try_fold(chosen, |price, factor| scaled(price, factor.price.billionths))
}

/// A GRES's total includes its types, so a type costs only what it does beyond that.
pub(super) fn parts_per_second(offers: &[Offer<'_>], usage: &Usage<'_>) -> Parts {
    let price_of = |tres| Parts::from(price(offers, &Usage { tres, ..*usage }).unwrap_or(0));
    let of_total = usage.tres.split_once(':').map_or(0, |(gres, _)| price_of(gres));
    (price_of(usage.tres) - of_total) * (PARTS_PER_BILLIONTH / used_per_unit(usage.tres))
}

/// The TRES that some prices name.
pub(super) fn priced_tres<'a>(offers: &[Offer<'a>]) -> impl Iterator<Item = &'a str> {
    offers.iter().filter(|it| !it.price.is_factor()).map(|it| it.price.tres.as_str()).unique()
}

/// The one price of a `billing` hour, if that is all that jobs pay for, in whichever partition and
/// with whichever QOS they run.
pub(super) fn only_billing_price(offers: &[Offer<'_>], usage: &Usage<'_>) -> Option<i64> {
    let partitions = offers.iter().map(|it| it.rate.partition.as_deref()).chain([None]).unique();
    let all_qos =
        offers.iter().map(|it| it.rate.qos.as_deref()).chain([None]).unique().collect_vec();
    let prices = partitions.cartesian_product(all_qos).map(|(partition, qos)| {
        let price_of =
            |tres| price(offers, &Usage { tres, partition, qos, ..*usage }).filter(|&it| it > 0);
        let has_other =
            priced_tres(offers).any(|name| name != tres::BILLING && price_of(name).is_some());
        price_of(tres::BILLING).filter(|_| !has_other)
    });
    prices.dedup().exactly_one().ok()?
}
