//! Statements, worked out by the rules of `sledger_billing` alone.

use std::collections::BTreeMap;

use jiff::civil::Date;
use sledger_api::requests::SetPrices;
use sledger_billing::prices::{Offer, Usage, choose, factors};
use sledger_billing::{Money, Settlement, Standing, charge, months_settled_in, scaled};
use sledger_events::SetRate;
use sledger_rollup::Month;

use super::inputs::{Holder, Holding};
use crate::requests::parsed;

/// What a `Standing` is kept for. Either `job` or `reservation` is empty.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Item {
    pub cluster: String,
    pub usage_month: Month,
    pub account: String,
    pub job: String,
    pub reservation: String,
    pub tres: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line {
    pub item: Item,
    pub kind: String,
    /// A settlement has none.
    pub priced: Option<Priced>,
    pub amount: Money,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Priced {
    pub rate: String,
    pub billionths: i64,
    pub used: i64,
}

pub struct Rate {
    pub id: String,
    cluster: Option<String>,
    set: SetRate,
}

impl Rate {
    pub fn new(id: String, request: SetPrices) -> Self {
        let SetPrices { prices, from, to, cluster, partition, qos, account, reservation, .. } =
            request;
        let set = SetRate {
            prices,
            partition,
            qos,
            account: account.map(|it| it.to_string()),
            valid_from: from.to_string(),
            valid_until: to.map(|it| it.to_string()),
            reservation,
        };
        Self { id, cluster: cluster.map(|it| it.to_string()), set }
    }
}

#[derive(Default)]
pub struct Model {
    pub holdings: Vec<Holding>,
    /// Those in force, oldest first.
    pub rates: Vec<Rate>,
    /// The statements of the closed months.
    pub billed: BTreeMap<Month, Vec<Line>>,
}

impl Holding {
    /// What it used of each TRES on each day, with the kind of line that has it.
    fn by_day(&self) -> Vec<(Date, &'static str, &'static str, i64)> {
        let kind = if matches!(self.holder, Holder::Job { .. }) { "usage" } else { "reservation" };
        let (mut parts, mut at) = (Vec::new(), self.period.start);
        while at < self.period.end {
            let day = self.cluster.day_of(at);
            let until = self.cluster.midnight(day.tomorrow().unwrap()).min(self.period.end);
            parts.extend(
                self.counts.iter().map(|&(tres, count)| (day, kind, tres, count * (until - at))),
            );
            at = until;
        }
        let last_day = self.cluster.day_of(self.period.end - 1);
        parts.push((last_day, kind, "energy", self.joules));
        parts.push((last_day, "suspended", "cpu", -self.counts[0].1 * self.suspended_s));
        parts.retain(|&(.., used)| used != 0);
        parts
    }

    /// Calls `take` with each day's usage of each TRES, its kind of line and its quantity.
    pub fn each_usage(&self, mut take: impl FnMut(&Usage<'_>, &'static str, i64)) {
        let (cluster, accounts) = (self.cluster.name, &self.cluster.path_to(self.account));
        let (partition, qos, reservation) = match self.holder {
            Holder::Job { partition, qos, .. } => (Some(partition), Some(qos), None),
            Holder::Reservation(name) => (None, None, Some(name)),
        };
        for (day, kind, tres, used) in self.by_day() {
            take(&Usage { tres, cluster, partition, qos, accounts, reservation, day }, kind, used);
        }
    }

    fn lines(&self, offers: &[Offer<'_>]) -> Vec<Line> {
        let mut sums = BTreeMap::<_, i64>::new();
        self.each_usage(|usage, kind, used| {
            let Some(offer) = choose(offers, usage) else { return };
            let scale = |price, factor: Offer<'_>| scaled(price, factor.price.billionths).unwrap();
            let billionths = factors(offers, usage).into_iter().fold(offer.price.billionths, scale);
            let item = Item {
                cluster: usage.cluster.into(),
                usage_month: parsed(&usage.day.to_string()[..7]),
                account: self.account.into(),
                job: self.job(),
                reservation: usage.reservation.unwrap_or_default().into(),
                tres: usage.tres.into(),
            };
            *sums.entry((item, offer.id, billionths, kind)).or_default() += used;
        });

        let (mut lines, mut refunds) = (Vec::new(), BTreeMap::<_, (i64, Money)>::new());
        let mut add = |(item, rate, billionths): (Item, &str, i64), kind: &str, used, amount| {
            let priced = Some(Priced { rate: rate.into(), billionths, used });
            lines.push(Line { item, kind: kind.into(), priced, amount });
        };
        for ((item, rate, billionths, kind), used) in sums {
            let amount = charge(&item.tres, used, billionths).unwrap();
            if self.is_refunded {
                // It takes back what the rounded lines came to, and is not rounded itself.
                let refund = refunds.entry((item.clone(), rate, billionths)).or_default();
                *refund = (refund.0 - used, refund.1 - amount);
            }
            add((item, rate, billionths), kind, used, amount);
        }
        refunds.into_iter().for_each(|(of, (used, amount))| add(of, "refund", used, amount));
        lines
    }
}

impl Model {
    pub fn offers(&self) -> Vec<Offer<'_>> {
        let rates = self.rates.iter().zip(0..);
        rates
            .flat_map(|(it, sequence)| {
                Offer::each(&it.set, &it.id, sequence, it.cluster.as_deref())
            })
            .collect()
    }

    /// The lines of every month's own usage, as it is now known.
    pub fn now_known(&self) -> Vec<Line> {
        let offers = self.offers();
        self.holdings.iter().flat_map(|holding| holding.lines(&offers)).collect()
    }

    /// Of all that the statement of an open month settles.
    pub fn standings(&self, month: Month, now_known: &[Line]) -> BTreeMap<Item, Standing> {
        let mut standings = BTreeMap::<Item, Standing>::new();
        for (&closed, lines) in &self.billed {
            for Line { item, amount, .. } in lines {
                let Standing { billed, settled, .. } = standings.entry(item.clone()).or_default();
                let sum = if item.usage_month == closed { billed } else { settled };
                *sum = *sum + *amount;
            }
        }
        for Line { item, amount, .. } in now_known {
            let standing = standings.entry(item.clone()).or_default();
            standing.now_known = standing.now_known + *amount;
        }
        let closed: Vec<Month> = self.billed.keys().copied().collect();
        standings.retain(|item, _| months_settled_in(month, &closed).contains(&item.usage_month));
        standings
    }

    pub fn statement(&self, month: Month, now_known: &[Line]) -> Vec<Line> {
        if let Some(billed) = self.billed.get(&month) {
            return billed.clone();
        }
        let settlements =
            self.standings(month, now_known).into_iter().filter_map(|(item, standing)| {
                let (kind, amount) = match standing.settlement()? {
                    Settlement::Credit(amount) => ("credit", amount),
                    Settlement::LateCharge(amount) => ("late charge", amount),
                };
                Some(Line { item, kind: kind.into(), priced: None, amount })
            });
        let own = now_known.iter().filter(|line| line.item.usage_month == month);
        own.cloned().chain(settlements).collect()
    }
}
