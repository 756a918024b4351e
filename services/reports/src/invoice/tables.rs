//! An invoice's lines, and the register of a month's invoices.

use itertools::Itertools;
use sledger_billing::{Invoice, InvoiceLine, Money};
use sledger_organisation::{Centre, key};
use sledger_store::{Columns, RecordBatch};

use super::stems;

/// An amount's digits, with `decimals` of them after the point.
fn digits(amount: Money, decimals: u32) -> Option<i128> {
    Some(amount.millionths() / 10_i128.pow(6 - decimals))
}

fn number(invoice: &Invoice) -> Option<&str> {
    (!invoice.is_draft()).then_some(&invoice.head.number)
}

fn status(invoice: &Invoice) -> &'static str {
    if invoice.is_draft() { "draft" } else { "issued" }
}

fn attribute<'a>(invoice: &'a Invoice, key: &str) -> Option<&'a str> {
    invoice.head.attributes.get(key).map(|it| it.as_str())
}

fn full_name<'a>(invoice: &'a Invoice, login: Option<&str>) -> Option<&'a str> {
    invoice.head.full_names.get(login?).map(|it| it.as_str())
}

/// `amount` adds up to the invoice's total, and `exact_amount` to the statement's.
pub fn lines(invoice: &Invoice) -> RecordBatch {
    let rounding = InvoiceLine { kind: "rounding".into(), ..InvoiceLine::default() };
    let rows = invoice.lines.iter().map(|line| (line, invoice.rounded(line.exact)));
    let last = Some((&rounding, invoice.rounding())).filter(|(_, amount)| *amount != Money::ZERO);
    let (rows, decimals) = (rows.chain(last).collect_vec(), invoice.head.decimals);
    fn filled(text: &str) -> Option<&str> {
        Some(text).filter(|it| !it.is_empty())
    }
    Columns::of(&rows)
        .text("number", |_| number(invoice))
        .constant("status", status(invoice))
        .text("account", |_| invoice.head.account.as_deref())
        .text("cluster", |(line, _)| filled(&line.cluster))
        .text("kind", |(line, _)| line.kind.as_str())
        .text("usage_month", |(line, _)| filled(&line.usage_month))
        .text("user_name", |(line, _)| line.user.as_deref())
        .text("full_name", |(line, _)| full_name(invoice, line.user.as_deref()))
        .text("reservation", |(line, _)| line.reservation.as_deref())
        .text("tres", |(line, _)| filled(&line.tres))
        .count("jobs", |(line, _)| Some(line.jobs))
        .float("quantity", |(line, _)| filled(&line.unit).map(|_| line.quantity))
        .text("unit", |(line, _)| filled(&line.unit))
        .decimal("price", 9, |(line, _)| line.price_billionths.map(i128::from))
        .money("exact_amount", |(line, _)| line.exact)
        .decimal("amount", decimals as i8, |(_, amount)| digits(*amount, decimals))
        .text("currency", |_| invoice.head.centre.get(Centre::CURRENCY).map(|it| it.as_str()))
        .text("reason", |(line, _)| line.reason.as_deref())
        .finish()
}

/// Such as `G-1=12.00; G-2=20.00`, if the charge code changed during the month.
fn by_code(invoice: &Invoice) -> Option<String> {
    let amounts = invoice
        .shares
        .iter()
        .zip(invoice.rounded_shares())
        .map(|((_, share), amount)| (&share.code, amount));
    let sums = amounts.into_grouping_map().sum().into_iter().sorted();
    let decimals = invoice.head.decimals as usize;
    let parts = sums
        .map(|(code, sum)| format!("{}={sum:.decimals$}", code.as_deref().unwrap_or("(none)")))
        .collect_vec();
    (parts.len() > 1).then(|| parts.join("; "))
}

pub fn register(invoices: &[Invoice]) -> RecordBatch {
    let decimals = invoices.iter().map(|it| it.head.decimals).max().unwrap_or(2);
    let rows = invoices.iter().zip(stems(invoices)).collect_vec();
    let columns = Columns::of(&rows)
        .text("number", |(it, _)| number(it))
        .text("kind", |(it, _)| <&str>::from(it.kind()))
        .text("status", |(it, _)| status(it))
        .owned_text("month", |(it, _)| Some(it.month.to_string()))
        .text("issued_on", |(it, _)| number(it).map(|_| it.head.issued_on.as_str()))
        .text("account", |(it, _)| it.head.account.as_deref())
        .owned_text("clusters", |(it, _)| Some(it.clusters.join(" ")))
        .text("currency", |(it, _)| it.head.centre.get(Centre::CURRENCY).map(|it| it.as_str()))
        .decimal("total", decimals as i8, |(it, _)| digits(it.total(), decimals))
        .money("statement_amount", |(it, _)| it.exact())
        .money("rounding", |(it, _)| it.total() - it.exact())
        .text("pi_name", |(it, _)| full_name(it, attribute(it, key::PI)));
    let columns = key::STANDARD
        .into_iter()
        .fold(columns, |columns, key| columns.text(key, |(it, _)| attribute(it, key)));
    columns
        .owned_text("total_by_code", |(it, _)| by_code(it))
        .owned_text("replaces", |(it, _)| {
            Some(it.head.replaces.join(" ")).filter(|numbers| !numbers.is_empty())
        })
        .owned_text("file", |(_, stem)| Some(format!("{stem}.html")))
        .finish()
}
