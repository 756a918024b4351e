//! `sledger close`.

use std::io::Write;

use anyhow::{Result, ensure};
use itertools::Itertools;
use rust_decimal::Decimal;
use sledger_billing::{Code, Doubt};
use sledger_events::{BilledLine, Body, Closing, Event, Source};
use sledger_ledger::Additions;
use sledger_reports::counted;
use sledger_reports::doubts::sentence;

use super::{Which, doubts};
use crate::context::{Context, clock_s, usage};
use crate::terminal;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,

    /// Close it in spite of the doubts with these codes, and no others
    #[arg(long, value_name = "CODE,...", value_delimiter = ',', requires = "reason")]
    waive: Vec<Code>,

    /// Why it is closed so; this is kept with it
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,

    /// Check and add up, and record nothing
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub fn run(&self, context: &mut Context) -> Result<()> {
        if self.reason.as_ref().is_some_and(|reason| reason.trim().is_empty()) {
            return Err(usage("--reason must say why"));
        }
        // A closing in a damaged journal would be lost with the restore.
        sledger_ledger::check_journal(&context.dir, terminal::show_progress)?;
        let (mut writer, month) = (context.write()?, self.which.month);
        writer.project()?;
        let (store, corrections) = (writer.store(), writer.corrections().next_sequence());
        let recorded_at = clock_s();
        let (statement, mut events, mut doubts, mut receipts) =
            (store.statement(month)?, Vec::new(), Vec::new(), Vec::new());
        for cluster in self.which.clusters(store)? {
            let name = &cluster.name;
            ensure!(
                cluster.calendar().period_of(month).end <= context.now_s().min(recorded_at),
                "{month} has not ended on {name}, by this host's clock or by --now"
            );
            let basis = statement.add(&cluster)?;
            if basis.closed.is_some() {
                continue;
            }
            let mut own_doubts = doubts::about(&cluster, month, &basis, store, context)?;
            let due = store.closings(name)?.pop().map(|(last, _)| last.next());
            if let Some(due) = due.filter(|due| *due < month) {
                own_doubts.push(Doubt::MonthSkipped { month: due });
            }
            let sentences = own_doubts.iter().map(|doubt| sentence(doubt, &cluster)).collect_vec();
            let evidence = store.coverage(name)?.evidence(&cluster.calendar().period_of(month));
            let parts = statement.lines(name)?;
            receipts.push(format!("{month} for {name}: {}", in_all(parts.iter().flatten())));
            events.extend(parts.into_iter().zip(0..).map(|(lines, part)| {
                let closing = Closing {
                    month: month.to_string(),
                    author: context.caller.author(None),
                    reason: self.reason.clone(),
                    doubts: sentences.clone(),
                    corrections,
                    part,
                    lines,
                    waived: own_doubts.iter().map(Doubt::record).collect(),
                    evidence: Some(evidence),
                    recorded_at: Some(recorded_at),
                    has_reservation_prices: true,
                };
                Event {
                    cluster: name.into(),
                    source: Source::Operator,
                    as_of: Some(context.now_s()),
                    body: Body::Closing(Box::new(closing)),
                }
            }));
            doubts.extend(own_doubts.iter().map(Doubt::code).zip(sentences));
        }
        ensure!(
            !events.is_empty(),
            "{month} is closed already. `sledger statement {month}` shows what has changed since"
        );
        let standing = doubts.iter().filter(|(code, _)| !self.waive.contains(code));
        ensure!(
            standing.clone().next().is_none(),
            "{month} may be incomplete, and stays open:\n  {}\nMend this, or close it with `--waive {} --reason TEXT`",
            standing.map(|(code, sentence)| format!("[{code}] {sentence}")).join("\n  "),
            doubts.iter().map(|(code, _)| code.name()).unique().join(",")
        );
        doubts.iter().for_each(|(_, sentence)| tracing::warn!("{sentence}"));
        if !self.dry_run {
            writer.add(None, Additions { events, notes: Vec::new() })?;
        }
        writer.close()?;
        let verb = if self.dry_run { "Dry run: would close" } else { "Closed" };
        Ok(receipts.iter().try_for_each(|receipt| {
            writeln!(context.out, "{verb} {}", sledger_reports::printable(receipt))
        })?)
    }
}

fn in_all<'a>(lines: impl Iterator<Item = &'a BilledLine> + Clone) -> String {
    let accounts = lines.clone().map(|line| &line.account).unique().count();
    let amount: Decimal = lines.clone().map(|line| Decimal::new(line.amount_millionths, 6)).sum();
    format!(
        "{amount:.6} in {} for {}.",
        counted(lines.count() as u64, "line"),
        counted(accounts as u64, "account")
    )
}
