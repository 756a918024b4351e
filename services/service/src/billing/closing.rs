//! Recording a month's statement as billed.

use std::ops::Range;

use anyhow::{Result, ensure};
use itertools::Itertools;
use sledger_api::requests::{CloseMonth, ClosingReceipt, ListDoubts};
use sledger_api::{ClusterDoubt, Error, Rows, Warning};
use sledger_billing::{invoice_number, payer, skipped_month};
use sledger_events::{Body, Closing, Event, InvoiceHead, Source};
use sledger_organisation::Centre;
use sledger_query::{Basis, Bill, Query};
use sledger_rollup::{Calendar, Month};
use sledger_slurm::names::ClusterName;
use sledger_store::{Cluster, Columns};

use crate::call::{Call, real_time_s};
use crate::organisation::check_currency;
use crate::{clusters, doubts};

pub fn close(request: &CloseMonth, call: &Call<'_>) -> Result<Vec<ClosingReceipt>> {
    let CloseMonth { month, ref cluster, ref waive, ref reason, dry_run } = *request;
    let says_why = reason.as_ref().map_or(waive.is_empty(), |reason| !reason.trim().is_empty());
    ensure!(says_why, Error::BlankReason);
    // A closing in a damaged journal would be lost with the restore.
    sledger_ledger::check_journal(call.dir(), &call.progress())?;
    let mut writer = call.write()?;
    writer.project()?;

    let (query, recorded_at) = (writer.query(), real_time_s());
    query.use_more_cores()?;
    let centre = query.centre()?;
    check_currency(&centre, query)?;
    let issued_on = Calendar(call.clock.zone().clone()).date(call.now_s()).to_string();
    let (statement, revisions) = (query.statement(month)?, query.revisions()?);
    let (mut closings, mut all_doubts, mut settled) = (Vec::new(), Vec::new(), Vec::new());
    for cluster in clusters::at_least_one(query, cluster)? {
        let (name, period) = (&cluster.name, cluster.calendar().period_of(month));
        check_ended(&cluster, month, call)?;
        let basis = statement.add_for_closing(&cluster)?;
        if basis.closed.is_some() {
            continue;
        }
        let doubts = obstacles(&cluster, month, &basis, query, call)?;
        let earlier =
            revisions.iter().filter(|it| it.month == month && it.closing.cluster == name.as_str());
        let heads = statement.invoice_heads(&cluster)?.into_iter();
        let closing = Closing {
            month: month.to_string(),
            author: call.author(None),
            reason: reason.clone(),
            doubts: doubts.iter().map(ClusterDoubt::to_string).collect(),
            corrections: writer.corrections().next_sequence(),
            part: 0,
            lines: Vec::new(),
            waived: doubts.iter().map(|it| it.doubt.record()).collect(),
            evidence: Some(query.coverage(name)?.evidence(&period)),
            recorded_at: Some(recorded_at),
            has_reservation_prices: true,
            revision: earlier.map(|it| it.closing.revision + 1).max().unwrap_or(0),
            invoices: heads
                .map(|head| InvoiceHead { issued_on: issued_on.clone(), ..head })
                .collect(),
        };
        let Bill { amount, accounts, lines } = statement.bill(name)?;
        closings.push((ClosingReceipt { cluster: name.clone(), amount, accounts, lines }, closing));
        settled.extend(basis.settled_by_closing);
        all_doubts.extend(doubts);
    }
    ensure!(!closings.is_empty(), Error::AlreadyClosed { month });

    let codes = all_doubts.iter().map(|it| it.doubt.code()).unique().collect();
    let (waived, standing): (Vec<_>, Vec<_>) =
        all_doubts.into_iter().partition(|it| waive.contains(&it.doubt.code()));
    ensure!(standing.is_empty(), Error::MonthInDoubt { month, doubts: standing, codes });
    waived.into_iter().for_each(|doubt| call.warn(Warning::Doubt(doubt)));
    if !dry_run {
        let heads = closings.iter_mut().flat_map(|(_, closing)| &mut closing.invoices);
        number(heads, &centre, month, query.last_invoice_serial(month)?);
        statement
            .prepare_bills(&closings.iter().map(|(receipt, _)| &receipt.cluster).collect_vec())?;
        let mut parts = parts(&closings);
        let next_part = |query: Query<'_>| {
            let Some((cluster, closing, lines)) = parts.next() else {
                return Ok(query.forget_statement().map(|()| None)?);
            };
            let body =
                Body::Closing(Box::new(Closing { lines: query.billed_lines(lines)?, ..closing }));
            let (cluster, as_of) = (cluster.as_str().into(), Some(call.now_s()));
            Ok(Some(vec![Event { cluster, source: Source::Operator, as_of, body }]))
        };
        writer.add_closings(next_part, settled)?;
    }
    writer.close()?;
    Ok(closings.into_iter().map(|(receipt, _)| receipt).collect())
}

pub fn list_doubts(request: &ListDoubts, call: &Call<'_>) -> Result<Rows> {
    let (ledger, month) = (call.read()?, request.month);
    let (query, mut doubts) = (ledger.query(), Vec::new());
    let statement = query.statement(month)?;
    for cluster in clusters::at_least_one(query, &request.cluster)? {
        check_ended(&cluster, month, call)?;
        let basis = statement.add(&cluster, month)?;
        if basis.closed.is_none() {
            let found = obstacles(&cluster, month, &basis, query, call)?.into_iter();
            doubts.extend(found.map(|it| (it.doubt.message(&cluster.calendar().0), it)));
        }
    }
    let table = Columns::of(&doubts)
        .text("cluster", |(_, it)| it.cluster.as_str())
        .text("code", |(_, it)| it.doubt.code().name())
        .text("doubt", |(message, _)| message.as_str())
        .owned_text("remedy", |(_, it)| it.doubt.hint());
    call.send_table(table.finish())
}

fn check_ended(cluster: &Cluster, month: Month, call: &Call<'_>) -> Result<()> {
    let has_ended = cluster.calendar().period_of(month).end <= call.now_s().min(real_time_s());
    ensure!(has_ended, Error::MonthNotEnded { month, cluster: cluster.name.clone() });
    Ok(())
}

/// Each must be mended or waived before an open month closes.
fn obstacles(
    cluster: &Cluster,
    month: Month,
    basis: &Basis,
    query: Query<'_>,
    call: &Call<'_>,
) -> Result<Vec<ClusterDoubt>> {
    let last_closed = query.closings(&cluster.name)?.pop().map(|(month, _)| month);
    let doubts = doubts::about_statement(cluster, month, basis, query, call)?.into_iter();
    Ok(doubts.chain(skipped_month(month, last_closed)).map(|it| doubts::on(cluster, it)).collect())
}

/// A payer has one invoice for all the clusters that are closed together.
fn number<'a>(
    heads: impl Iterator<Item = &'a mut InvoiceHead>,
    centre: &Centre,
    month: Month,
    last_serial: u64,
) {
    let by_payer = heads.into_group_map_by(|head| payer(head));
    for (serial, (_, heads)) in
        (last_serial + 1..).zip(by_payer.into_iter().sorted_by(|a, b| a.0.cmp(&b.0)))
    {
        heads
            .into_iter()
            .for_each(|head| head.number = invoice_number(centre.invoice_prefix(), month, serial));
    }
}

/// The events that the closings are recorded as, each with its place among all their lines. A large
/// site's month has millions. Each closing has at least one part.
fn parts(
    closings: &[(ClosingReceipt, Closing)],
) -> impl Iterator<Item = (&ClusterName, Closing, Range<u64>)> {
    const LINES_PER_PART: u64 = 1 << 14;
    let mut lines_before = 0;
    closings.iter().flat_map(move |(receipt, closing)| {
        let (first, end) = (lines_before, lines_before + receipt.lines);
        lines_before = end;
        (0..).zip((first..end.max(first + 1)).step_by(LINES_PER_PART as usize)).map(
            move |(part, start)| {
                (
                    &receipt.cluster,
                    Closing {
                        part,
                        invoices: if part == 0 { closing.invoices.clone() } else { Vec::new() },
                        ..closing.clone()
                    },
                    start..end.min(start + LINES_PER_PART),
                )
            },
        )
    })
}
