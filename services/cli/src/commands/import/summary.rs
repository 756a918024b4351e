//! What the user is told after an import.

use std::io::Write;

use anyhow::Result;
use itertools::Itertools;
use sledger_events::ImportFinished;
use sledger_reports::{counted, printable};
use sledger_server::Conclusion;

use super::UNNAMED_CLUSTER;
use super::run::Run;
use crate::context::{Context, Outcome};

pub fn write(summaries: &[(String, ImportFinished)], context: &mut Context) -> Result<Outcome> {
    let mut total = ImportFinished::default();
    summaries.iter().for_each(|(_, counts)| total += *counts);
    for (title, counts) in
        summaries.iter().chain((summaries.len() > 1).then_some(&("In all".to_owned(), total)))
    {
        let ImportFinished { jobs, steps, facts, new, already_known, rejected } = *counts;
        let records = (facts == 0 || jobs + steps > 0)
            .then(|| format!("{}, {}", counted(jobs, "job"), counted(steps, "step")));
        let read =
            records.into_iter().chain((facts > 0).then(|| counted(facts, "site fact"))).join(", ");
        writeln!(
            context.out,
            "{}: {read}; {new} new, {already_known} already known, {rejected} rejected",
            printable(title)
        )?;
    }
    context.out.flush()?;
    Ok(if total.rejected == 0 { Outcome::Done } else { Outcome::SomeRejected })
}

pub fn warn_of_double_charges(conclusion: &Conclusion) {
    for (cluster, runs) in &conclusion.runs_charged_twice {
        sledger_reports::charged_twice(cluster, *runs)
            .inspect(|warning| tracing::warn!("{warning}"));
    }
}

pub(super) fn warn(cluster: Option<&str>, run: &Run, in_ledger: &[String], repairable: u64) {
    let given = cluster.map(str::to_lowercase);
    let others = run
        .clusters_seen
        .iter()
        .filter(|seen| given.as_ref().is_some_and(|given| given != *seen))
        .join(", ");
    if !others.is_empty() {
        tracing::warn!(
            "records that name their own cluster ({others}) went there, and not to --cluster"
        );
    }
    let is_unnamed = |name: &String| name == UNNAMED_CLUSTER;
    if given.is_none() && in_ledger.is_empty() && run.clusters_seen.iter().any(is_unnamed) {
        tracing::info!(
            "the records name no cluster, so theirs is called \"{UNNAMED_CLUSTER}\"; --cluster gives a name"
        );
    } else if in_ledger.iter().any(is_unnamed)
        && run.clusters_seen.iter().any(|seen| !in_ledger.contains(seen))
    {
        tracing::warn!(
            "the ledger also has a cluster \"{UNNAMED_CLUSTER}\". If that is the same one, retract its imports, or its jobs may count twice"
        );
    }
    if run.runs_without_times > 0 {
        tracing::warn!(
            "{} had no times: their usage is in no month, and counts only in a report with no period",
            counted(run.runs_without_times, "job row")
        );
    }
    if !run.cut_columns.is_empty() {
        tracing::warn!(
            "sacct cut values of {} to their columns, so those are unknown until a dump made with `sacct -P` is imported",
            run.cut_columns.iter().join(", ")
        );
    }
    if run.records_in_doubt > 0 {
        tracing::warn!(
            "{} could be read in more than one way: see `sledger findings --kind row-ambiguous`",
            counted(run.records_in_doubt, "row")
        );
    }
    if repairable > 0 {
        tracing::info!(
            "the inventory contradicts the GPU model of {}, but only holds from a later time. If the nodes had these GPUs then, import it again with an earlier --valid-from to allow {}",
            counted(repairable, "earlier record"),
            counted(repairable, "repair"),
        );
    }
}
