//! `sledger correct`: each correction is an event with an author, a time and a reason.

mod jobs;
pub mod names;
mod rules;
mod trial;

use std::io::Write;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use sledger_events::{Action, Body, Correction, Event, Retract, Source, Undo};
use sledger_ledger::{WriteAccess, Writer};
use sledger_reports::table::Format;
use sledger_reports::{corrections, printable};

use crate::context::{Context, clock_s, usage};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Set a job's account, TRES or end
    Job(jobs::Set),
    /// Take a job, or a selection of jobs, out of usage
    Refund(jobs::Refund),
    /// Read one GRES name as another, in past and future records
    Alias(rules::Alias),
    /// State which GRES nodes had during a period
    Node(rules::Node),
    /// Compute billing anew for the runs that start in a period
    Rebill(rules::Rebill),
    /// Withdraw a whole import
    Retract {
        /// Its number, as `sledger status` shows it
        import: u32,
        #[command(flatten)]
        signature: Signature,
    },
    /// Cancel a correction
    Undo {
        /// Its id, or the start of that, as `sledger correct list` shows it
        id: String,
        #[command(flatten)]
        signature: Signature,
    },
    /// List all corrections
    List {
        /// table, csv, json, parquet or arrow
        #[arg(long, default_value = "table")]
        format: Format,
    },
}

/// An action, and the cluster that it is for; none if it is for the whole ledger.
type Addressed = (String, Action);

impl Command {
    pub fn run(&self, context: &mut Context) -> Result<()> {
        if let Self::List { format } = self {
            let table = corrections::table(context.read()?.corrections()?.all(), context.zone());
            return context.print_table(&table, *format);
        }
        let writer = context.write()?;
        let (actions, signature) = match self {
            Self::Job(set) => (set.actions(&writer, context)?, &set.signature),
            Self::Refund(refund) => (refund.actions(&writer, context)?, &refund.signature),
            Self::Alias(alias) => (vec![alias.action(&writer)?], &alias.signature),
            Self::Node(node) => (vec![node.action(&writer, context)?], &node.signature),
            Self::Rebill(rebill) => (vec![rebill.action(&writer, context)?], &rebill.signature),
            Self::Retract { import, signature } => (vec![retract(*import, &writer)?], signature),
            Self::Undo { id, signature } => (vec![undo(id, &writer)?], signature),
            Self::List { .. } => return Ok(()),
        };
        signature.issue(actions, writer, context)
    }
}

fn retract(import_number: u32, writer: &Writer) -> Result<Addressed> {
    ensure!(
        (1..=writer.store().last_import()?).contains(&import_number),
        "there is no import {import_number}; `sledger status` lists them"
    );
    ensure!(
        !writer.corrections().retracted_imports().contains(&import_number),
        "import {import_number} is retracted already"
    );
    Ok((String::new(), Action::Retract(Retract { import_number })))
}

fn undo(id: &str, writer: &Writer) -> Result<Addressed> {
    let corrections = writer.corrections();
    let matching = corrections
        .all()
        .iter()
        .filter(|issued| !id.is_empty() && issued.id.starts_with(&id.to_lowercase()))
        .collect_vec();
    match matching[..] {
        [] => bail!("there is no correction {id}; `sledger correct list` lists them"),
        [issued] if issued.is_undone => bail!("correction {} is undone already", issued.id),
        [issued] if matches!(issued.correction.action, Action::Undo(_)) => {
            bail!("{} is itself an undo. Issue the original correction again", issued.id)
        }
        [issued] => {
            Ok((issued.cluster.clone(), Action::Undo(Undo { correction: issued.id.clone() })))
        }
        _ => bail!("{id} could be {}", matching.iter().map(|issued| &issued.id).join(" or ")),
    }
}

#[derive(clap::Args)]
pub struct Signature {
    /// Why; it is kept with the correction
    #[arg(long, value_name = "TEXT")]
    reason: String,

    /// Who decided, if not the caller; both are kept
    #[arg(long, value_name = "NAME")]
    author: Option<String>,

    /// Show the effect on each account's usage and bill, and record nothing
    #[arg(long)]
    dry_run: bool,
}

impl Signature {
    pub fn of_caller(reason: &str) -> Self {
        Self { reason: reason.to_owned(), author: None, dry_run: false }
    }

    pub fn issue(
        &self,
        actions: Vec<Addressed>,
        mut writer: WriteAccess,
        context: &mut Context,
    ) -> Result<()> {
        if self.reason.trim().is_empty() {
            return Err(usage("--reason must say why"));
        }
        let author = context.caller.author(self.author.as_deref());
        let is_price = actions.iter().all(|(_, action)| {
            matches!(trial::original(action, writer.corrections()), Action::SetRate(_))
        });
        let (mut events, mut lines) = (Vec::new(), Vec::new());
        for (sequence, (cluster, action)) in (writer.corrections().next_sequence()..).zip(actions) {
            let mut what = corrections::describe(&action, context.zone());
            if matches!(action, Action::SetRate(_)) && !cluster.is_empty() {
                what += &format!(", only on {cluster}");
            }
            let correction = Correction {
                author: author.clone(),
                reason: self.reason.clone(),
                sequence,
                action,
                recorded_at: Some(clock_s()),
            };
            let event = Event {
                cluster: cluster.into(),
                source: Source::Operator,
                as_of: Some(context.now_s()),
                body: Body::Correction(Box::new(correction)),
            };
            lines.push(if self.dry_run {
                format!("Dry run, not recorded: {what}")
            } else {
                format!("Recorded correction {}: {what}", event.short_id())
            });
            events.push(event);
        }
        let (usage, money) = match self.dry_run {
            true => {
                trial::of(&events, &mut writer).map(|trial| (trial.usage, Some(trial.money)))?
            }
            false => (writer.correct(events)?, None),
        };
        writer.close()?;
        lines.iter().try_for_each(|line| writeln!(context.out, "{}", printable(line)))?;
        match usage.num_rows() {
            0 if is_price => {}
            0 => writeln!(context.out, "No account's usage changes.")?,
            _ => context.print_table(&usage, Format::Table)?,
        }
        match money {
            Some(money) if money.num_rows() == 0 => {
                Ok(writeln!(context.out, "No account's bill changes.")?)
            }
            Some(money) => {
                writeln!(context.out)?;
                context.print_table(&money, Format::Table)
            }
            None => Ok(()),
        }
    }
}
