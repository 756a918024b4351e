//! An invoice as a page that needs no other file. The template escapes every value.

use std::io;
use std::sync::LazyLock;

use itertools::Itertools;
use minijinja::{Environment, context};
use rust_decimal::Decimal;
use serde::Serialize;
use sledger_billing::{Invoice, InvoiceKind, InvoiceLine, Money};
use sledger_organisation::key;
use sledger_slurm::tres;

const TEMPLATE: &str = "invoice.html";

static TEMPLATES: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut templates = Environment::new();
    templates.set_trim_blocks(true);
    templates.set_lstrip_blocks(true);
    templates.set_keep_trailing_newline(true);
    templates
        .add_template(TEMPLATE, include_str!("invoice.html"))
        .expect("the template is well formed");
    templates
});

#[derive(Serialize)]
struct Row {
    who: String,
    what: String,
    note: String,
    quantity: String,
    unit: String,
    price: String,
    amount: String,
}

pub fn page(invoice: &Invoice) -> io::Result<String> {
    let (head, first_day) = (&invoice.head, invoice.month.first_day());
    let month = invoice.month.to_string();
    let (own, settlements): (Vec<_>, Vec<_>) =
        invoice.lines.iter().partition(|it| it.usage_month == month);
    let rows =
        |lines: Vec<&InvoiceLine>| lines.into_iter().map(|line| row(invoice, line)).collect_vec();
    let shares = invoice.shares.iter().zip(invoice.rounded_shares()).map(|((cluster, share), amount)| {
        let pi = share.pi.as_deref().map(|login| person(invoice, login));
        context! { cluster, since => share.since, pi, code => share.code, amount => shown(invoice, amount) }
    });
    let values = context! {
        title => if invoice.kind() == InvoiceKind::CreditNote { "Credit note" } else { "Invoice" },
        is_draft => invoice.is_draft(),
        head,
        clusters => invoice.clusters,
        month => first_day.strftime("%B %Y").to_string(),
        period => format!("{first_day} to {}", first_day.last_of_month()),
        pi => head.attributes.get(key::PI).map(|login| person(invoice, login)),
        charges => rows(own),
        settlements => rows(settlements),
        shares => shares.collect_vec(),
        lines_total => shown(invoice, invoice.total() - invoice.rounding()),
        rounding => (invoice.rounding() != Money::ZERO).then(|| shown(invoice, invoice.rounding())),
        total => shown(invoice, invoice.total()),
        exact => invoice.exact().to_string(),
    };
    TEMPLATES.get_template(TEMPLATE).and_then(|it| it.render(values)).map_err(io::Error::other)
}

fn shown(invoice: &Invoice, amount: Money) -> String {
    format!("{:.*}", invoice.head.decimals as usize, invoice.rounded(amount))
}

fn person(invoice: &Invoice, login: &str) -> String {
    invoice
        .head
        .full_names
        .get(login)
        .map_or_else(|| login.into(), |name| format!("{name} ({login})"))
}

fn row(invoice: &Invoice, line: &InvoiceLine) -> Row {
    let resource = resource(&line.tres);
    let what = match (line.kind.as_str(), &line.reservation) {
        ("credit", _) => format!("Credit for {}: {resource}", line.usage_month),
        ("late charge", _) => format!("Late charge for {}: {resource}", line.usage_month),
        ("refund", _) => format!("Refund: {resource}"),
        ("suspended", _) => format!("{resource}, while suspended"),
        (_, Some(_)) => format!("{resource}, idle"),
        _ => resource,
    };
    let jobs = match (&line.job_ids[..], line.jobs.saturating_sub(line.job_ids.len() as u64)) {
        ([], _) => None,
        ([only], 0) => Some(format!("Job {only}")),
        (ids, 0) => Some(format!("Jobs {}", ids.join(", "))),
        (ids, more) => Some(format!("Jobs {} and {more} more", ids.join(", "))),
    };
    let cluster = (invoice.clusters.len() > 1).then(|| format!("On {}", line.cluster));
    let reservation = line.reservation.as_ref().map(|name| format!("Reservation {name}"));
    let price = line.price_billionths.map(|billionths| {
        let price = Decimal::new(billionths, 9).normalize();
        format!("{price:.*}", price.scale().max(invoice.head.decimals) as usize)
    });
    let is_counted = ["month", "each"].contains(&line.unit.as_str());
    Row {
        who: line.user.as_deref().map(|login| person(invoice, login)).unwrap_or_default(),
        what,
        note: [cluster, reservation, jobs, line.reason.clone()].into_iter().flatten().join(" · "),
        quantity: format!("{:.*}", if is_counted { 0 } else { 4 }, line.quantity),
        unit: line.unit.clone(),
        price: price.unwrap_or_default(),
        amount: shown(invoice, line.exact),
    }
}

/// A TRES in the words of someone who does not use Slurm.
fn resource(name: &str) -> String {
    let (base, kind) = name.split_once(':').map_or((name, None), |(base, kind)| (base, Some(kind)));
    let words = match base {
        tres::CPU => "CPU",
        tres::MEM => "Memory",
        tres::NODE => "Node",
        tres::BILLING => "Billing units",
        tres::ENERGY => "Energy",
        tres::GPU => "GPU",
        "fee" => "Monthly fee",
        "adjustment" => return "Adjustment".into(),
        other => other,
    };
    kind.map_or_else(|| words.into(), |kind| format!("{words} ({kind})"))
}
