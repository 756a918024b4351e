//! `sledger rate`. A price is a correction, so `sledger correct` lists it and can undo it.

use std::io::Write;

use anyhow::Result;
use itertools::Itertools;
use jiff::civil::Date;
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;
use sledger_billing::prices::{Offer, contests};
use sledger_events::{Action, Price, SetRate};
use sledger_ledger::Writer;
use sledger_reports::table::Format;
use sledger_reports::{corrections, printable};
use sledger_rollup::{Calendar, Month};
use sledger_slurm::tres;
use sledger_store::{Named, Store};

use super::correct::Signature;
use super::correct::names::Novelty;
use crate::context::{Context, known_cluster, usage};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Set prices from a day on
    Set(Box<Set>),
    /// List the prices
    List {
        /// Only those that can hold on this cluster
        #[arg(long)]
        cluster: Option<String>,
        /// table, csv, json, parquet or arrow
        #[arg(long, default_value = "table")]
        format: Format,
    },
}

#[derive(clap::Args)]
pub struct Set {
    /// Such as cpu=0.02 or gres/gpu:a100=1.50, for an hour. mem is by the GiB-hour, energy by the kWh
    #[arg(required = true, value_name = "TRES=PRICE", value_delimiter = ',', value_parser = price)]
    prices: Vec<Price>,

    /// From this day on, by the cluster's clocks
    #[arg(long, value_name = "DATE")]
    from: String,

    /// Up to this day, and not including it
    #[arg(long, value_name = "DATE")]
    to: Option<String>,

    /// Only on this cluster
    #[arg(long)]
    cluster: Option<String>,

    /// Only in this partition
    #[arg(long)]
    partition: Option<String>,

    /// Only with this QOS
    #[arg(long)]
    qos: Option<String>,

    /// Only for this account, and those below it
    #[arg(long)]
    account: Option<String>,

    /// For the idle time in this reservation, or in all, and not for jobs
    #[arg(long, value_name = "NAME|all")]
    reservation: Option<String>,

    #[command(flatten)]
    novelty: Novelty,

    #[command(flatten)]
    signature: Signature,
}

fn price(text: &str) -> Result<Price, String> {
    let (name, amount) =
        text.split_once('=').ok_or("expected TRES=PRICE, with a point before the decimals")?;
    let tres = name.trim().to_lowercase();
    if !tres::is_allocated(&tres) && tres != tres::ENERGY {
        return Err(format!(
            "{name} is not a TRES such as cpu, mem, node, billing, energy or gres/gpu"
        ));
    }
    let billionths = Decimal::from_str_exact(amount.trim())
        .ok()
        .and_then(|it| it.checked_mul(1_000_000_000.into()));
    let billionths = billionths.filter(Decimal::is_integer).and_then(|it| it.to_i64());
    let billionths = billionths.filter(|it| (0..Price::LIMIT_BILLIONTHS).contains(it));
    let billionths = billionths
        .ok_or("a price is a number from 0 to under a billion, with at most nine decimals")?;
    Ok(Price { tres, billionths })
}

impl Command {
    pub fn run(&self, context: &mut Context) -> Result<()> {
        match self {
            Self::Set(set) => set.run(context),
            Self::List { cluster, format } => {
                let ledger = context.read()?;
                let cluster = known_cluster(ledger.store(), cluster.as_deref())?;
                context.print_table(&ledger.store().rate_table(cluster.as_deref())?, *format)
            }
        }
    }
}

fn day(option: &str, text: &str, context: &Context) -> Result<Date> {
    let calendar = Calendar(context.zone().clone());
    let at = match text.parse::<Month>() {
        Ok(month) => calendar.period_of(month).start,
        Err(_) => context.time(option, text)?,
    };
    match calendar.day(at).start == at {
        true => Ok(calendar.date(at)),
        false => Err(usage(format!("{option}: prices change at midnight, so give a date alone"))),
    }
}

impl Set {
    fn run(&self, context: &mut Context) -> Result<()> {
        let from = day("--from", &self.from, context)?;
        let to = self.to.as_ref().map(|text| day("--to", text, context)).transpose()?;
        if to.is_some_and(|to| to <= from) {
            return Err(usage("--from must be before --to, which is not part of the period"));
        }
        if let Some(tres) = self.prices.iter().map(|price| &price.tres).duplicates().next() {
            return Err(usage(format!("{tres} is given twice")));
        }
        let rate = SetRate {
            prices: self.prices.clone(),
            partition: self.partition.clone(),
            qos: self.qos.as_deref().map(str::to_lowercase),
            account: self.account.as_deref().map(str::to_lowercase),
            valid_from: from.to_string(),
            valid_until: to.map(|date| date.to_string()),
            reservation: self.reservation.clone(),
        };
        let writer = context.write()?;
        let cluster = known_cluster(writer.store(), self.cluster.as_deref())?;
        let priced = rate.prices.iter().map(|price| price.tres.clone()).collect_vec();
        self.novelty.check(Named::Tres, &priced, cluster.as_deref(), &writer)?;
        for (kind, name) in [
            (Named::Account, &rate.account),
            (Named::Partition, &rate.partition),
            (Named::Qos, &rate.qos),
            (Named::Reservation, &rate.reservation),
        ] {
            self.novelty.check(kind, name, cluster.as_deref(), &writer)?;
        }
        let clusters = cluster
            .clone()
            .map_or_else(|| writer.store().cluster_names(), |name| Ok(vec![name]))?;
        warn_of_closed_months(&rate, &clusters, writer.store())?;
        let rivals = beside_other_prices(&rate, cluster.as_deref(), &writer)?;
        self.signature.issue(
            vec![(cluster.unwrap_or_default(), Action::SetRate(rate))],
            writer,
            context,
        )?;
        Ok(rivals.iter().try_for_each(|line| writeln!(context.out, "{}", printable(line)))?)
    }
}

pub fn reaches(rate: &SetRate, month: Month) -> bool {
    rate.valid_from < month.next().to_string()
        && rate.valid_until.as_ref().is_none_or(|until| *until > format!("{month}-01"))
}

fn warn_of_closed_months(rate: &SetRate, clusters: &[String], store: &Store) -> Result<()> {
    for name in clusters {
        let mut closed = store.closings(name)?.into_iter().map(|(month, _)| month);
        if let Some(month) = closed.find(|&month| reaches(rate, month)) {
            tracing::warn!(
                "{month} is closed for {name}. It stays as billed, and the next statement settles any difference"
            );
        }
    }
    Ok(())
}

/// A line for each price that the new one meets. Those that it loses to come first.
fn beside_other_prices(
    rate: &SetRate,
    cluster: Option<&str>,
    writer: &Writer,
) -> Result<Vec<String>> {
    const MOST_LINES: usize = 20;
    let nested =
        writer.store().nested_accounts(cluster, &rate.valid_from, rate.valid_until.as_deref())?;
    let is_within = |account: &str, above: &str| {
        [account, "root"].contains(&above) || nested.contains(&(account.into(), above.into()))
    };
    let others =
        writer.corrections().in_force().flat_map(|issued| match &issued.correction.action {
            Action::SetRate(rate) => offers(
                rate,
                &issued.id,
                issued.correction.sequence,
                Some(&*issued.cluster).filter(|it| !it.is_empty()),
            ),
            _ => Vec::new(),
        });
    let (others, new) = (others.collect_vec(), offers(rate, "", u32::MAX, cluster));
    let contests = new.into_iter().flat_map(|offer| contests(offer, &others, &is_within));
    let mut lines =
        contests.sorted_by_key(|it| it.is_won).map(|it| corrections::contest(&it)).collect_vec();
    if let more @ 1.. = lines.len().saturating_sub(MOST_LINES) {
        lines.truncate(MOST_LINES);
        lines.push(format!("It meets {more} more. `sledger rate list` has them all."));
    }
    Ok(lines)
}

fn offers<'a>(
    rate: &'a SetRate,
    id: &'a str,
    sequence: u32,
    cluster: Option<&'a str>,
) -> Vec<Offer<'a>> {
    rate.prices.iter().map(|price| Offer { id, sequence, cluster, rate, price }).collect()
}
