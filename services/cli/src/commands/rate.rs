//! `sledger rate`. A price is a correction, so `sledger correct` lists it and can undo it.

use anyhow::Result;
use itertools::Itertools;
use jiff::civil::Date;
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;
use sledger_events::{Action, Price, SetRate};
use sledger_ledger::Writer;
use sledger_reports::table::Format;
use sledger_rollup::{Calendar, Month};
use sledger_slurm::tres;
use sledger_store::RunFilter;

use super::correct::Signature;
use crate::context::{Context, known_cluster, usage};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Set prices from a day on
    Set(Set),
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
        };
        let writer = context.write()?;
        let cluster = known_cluster(writer.store(), self.cluster.as_deref())?;
        warn_of_surprises(&rate, cluster.as_ref(), &writer)?;
        self.signature.issue(
            vec![(cluster.unwrap_or_default(), Action::SetRate(rate))],
            writer,
            context,
        )
    }
}

/// A price may be for what is yet to come, but a slip in a name is likelier.
fn warn_of_surprises(rate: &SetRate, cluster: Option<&String>, writer: &Writer) -> Result<()> {
    let store = writer.store();
    let clusters = cluster.map_or_else(|| store.cluster_names(), |name| Ok(vec![name.clone()]))?;
    let (mut held, mut has_account) = (Vec::new(), false);
    for name in &clusters {
        held.extend(store.tres_names(name)?);
        has_account |=
            store.associations(name)?.iter().any(|it| Some(&it.account) == rate.account.as_ref());
        let is_reached = |month: &Month| {
            rate.valid_from < month.next().to_string()
                && rate.valid_until.as_ref().is_none_or(|until| *until > format!("{month}-01"))
        };
        if let Some(month) =
            store.closings(name)?.into_iter().map(|(month, _)| month).find(is_reached)
        {
            tracing::warn!(
                "{month} is closed for {name}. It stays as billed, and the next statement settles any difference"
            );
        }
    }
    let filter = RunFilter {
        cluster: cluster.cloned(),
        accounts: rate.account.iter().filter(|_| !has_account).cloned().collect(),
        partitions: rate.partition.iter().cloned().collect(),
        qos: rate.qos.iter().cloned().collect(),
        ..RunFilter::default()
    };
    if !store.has_runs(&filter)? {
        tracing::warn!("no job in the ledger would have had this price. Check the names");
    }
    let earlier =
        writer.corrections().in_force().filter_map(|issued| match &issued.correction.action {
            Action::SetRate(earlier) => Some(earlier),
            _ => None,
        });
    let lasting =
        earlier.filter(|it| it.valid_until.as_ref().is_none_or(|until| *until > rate.valid_from));
    let priced = lasting.flat_map(|it| &it.prices).map(|price| &price.tres).unique().collect_vec();
    for Price { tres, .. } in &rate.prices {
        if tres.contains('/') && !held.contains(tres) {
            tracing::warn!("no job in the ledger has held {tres}");
        }
        let is_left = |name: &&&String| {
            name.starts_with(&format!("{tres}:")) && rate.prices.iter().all(|it| it.tres != ***name)
        };
        if let models @ [_, ..] = &priced.iter().filter(is_left).collect_vec()[..] {
            tracing::warn!(
                "this leaves the price of {} as it is, which replaces that of {tres}",
                models.iter().format(", ")
            );
        }
    }
    Ok(())
}
