//! Prices. A price is a correction, so it is listed with the others and can be undone.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use sledger_api::requests::{ListRates, PriceOverlap, PricesSet, SetPrices};
use sledger_api::{Error, Rows, Warning};
use sledger_billing::prices::{Offer, Outcome, contests, is_valid_in};
use sledger_billing::{NameKind, check_price};
use sledger_events::{Action, Price, SetRate};
use sledger_ledger::Writer;
use sledger_reports::corrections;
use sledger_slurm::names::ClusterName;

use crate::call::Call;
use crate::clusters;
use crate::corrections::decision::decide;
use crate::corrections::names::Names;

const OVERLAPS_LISTED: usize = 20;

pub fn list(request: &ListRates, call: &Call<'_>) -> Result<Rows> {
    let ledger = call.read()?;
    let cluster = clusters::checked(ledger.query(), &request.cluster)?;
    call.send_table(ledger.query().rate_table(cluster.as_ref())?)
}

pub fn set(request: &SetPrices, call: &Call<'_>) -> Result<PricesSet> {
    let rate = checked_rate(request)?;
    let writer = call.write()?;
    let cluster = match rate.prices.iter().any(Price::is_fee) {
        // It is charged once, on one cluster's statement.
        true => Some(clusters::exactly_one(writer.query(), &request.cluster)?.name),
        false => clusters::checked(writer.query(), &request.cluster)?,
    };
    if !request.allows_new_names {
        let names = Names::that_may_be_new(&writer, cluster.as_ref());
        let of_tres = rate.prices.iter().filter(|price| !price.is_fee() && !price.is_factor());
        names.check(NameKind::Tres, of_tres.map(|price| &price.tres))?;
        names.check(NameKind::Account, &rate.account)?;
        names.check(NameKind::Partition, &rate.partition)?;
        names.check(NameKind::Qos, &rate.qos)?;
        names.check(NameKind::Reservation, &rate.reservation)?;
    }
    for reached in clusters::among(writer.query(), &cluster)? {
        let mut closed =
            writer.query().closings(&reached.name)?.into_iter().map(|(month, _)| month);
        if let Some(month) = closed.find(|&month| is_valid_in(&rate, month)) {
            call.warn(Warning::PriceInClosedMonth { cluster: reached.name, month });
        }
    }
    let mut overlaps = overlaps(&rate, cluster.as_ref(), &writer)?;
    let further_overlaps = overlaps.len().saturating_sub(OVERLAPS_LISTED);
    overlaps.truncate(OVERLAPS_LISTED);
    let decision =
        decide(vec![(cluster, Action::SetRate(rate))], &request.signature, writer, call)?;
    Ok(PricesSet { decision, overlaps, further_overlaps })
}

fn checked_rate(request: &SetPrices) -> Result<SetRate> {
    let SetPrices { prices, from, to, .. } = request;
    ensure!(to.is_none_or(|to| *from < to), Error::EmptyPeriod);
    ensure!(!prices.is_empty(), Error::invalid("prices", "give at least one"));
    prices.iter().try_for_each(check_price).map_err(|error| Error::invalid("prices", error))?;
    if let Some(tres) = prices.iter().map(|price| &price.tres).duplicates().next() {
        return Err(Error::DuplicateTres { tres: tres.clone() }.into());
    }
    if !prices.iter().map(|price| (price.is_fee(), price.is_factor())).all_equal() {
        bail!(Error::invalid(
            "prices",
            "set prices, a factor and fees each with a command of its own"
        ));
    }
    if prices[0].is_fee() {
        check_fee(request)?;
    }
    Ok(SetRate {
        prices: prices.clone(),
        partition: request.partition.clone(),
        qos: request.qos.as_deref().map(str::to_lowercase),
        account: request.account.as_ref().map(ToString::to_string),
        valid_from: from.to_string(),
        valid_until: to.map(|date| date.to_string()),
        reservation: request.reservation.clone(),
    })
}

fn check_fee(request: &SetPrices) -> Result<()> {
    let SetPrices { account, partition, qos, reservation, from, to, .. } = request;
    let is_of_an_account =
        account.is_some() && [partition, qos, reservation].iter().all(|it| it.is_none());
    ensure!(
        is_of_an_account,
        Error::invalid("fee", "it needs --account, and takes no partition, QOS or reservation")
    );
    let is_by_months = to.iter().chain([from]).all(|day| day.day() == 1);
    ensure!(
        is_by_months,
        Error::invalid(
            "fee",
            "it is for whole months, so --from and --to must each be the first of one. For part of a month, use `sledger adjust`"
        )
    );
    Ok(())
}

/// Each earlier price that the new ones overlap. Those that they lose to come first.
fn overlaps(
    rate: &SetRate,
    cluster: Option<&ClusterName>,
    writer: &Writer,
) -> Result<Vec<PriceOverlap>> {
    let nested =
        writer.query().nested_accounts(cluster, &rate.valid_from, rate.valid_until.as_deref())?;
    let is_within = |account: &str, above: &str| {
        [account, "root"].contains(&above) || nested.contains(&(account.into(), above.into()))
    };
    let earlier =
        writer.corrections().in_force().flat_map(|issued| match &issued.correction.action {
            Action::SetRate(rate) => {
                let cluster = Some(&*issued.cluster).filter(|name| !name.is_empty());
                Offer::each(rate, &issued.id, issued.correction.sequence, cluster)
            }
            _ => Vec::new(),
        });
    let (earlier, new) =
        (earlier.collect_vec(), Offer::each(rate, "", u32::MAX, cluster.map(ClusterName::as_str)));
    let contests = new.into_iter().flat_map(|offer| contests(offer, &earlier, &is_within));
    let overlaps = contests.sorted_by_key(|contest| contest.outcome).map(|contest| PriceOverlap {
        rate: contest.rival.id.into(),
        new_price_wins: contest.outcome == Outcome::Wins,
        description: corrections::contest(&contest),
    });
    Ok(overlaps.collect())
}
