//! What a job costs and which prices decided that, in words.

use std::fmt::Write;

use itertools::Itertools;
use jiff::tz::TimeZone;
use rust_decimal::Decimal;
use sledger_billing::Money;
use sledger_normalizer::Corrections;
use sledger_query::{BilledAmount, JobCharge};
use sledger_slurm::time;
use sledger_words::printable;

use crate::corrections::describe;

/// Empty if nothing about the job has or had a price.
pub fn explain(
    charges: &[JobCharge],
    billed: &[BilledAmount],
    corrections: &Corrections,
    zone: &TimeZone,
) -> String {
    let mut lines = Vec::new();
    for ((month, job, started_at, account), charges) in
        &charges.iter().chunk_by(|it| (it.month, &it.job, it.started_at, &it.account))
    {
        let start = started_at
            .map(|at| format!(", started {}", time::format(at, zone)))
            .unwrap_or_default();
        lines.push(format!(
            "  In {month}, to {} ({job}{start})",
            account.as_deref().unwrap_or("no account")
        ));
        lines.extend(charges.map(line));
    }
    if !charges.is_empty() {
        lines.push(format!(
            "  In all: {}",
            charges.iter().filter_map(|it| it.amount).sum::<Money>()
        ));
    }
    let used = charges.iter().flat_map(|it| &it.rates).unique();
    lines.extend(used.filter_map(|id| corrections.all().iter().find(|it| it.id == *id)).map(
        |issued| {
            let cluster = Some(&issued.cluster)
                .filter(|it| !it.is_empty())
                .map(|it| format!(", only on {it}"));
            format!(
                "  {}: {}{}",
                issued.id,
                describe(&issued.correction.action, zone),
                cluster.unwrap_or_default()
            )
        },
    ));
    lines.extend(billed.iter().map(|BilledAmount { month, usage_month, account, amount }| {
        let what = if month == usage_month {
            "billed".into()
        } else {
            format!("settled, for {usage_month},")
        };
        format!(
            "  The closing of {month} {what} {amount} to {}.",
            account.as_deref().unwrap_or("no account")
        )
    }));
    let heading =
        if lines.is_empty() { "" } else { "\nCost, by the prices that are in force now\n" };
    lines.iter().fold(heading.to_owned(), |mut text, line| {
        let _ = writeln!(text, "{}", printable(line));
        text
    })
}

fn line(
    JobCharge { kind, tres, quantity, unit, price_billionths, amount, rates, .. }: &JobCharge,
) -> String {
    let used = format!("    {kind} of {tres}: {quantity:.4} {unit}");
    match (price_billionths, amount, &rates[..]) {
        (Some(billionths), Some(amount), [price, factors @ ..]) => {
            let factors: String = factors.iter().flat_map(|id| [" × factor ", id]).collect();
            format!(
                "{used} × {} = {amount}, by price {price}{factors}",
                Decimal::new(*billionths, 9).normalize()
            )
        }
        _ => format!("{used}, to which no price applies"),
    }
}
