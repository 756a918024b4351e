//! Corrections, in words.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray, TimestampMicrosecondArray};
use itertools::Itertools;
use jiff::tz::TimeZone;
use rust_decimal::Decimal;
use sledger_billing::Money;
use sledger_billing::prices::{Contest, Outcome, Overlap};
use sledger_events::{Action, Adjust, Price, Rename, RunRef, SetAttributes};
use sledger_normalizer::{Cause, Issued};
use sledger_slurm::time::{self, UnixSeconds};
use sledger_words::counted;

pub fn describe(action: &Action, zone: &TimeZone) -> String {
    let period = |from: UnixSeconds, until: Option<UnixSeconds>| match until {
        Some(until) => {
            format!("from {} to {}", time::format(from, zone), time::format(until, zone))
        }
        None => format!("from {} on", time::format(from, zone)),
    };
    match action {
        Action::SetJob(set) => {
            let values = [
                ("account", set.account.clone()),
                ("tres", set.tres.clone()),
                ("end", set.ended_at.map(|end| time::format(end, zone))),
            ];
            let values =
                values.into_iter().filter_map(|(field, value)| Some(format!("{field}={}", value?)));
            format!("set job {}: {}", set.run.job.label(), values.format(", "))
        }
        Action::Refund(refund) => format!("refund {}", some_runs(&refund.runs)),
        Action::Move(moved) => format!("move into {} {}", moved.account, some_runs(&moved.runs)),
        Action::Rename(Rename { of, former, name }) => {
            format!("read {} {former} as {name}", of.name())
        }
        Action::SetAttributes(set) => attributes(set),
        Action::DescribeCentre(centre) => {
            format!(
                "set the centre's {}",
                centre.details.iter().map(|(key, value)| format!("{key}={value}")).join(", ")
            )
        }
        Action::Adjust(Adjust { account, month, amount_millionths }) => {
            format!("adjust {account} by {} in {month}", Money::from_millionths(*amount_millionths))
        }
        Action::Reopen(reopen) => {
            format!(
                "reopen {} for {}",
                reopen.month,
                reopen.closings.iter().map(|it| &it.cluster).join(", ")
            )
        }
        Action::GresAlias(alias) => format!("read GRES {} as {}", alias.alias, alias.name),
        Action::SetNodeGres(set) => {
            let gres = if set.gres.is_empty() { "no GRES" } else { &set.gres };
            format!("{} had {gres} {}", set.nodes, period(set.valid_from, set.valid_until))
        }
        Action::Rebill(rebill) => format!(
            "rebill {} {} by {}",
            rebill
                .partition
                .as_ref()
                .map_or("every partition".into(), |name| format!("partition {name}")),
            period(rebill.valid_from, rebill.valid_until),
            rebill.tres_billing_weights.as_deref().unwrap_or("its own weights"),
        ),
        Action::Acknowledge(seen) => format!(
            "acknowledge {}: {}",
            seen.kind,
            Cause::as_acknowledged(&seen.kind, &seen.cause)
        ),
        Action::Retract(retract) => format!("retract import {}", retract.import_number),
        Action::SetRate(rate) => {
            let prices = rate.prices.iter().map(price);
            let scope = [
                ("idle time in reservation", &rate.reservation),
                ("account", &rate.account),
                ("QOS", &rate.qos),
                ("partition", &rate.partition),
            ];
            let scope = scope
                .into_iter()
                .filter_map(|(what, name)| Some(format!(" for {what} {}", name.as_ref()?)));
            let until = rate.valid_until.as_ref().map_or("on".into(), |date| format!("to {date}"));
            format!(
                "price {}{} from {} {until}",
                prices.format(","),
                scope.format(""),
                rate.valid_from
            )
        }
        Action::SetGrants(set) => crate::budgets::describe(set),
        Action::Undo(undo) => format!("undo {}", undo.correction),
    }
}

const NAMED: usize = 10;

fn some_runs(runs: &[RunRef]) -> String {
    let more = if runs.len() > NAMED { ", ..." } else { "" };
    let jobs = runs.iter().take(NAMED).map(|run| run.job.label());
    format!("{}: {}{more}", counted(runs.len() as u64, "run"), jobs.format(", "))
}

fn attributes(SetAttributes { of, values }: &SetAttributes) -> String {
    match values.iter().map(|it| (&it.name, &it.valid_from)).all_equal_value() {
        Ok((name, from)) if values.len() <= NAMED => {
            let pairs = values
                .iter()
                .map(|it| format!("{}={}", it.key, it.value.as_deref().unwrap_or_default()));
            format!("set {} {name}: {} from {from} on", of.name(), pairs.format(", "))
        }
        _ => {
            let owners = values.iter().map(|it| &it.name).unique().count();
            format!(
                "set {} of {}",
                counted(values.len() as u64, "attribute"),
                counted(owners as u64, of.name())
            )
        }
    }
}

fn price(price: &Price) -> String {
    format!("{}={}", price.tres, Decimal::new(price.billionths, 9).normalize())
}

/// Describes where a new price overlaps an earlier one, and which of them applies there.
pub fn contest(Contest { rival, overlap, outcome }: &Contest<'_>) -> String {
    let Overlap { tres, cluster, partition, qos, account, reservation, from, until } = *overlap;
    let scope = [
        ("reservation", reservation),
        ("account", account),
        ("QOS", qos),
        ("partition", partition),
        ("cluster", cluster),
    ];
    let scope = scope
        .into_iter()
        .filter_map(|(what, name)| Some(format!("{what} {}", name?)))
        .join(" and ");
    let scope = if scope.is_empty() { scope } else { format!(" with {scope}") };
    let until = until.map_or("on".into(), |date| format!("to {date}"));
    let outcome = match outcome {
        Outcome::Wins => "wins over",
        Outcome::Loses => "loses to",
        Outcome::Multiplies => "is multiplied by",
    };
    format!(
        "For {tres}{scope} from {from} {until}, it {outcome} {} ({}).",
        rival.id,
        price(rival.price)
    )
}

pub fn table(corrections: &[Issued], zone: &TimeZone) -> RecordBatch {
    let text = |get: &dyn Fn(&Issued) -> String| -> ArrayRef {
        Arc::new(StringArray::from_iter_values(corrections.iter().map(get)))
    };
    let issued_at = corrections.iter().map(|issued| issued.issued_at.saturating_mul(1_000_000));
    let recorded_at = corrections
        .iter()
        .map(|issued| Some(issued.correction.recorded_at?.saturating_mul(1_000_000)));
    let columns = [
        ("id", text(&|issued| issued.id.clone())),
        (
            "issued",
            Arc::new(TimestampMicrosecondArray::from_iter_values(issued_at).with_timezone_utc()),
        ),
        ("author", text(&|issued| issued.correction.author.clone())),
        ("cluster", text(&|issued| issued.cluster.clone())),
        ("state", text(&|issued| if issued.is_undone { "undone" } else { "in force" }.to_owned())),
        ("correction", text(&|issued| describe(&issued.correction.action, zone))),
        ("reason", text(&|issued| issued.correction.reason.clone())),
        (
            "recorded",
            Arc::new(TimestampMicrosecondArray::from_iter(recorded_at).with_timezone_utc()),
        ),
    ];
    RecordBatch::try_from_iter(columns).expect("each column has a value for each correction")
}
