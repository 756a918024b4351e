//! Working out a controller's limits, and keeping the record of them.

use anyhow::{Result, ensure};
use sledger_api::requests::{ConfirmLimits, LimitPlan, PlanLimits};
use sledger_api::{Error, Role};
use sledger_billing::budget::limits::{self, Allowances, Plan};
use sledger_events::{Additions, Body, Event, LimitChanges, Source};
use sledger_ledger::WriteAccess;
use sledger_query::Query;
use sledger_slurm::names::ClusterName;

use crate::call::Call;
use crate::clusters;
use crate::freshness::check_fresh;

pub fn role(request: &PlanLimits) -> Role {
    if request.options.apply { Role::Operator } else { Role::Analyst }
}

pub fn plan(request: &PlanLimits, call: &Call<'_>) -> Result<LimitPlan> {
    let PlanLimits { associations, counted, options, .. } = request;
    let ledger = call.read()?;
    let (query, now) = (ledger.query(), call.now_s());
    let cluster = clusters::exactly_one(query, &Some(present_name(&request.cluster, query)?))?;
    let allowances = if options.undo {
        Allowances::default()
    } else {
        let (unread_messages, _) = query.messages_outside(&cluster.name, &call.lag(query)?)?;
        let age_s = query.current_to(&cluster.name, now)?.map(|at| now - at);
        check_fresh(&cluster.name, age_s, options.max_age_s, unread_messages)?;
        query.allowances(&cluster, associations, counted, now)?.0
    };
    let (recorded, last) =
        (query.recorded_limits(&cluster.name)?, query.last_limit_sequence(&cluster.name)?);
    drop(ledger);
    let Plan { changes, already_right, foreign } =
        limits::plan(associations, &allowances, &recorded, options.overwrite);

    let sequence = (options.apply && !changes.is_empty()).then_some(last + 1);
    if let Some(sequence) = sequence {
        let writer = call.write()?;
        ensure!(
            writer.query().last_limit_sequence(&cluster.name)? == last,
            Error::LimitsChangedMeanwhile { cluster: cluster.name }
        );
        let limits = LimitChanges {
            author: call.author(None),
            sequence,
            changes: changes.clone(),
            completes: None,
        };
        record(&request.cluster, limits, writer, call)?;
    }
    Ok(LimitPlan {
        changes,
        sequence,
        already_right,
        foreign,
        unenforced: allowances.unenforced.into_iter().collect(),
        loopholes: allowances.loopholes.into_iter().collect(),
    })
}

pub fn confirm(
    &ConfirmLimits { ref cluster, sequence }: &ConfirmLimits,
    call: &Call<'_>,
) -> Result<()> {
    let limits = LimitChanges {
        author: call.author(None),
        sequence,
        changes: Vec::new(),
        completes: Some(sequence),
    };
    record(cluster, limits, call.write()?, call)
}

fn present_name(cluster: &ClusterName, query: Query<'_>) -> Result<ClusterName> {
    Ok(ClusterName::as_stored(query.cluster_renames()?.of(cluster)))
}

fn record(
    cluster: &ClusterName,
    limits: LimitChanges,
    mut writer: WriteAccess,
    call: &Call<'_>,
) -> Result<()> {
    let body = Body::Limits(Box::new(limits));
    let event = Event {
        cluster: cluster.as_str().into(),
        source: Source::Operator,
        as_of: Some(call.now_s()),
        body,
    };
    writer.add(None, Additions { events: vec![event], notes: Vec::new() })?;
    Ok(writer.close()?)
}
