//! What is wrong in the data.

use anyhow::{Result, ensure};
use sledger_api::requests::{
    AcknowledgeFindings, Decision, GroupFindings, ListCauses, ListFindings, Signature,
    WhichFindings,
};
use sledger_api::{Error, Rows, Warning};
use sledger_events::{Acknowledge, Action};
use sledger_normalizer::Kind;
use sledger_normalizer::finding_groups::FindingGroup;
use sledger_query::{FindingFilter, Query};
use sledger_reports::findings::with_remedies;
use sledger_slurm::names::ClusterName;

use crate::call::Call;
use crate::clusters;
use crate::corrections::decision::decide;

const EXAMPLES_PER_CAUSE: u32 = 5;

pub fn list(ListFindings(which): &ListFindings, call: &Call<'_>) -> Result<Rows> {
    with_findings(which, call, |query, filter| {
        call.send_rows(|sink| query.findings(filter, &mut |batch| sink(with_remedies(&batch)?)))
    })
}

pub fn list_causes(ListCauses(which): &ListCauses, call: &Call<'_>) -> Result<Rows> {
    with_findings(which, call, |query, filter| {
        call.send_rows(|sink| {
            query.finding_causes(filter, &mut |batch| sink(with_remedies(&batch)?))
        })
    })
}

pub fn group(GroupFindings(which): &GroupFindings, call: &Call<'_>) -> Result<Vec<FindingGroup>> {
    with_findings(
        which,
        call,
        |query, filter| Ok(query.finding_groups(filter, EXAMPLES_PER_CAUSE)?),
    )
}

pub fn acknowledge(
    AcknowledgeFindings { which, reason }: &AcknowledgeFindings,
    call: &Call<'_>,
) -> Result<Decision> {
    let writer = call.write()?;
    let filter = FindingFilter { with_acknowledged: false, ..filter_of(which, writer.query())? };
    let groups = writer.query().finding_groups(&filter, 1)?;
    ensure!(!groups.is_empty(), Error::NothingToAcknowledge);
    let actions = groups.into_iter().map(|group| {
        let seen = Acknowledge {
            kind: group.kind,
            cause: group.cause_key,
            since: group.first_at,
            through: group.latest_began_at,
        };
        (Some(ClusterName::as_stored(group.cluster)), Action::Acknowledge(seen))
    });
    let signature = Signature { reason: reason.clone(), ..Signature::default() };
    decide(actions.collect(), &signature, writer, call)
}

fn filter_of(which: &WhichFindings, query: Query<'_>) -> Result<FindingFilter> {
    let period = which.period.checked()?;
    Ok(FindingFilter {
        kinds: which.kinds.clone(),
        cluster: clusters::checked(query, &which.cluster)?,
        cause: which.cause.clone(),
        from: period.from,
        to: period.to,
        with_acknowledged: which.with_acknowledged,
    })
}

fn with_findings<T>(
    which: &WhichFindings,
    call: &Call<'_>,
    read: impl FnOnce(Query<'_>, &FindingFilter) -> Result<T>,
) -> Result<T> {
    let ledger = call.read()?;
    let filter = filter_of(which, ledger.query())?;
    warn_of_checks_not_made(ledger.query(), &filter, call)?;
    read(ledger.query(), &filter)
}

/// So that the silence of a check which could not be made is not taken for a pass.
fn warn_of_checks_not_made(
    query: Query<'_>,
    filter: &FindingFilter,
    call: &Call<'_>,
) -> Result<()> {
    use Kind::*;
    let counts = query.unchecked(filter)?;
    let checks: [(&[Kind], u64, &str); 6] = [
        (&[NodeOverallocated, RunawayJob, SourcesDisagree], counts.without_times, "Start and End"),
        (
            &[BillingMismatch],
            counts.without_billing_or_partition,
            "Partition, or billing in AllocTRES",
        ),
        (
            &[GresTypeMismatch, NodeOverallocated],
            counts.without_gpus_or_nodes,
            "NodeList, or a count of GPUs",
        ),
        (&[RunawayJob], counts.unended_without_limit, "Timelimit"),
        (&[NoConsumeDropped, StepExceedsJob], counts.without_tres, "AllocTRES"),
        (
            &[ImpossibleValue],
            counts.without_elapsed,
            "Elapsed or Suspended, which would also show a suspension",
        ),
    ];
    for (kinds, runs, columns) in checks {
        let is_asked = |kind: &Kind| filter.kinds.is_empty() || filter.kinds.contains(kind);
        let findings: Vec<Kind> = kinds.iter().copied().filter(is_asked).collect();
        if runs > 0 && !findings.is_empty() {
            call.warn(Warning::NotChecked { findings, runs, columns: columns.into() });
        }
    }
    Ok(())
}
