//! Recording a month's statement as billed.

use anyhow::{Result, ensure};
use itertools::Itertools;
use sledger_api::requests::{CloseMonth, ClosingReceipt};
use sledger_api::{ClusterDoubt, Error, Warning};
use sledger_billing::{Money, skipped_month};
use sledger_events::{Additions, BilledLine, Body, Closing, Event, Source};
use sledger_slurm::names::ClusterName;

use crate::call::{Call, real_time_s};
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
    let statement = query.statement(month)?;
    let (mut events, mut all_doubts, mut receipts) = (Vec::new(), Vec::new(), Vec::new());
    for cluster in clusters::at_least_one(query, cluster)? {
        let (name, period) = (&cluster.name, cluster.calendar().period_of(month));
        let has_ended = period.end <= call.now_s().min(recorded_at);
        ensure!(has_ended, Error::MonthNotEnded { month, cluster: name.clone() });
        let basis = statement.add(&cluster)?;
        if basis.closed.is_some() {
            continue;
        }
        let last_closed = query.closings(name)?.pop().map(|(month, _)| month);
        let doubts = doubts::about_statement(&cluster, month, &basis, query, call)?;
        let doubts = doubts.into_iter().chain(skipped_month(month, last_closed));
        let doubts = doubts.map(|doubt| doubts::on(&cluster, doubt)).collect_vec();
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
        };
        let parts = statement.lines(name)?;
        receipts.push(receipt(name, parts.iter().flatten()));
        events.extend(parts.into_iter().zip(0..).map(|(lines, part)| Event {
            cluster: name.as_str().into(),
            source: Source::Operator,
            as_of: Some(call.now_s()),
            body: Body::Closing(Box::new(Closing { part, lines, ..closing.clone() })),
        }));
        all_doubts.extend(doubts);
    }
    ensure!(!events.is_empty(), Error::AlreadyClosed { month });

    let codes = all_doubts.iter().map(|it| it.doubt.code()).unique().collect();
    let (waived, standing): (Vec<_>, Vec<_>) =
        all_doubts.into_iter().partition(|it| waive.contains(&it.doubt.code()));
    ensure!(standing.is_empty(), Error::MonthInDoubt { month, doubts: standing, codes });
    waived.into_iter().for_each(|doubt| call.warn(Warning::Doubt(doubt)));
    if !dry_run {
        writer.add(None, Additions { events, notes: Vec::new() })?;
    }
    writer.close()?;
    Ok(receipts)
}

fn receipt<'a>(
    cluster: &ClusterName,
    lines: impl Iterator<Item = &'a BilledLine> + Clone,
) -> ClosingReceipt {
    ClosingReceipt {
        cluster: cluster.clone(),
        amount: lines.clone().map(|line| Money::from_millionths(line.amount_millionths)).sum(),
        accounts: lines.clone().map(|line| &line.account).unique().count() as u64,
        lines: lines.count() as u64,
    }
}
