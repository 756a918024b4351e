//! Prices, fees and adjustments in the store, as the corrections in force have them.

use itertools::Itertools;
use sledger_events::{Action, Price, SetRate};
use sledger_normalizer::{Corrections, Issued, Sites};
use sledger_rollup::Month;

use crate::columns::Columns;
use crate::{Changes, Result, Store};

/// A fee or an adjustment.
struct FlatCharge<'a> {
    issued: &'a Issued,
    kind: &'static str,
    account: &'a str,
    tres: String,
    first_month: &'a str,
    end_month: Option<String>,
    amount_millionths: i64,
    /// A fee's reason is for operators, as any price's is.
    reason: Option<&'a str>,
}

fn prices_in(corrections: &Corrections) -> Vec<(&Issued, &SetRate, &Price)> {
    let rates = corrections.in_force().filter_map(|issued| match &issued.correction.action {
        Action::SetRate(rate) => Some((issued, rate)),
        _ => None,
    });
    rates
        .flat_map(|(issued, rate)| rate.prices.iter().map(move |price| (issued, rate, price)))
        .collect()
}

fn flat_charges_in(corrections: &Corrections) -> Vec<FlatCharge<'_>> {
    fn month_of(day: &str) -> &str {
        day.rsplit_once('-').map_or(day, |(month, _)| month)
    }
    let fees = prices_in(corrections).into_iter().filter(|(.., price)| price.is_fee());
    let fees = fees.filter_map(|(issued, rate, price)| {
        Some(FlatCharge {
            issued,
            kind: "fee",
            account: rate.account.as_deref()?,
            tres: price.tres.clone(),
            first_month: month_of(&rate.valid_from),
            end_month: rate.valid_until.as_deref().map(|day| month_of(day).into()),
            amount_millionths: price.billionths / 1000,
            reason: None,
        })
    });
    let adjustments = corrections.in_force().filter_map(|issued| {
        let Action::Adjust(adjust) = &issued.correction.action else { return None };
        Some(FlatCharge {
            issued,
            kind: "adjustment",
            account: &adjust.account,
            tres: format!("adjustment:{}", issued.id),
            first_month: &adjust.month,
            end_month: Some(adjust.month.parse::<Month>().ok()?.next().to_string()),
            amount_millionths: adjust.amount_millionths,
            reason: Some(&issued.correction.reason),
        })
    });
    fees.chain(adjustments).collect()
}

fn named_cluster(issued: &Issued) -> Option<&str> {
    Some(issued.cluster.as_str()).filter(|it| !it.is_empty())
}

impl Store {
    /// Replaces what the store shows of corrections that are not about runs.
    pub fn set_corrections(
        &self,
        [before, now]: [&Corrections; 2],
        sites: &Sites,
        changes: &mut Changes,
    ) -> Result<()> {
        use Action::{Adjust, DescribeCentre, Rename, SetAttributes, SetGrants, SetRate};
        let differ = |is_meant: fn(&Action) -> bool| {
            let [before, now] = [before, now]
                .map(|all| all.in_force().filter(move |it| is_meant(&it.correction.action)));
            !before.eq(now)
        };
        changes.may_reorganise |=
            differ(|it| matches!(it, SetAttributes(_) | DescribeCentre(_) | Rename(_)));
        if differ(|it| matches!(it, SetRate(_) | Adjust(_) | Rename(_))) {
            changes.may_reprice = true;
            self.set_rates(now, sites)?;
            self.set_flat_charges(now, sites)?;
        }
        // A new cluster may disagree with the others about a rename.
        let has_renames = now.in_force().any(|it| matches!(it.correction.action, Rename(_)));
        if has_renames || differ(|it| matches!(it, SetGrants(_) | Rename(_))) {
            self.set_grants(now, sites)?;
        }
        self.set_reopenings([before, now], changes)?;

        let all = Columns::of(now.all())
            .text("kind", |issued| match issued.correction.action {
                SetRate(_) => "price",
                SetGrants(_) => "grant",
                _ => "correction",
            })
            .text("cluster", named_cluster)
            .text("name", |issued| issued.id.as_str())
            .text("author", |issued| issued.correction.author.as_str())
            .int("issued_at", |issued| issued.issued_at)
            .int("recorded_at", |issued| issued.correction.recorded_at);
        self.clear("corrections")?;
        self.append("corrections", &all.finish())
    }

    fn set_rates(&self, corrections: &Corrections, sites: &Sites) -> Result<()> {
        let prices = prices_in(corrections);
        let rows = Columns::of(&prices)
            .text("rate", |(issued, ..)| issued.id.as_str())
            .uint("sequence", |(issued, ..)| issued.correction.sequence)
            .text("cluster", |(issued, ..)| named_cluster(issued))
            .text("partition", |(_, rate, _)| rate.partition.as_deref())
            .text("qos", |(_, rate, _)| rate.qos.as_deref())
            .text("account", |(issued, rate, _)| {
                Some(sites.get(&issued.cluster).renames.accounts.of(rate.account.as_deref()?))
            })
            .text("tres", |(.., price)| price.tres.as_str())
            .int("price_billionths", |(.., price)| price.billionths)
            .text("valid_from", |(_, rate, _)| rate.valid_from.as_str())
            .text("valid_until", |(_, rate, _)| rate.valid_until.as_deref())
            .text("author", |(issued, ..)| issued.correction.author.as_str())
            .text("reason", |(issued, ..)| issued.correction.reason.as_str())
            .text("reservation", |(_, rate, _)| rate.reservation.as_deref());
        self.clear("rates")?;
        self.append("rates", &rows.finish())
    }

    fn set_flat_charges(&self, corrections: &Corrections, sites: &Sites) -> Result<()> {
        let charges = flat_charges_in(corrections)
            .into_iter()
            .filter(|it| named_cluster(it.issued).is_some());
        let charges = charges.collect_vec();
        let rows = Columns::of(&charges)
            .text("cluster", |it| it.issued.cluster.as_str())
            .text("kind", |it| it.kind)
            .text("account", |it| sites.get(&it.issued.cluster).renames.accounts.of(it.account))
            .text("tres", |it| it.tres.as_str())
            .text("first_month", |it| it.first_month)
            .text("end_month", |it| it.end_month.as_deref())
            .int("amount_millionths", |it| it.amount_millionths)
            .text("rate", |it| it.issued.id.as_str())
            .uint("sequence", |it| it.issued.correction.sequence)
            .text("reason", |it| it.reason);
        self.clear("flat_charges")?;
        self.append("flat_charges", &rows.finish())
    }
}
