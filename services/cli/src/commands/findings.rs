//! `sledger findings`.

use anyhow::Result;
use itertools::Itertools;
use sledger_events::{Acknowledge, Action};
use sledger_normalizer::Kind;
use sledger_reports::findings;
use sledger_reports::table::Format;
use sledger_store::{FindingFilter, Store};

use super::correct::Signature;
use crate::context::{Context, Period, known_cluster};

const EXAMPLES_PER_CAUSE: u32 = 5;

#[derive(clap::Args)]
pub struct Args {
    /// Only these kinds
    #[arg(long, value_delimiter = ',', value_parser = kind)]
    kind: Vec<Kind>,

    /// Only this cluster
    #[arg(long)]
    cluster: Option<String>,

    /// Only this cause, as its group's heading gives it
    #[arg(long)]
    cause: Option<String>,

    #[command(flatten)]
    period: Period,

    /// Include those that were acknowledged
    #[arg(long)]
    all: bool,

    /// One row for each finding, in place of groups
    #[arg(long)]
    each: bool,

    /// One row for each cause, with an example
    #[arg(long, conflicts_with = "each")]
    causes: bool,

    /// table, csv, json, parquet or arrow; all but table imply --each, unless --causes is given
    #[arg(long, default_value = "table")]
    format: Format,

    /// Mark each selected cause as seen, over the period of its selected findings
    #[arg(long, requires = "reason", conflicts_with_all = ["all", "each", "causes", "format"])]
    pub acknowledge: bool,

    /// Why they need no more attention
    #[arg(long, requires = "acknowledge")]
    reason: Option<String>,
}

fn kind(name: &str) -> Result<Kind, String> {
    Kind::find(name).ok_or_else(|| {
        format!("the kinds are {}", Kind::ALL.iter().map(|kind| kind.name()).join(", "))
    })
}

impl Args {
    pub fn run(&self, context: &mut Context) -> Result<()> {
        if let Some(reason) = &self.reason {
            return self.acknowledge(reason, context);
        }
        let ledger = context.read()?;
        let filter = self.filter(ledger.store(), context)?;
        for words in findings::unchecked(&ledger.store().unchecked(&filter)?, &self.kind) {
            tracing::info!("{words}");
        }
        if self.causes {
            return context.print_batches(self.format, |sink| {
                Ok(ledger
                    .store()
                    .finding_causes(&filter, &mut |batch| sink(findings::with_remedies(&batch)?))?)
            });
        }
        if self.each || self.format != Format::Table {
            return context.print_batches(self.format, |sink| {
                Ok(ledger
                    .store()
                    .findings(&filter, &mut |batch| sink(findings::with_remedies(&batch)?))?)
            });
        }
        let groups = ledger.store().finding_groups(&filter, EXAMPLES_PER_CAUSE)?;
        Ok(findings::write_groups(&groups, context.now.time_zone(), &mut context.out)?)
    }

    fn filter(&self, store: &Store, context: &Context) -> Result<FindingFilter> {
        let (from, to) = self.period.read(context)?;
        let cluster = known_cluster(store, self.cluster.as_deref())?;
        Ok(FindingFilter {
            kinds: self.kind.clone(),
            cluster,
            cause: self.cause.clone(),
            from,
            to,
            with_acknowledged: self.all,
        })
    }

    fn acknowledge(&self, reason: &str, context: &mut Context) -> Result<()> {
        let writer = context.write()?;
        let groups = writer.store().finding_groups(&self.filter(writer.store(), context)?, 1)?;
        anyhow::ensure!(!groups.is_empty(), "no unacknowledged finding matches");
        let actions = groups.into_iter().map(|group| {
            (
                group.cluster,
                Action::Acknowledge(Acknowledge {
                    kind: group.kind,
                    cause: group.cause,
                    since: group.first_at,
                    through: group.latest_began_at,
                }),
            )
        });
        Signature::of_caller(reason).issue(actions.collect(), writer, context)
    }
}
