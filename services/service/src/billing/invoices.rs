//! A month's invoices: as its closings recorded them, or as drafts where it is open.

use std::collections::HashMap;

use anyhow::{Result, bail};
use itertools::Itertools;
use sledger_api::requests::{
    InvoiceFiles, ListInvoiceLines, ListInvoices, MakeInvoices, ShowInvoice, WhichInvoices,
};
use sledger_api::{Error, Rows, Warning};
use sledger_billing::{Invoice, InvoiceKind, InvoiceLine, NameKind, payer};
use sledger_events::{InvoiceHead, PayerShare};
use sledger_organisation::{Centre, key};
use sledger_query::InvoicePart;
use sledger_reports::invoice;
use sledger_rollup::Month;
use sledger_slurm::names::ClusterName;

use crate::call::Call;
use crate::corrections::names::Names;
use crate::{clusters, doubts};

pub fn list(ListInvoices(which): &ListInvoices, call: &Call<'_>) -> Result<Rows> {
    call.send_table(invoice::register(&find(which, call)?))
}

pub fn list_lines(ListInvoiceLines(which): &ListInvoiceLines, call: &Call<'_>) -> Result<Rows> {
    call.send_table(invoice::lines(&find_one(which, call)?))
}

pub fn show(ShowInvoice(which): &ShowInvoice, call: &Call<'_>) -> Result<String> {
    Ok(invoice::page(&find_one(which, call)?)?)
}

pub fn make(MakeInvoices(which): &MakeInvoices, call: &Call<'_>) -> Result<InvoiceFiles> {
    let all = find(which, call)?;
    let issued = |kind| all.iter().filter(|it| !it.is_draft() && it.kind() == kind).count() as u64;
    Ok(InvoiceFiles {
        files: invoice::files(&all)?,
        invoices: issued(InvoiceKind::Invoice),
        credit_notes: issued(InvoiceKind::CreditNote),
        drafts: all.iter().filter(|it| it.is_draft()).count() as u64,
    })
}

fn find_one(which: &WhichInvoices, call: &Call<'_>) -> Result<Invoice> {
    match <[Invoice; 1]>::try_from(find(which, call)?) {
        Ok([only]) => Ok(only),
        Err(none) if none.is_empty() => bail!(Error::UnknownInvoice {
            account: which.accounts.iter().join(", "),
            month: which.month,
            only_visible: call.scope().is_some(),
        }),
        Err(several) => {
            let clusters =
                several.into_iter().flat_map(|it| it.clusters).map(ClusterName::as_stored);
            bail!(Error::ClusterNeeded { clusters: clusters.collect() })
        }
    }
}

fn find(which: &WhichInvoices, call: &Call<'_>) -> Result<Vec<Invoice>> {
    let (ledger, month) = (call.read()?, which.month);
    let query = ledger.query();
    let named = clusters::checked(query, &which.cluster)?;
    let (statement, mut parts) = (query.statement(month)?, Vec::new());
    for cluster in clusters::at_least_one(query, [])? {
        let is_named = named.as_ref().is_none_or(|name| *name == cluster.name);
        if query.closings(&cluster.name)?.iter().any(|(closed, _)| *closed == month) {
            statement.add_as_billed(&cluster)?;
            parts.extend(
                statement.issued_invoices(&cluster)?.into_iter().map(|part| (is_named, part)),
            );
        } else if is_named {
            let basis = statement.add(&cluster, month)?;
            doubts::warn(
                &cluster,
                doubts::about_statement(&cluster, month, &basis, query, call)?,
                call,
            );
            let drafts = statement.invoice_heads(&cluster)?.into_iter();
            parts.extend(
                drafts.map(|head| (true, InvoicePart { cluster: cluster.name.to_string(), head })),
            );
        }
    }
    let mut lines = statement.invoice_lines()?;
    let is_of = |account: &str, head: &InvoiceHead| {
        head.account.as_ref().is_some_and(|own| account.eq_ignore_ascii_case(own))
    };
    // A closed month's invoice may be to a name that is no longer in use.
    let without_invoice =
        which.accounts.iter().filter(|it| !parts.iter().any(|(_, part)| is_of(it, &part.head)));
    Names::in_store(query, named.as_ref()).check(NameKind::Account, without_invoice)?;
    let by_invoice =
        parts.into_iter().into_group_map_by(|(_, it)| (payer(&it.head), it.head.number.clone()));
    let wanted = by_invoice.into_iter().sorted_by(|a, b| a.0.cmp(&b.0)).filter(|(_, parts)| {
        let is_listed = which.accounts.iter().any(|it| is_of(it, &parts[0].1.head));
        (is_listed || which.accounts.is_empty()) && parts.iter().any(|(is_named, _)| *is_named)
    });
    let invoices = wanted.map(|(_, parts)| {
        joined(month, parts.into_iter().map(|(_, part)| part).collect(), &mut lines)
    });
    let invoices = invoices.collect_vec();
    call.warn_if_scoped();
    warn(&invoices, call);
    Ok(invoices)
}

/// `parts` is not empty.
fn joined(
    month: Month,
    mut parts: Vec<InvoicePart>,
    lines: &mut HashMap<(String, Option<String>), Vec<InvoiceLine>>,
) -> Invoice {
    parts.sort_by(|a, b| a.cluster.cmp(&b.cluster));
    let mut head = parts[0].head.clone();
    head.full_names = parts.iter().rev().flat_map(|it| it.head.full_names.clone()).collect();
    head.replaces = parts.iter().flat_map(|it| it.head.replaces.clone()).unique().collect();
    let is_shared = parts.iter().any(|it| !it.head.shares.is_empty());
    let shares = parts.iter().filter(|_| is_shared);
    let shares = shares.flat_map(|part| {
        shares_of(&part.head, month).into_iter().map(|it| (part.cluster.clone(), it))
    });
    let own_lines =
        parts.iter().filter_map(|it| lines.remove(&(it.cluster.clone(), it.head.account.clone())));
    Invoice {
        month,
        head,
        clusters: parts.iter().map(|it| it.cluster.clone()).collect(),
        shares: shares.collect(),
        lines: own_lines.flatten().collect(),
    }
}

/// They add up to the head's amount.
fn shares_of(head: &InvoiceHead, month: Month) -> Vec<PayerShare> {
    if !head.shares.is_empty() {
        return head.shares.clone();
    }
    let [pi, code] =
        [key::PI, key::CODE].map(|key| head.attributes.get(key).map(ToString::to_string));
    vec![PayerShare {
        since: month.first_day().to_string(),
        pi,
        code,
        amount_millionths: head.amount_millionths,
    }]
}

fn warn(invoices: &[Invoice], call: &Call<'_>) {
    let is_lacking = |key: &&str| invoices.iter().any(|it| !it.head.centre.contains_key(*key));
    let lacks = [key::NAME, Centre::CURRENCY]
        .into_iter()
        .filter(is_lacking)
        .map(String::from)
        .collect_vec();
    if !lacks.is_empty() {
        call.warn(Warning::CentreUndescribed { lacks });
    }
    for invoice in
        invoices.iter().filter(|it| !it.shares.iter().map(|(_, share)| &share.code).all_equal())
    {
        let account = invoice.head.account.clone().unwrap_or_default();
        call.warn(Warning::CodeChanged { account, month: invoice.month });
    }
}
