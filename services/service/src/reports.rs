//! The named reports.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use sledger_api::requests::{ListGroupings, ListReports, RunReport, ShowReportSql};
use sledger_api::{Error, Rows, Warning};
use sledger_billing::NameKind;
use sledger_events::Owner;
use sledger_organisation::key;
use sledger_query::{AttributeColumn, Choice, Query, ReportRequest, Subject, report_summary};
use sledger_rollup::reports::{Condition, Dimension, ReportName};
use sledger_rollup::{Calendar, Period};
use sledger_slurm::names::ClusterName;
use sledger_slurm::time::LATEST;
use sledger_store::Columns;
use strum::VariantArray;

use crate::call::Call;
use crate::corrections::names::Names;
use crate::{clusters, doubts};

pub fn list(_: &ListReports, call: &Call<'_>) -> Result<Rows> {
    let table = Columns::of(ReportName::VARIANTS)
        .text("report", <&str>::from)
        .text("shows", |&name| report_summary(name));
    call.send_table(table.finish())
}

/// An attribute is listed if anything that the caller may see has it.
pub fn groupings(_: &ListGroupings, call: &Call<'_>) -> Result<Rows> {
    let kind = |by: &Dimension| if by.unit().is_some() { "time" } else { "slurm" };
    let mut rows = Dimension::BUILT_IN.map(|by| (by.to_string(), kind(&by))).to_vec();
    let ledger = call.read()?;
    rows.extend(
        ledger.query().attribute_keys(Owner::Account)?.into_iter().map(|key| (key, "attribute")),
    );
    for key in ledger.query().attribute_keys(Owner::User)? {
        rows.push((AttributeColumn { owner: Owner::User, key }.full_name(), "attribute"));
    }
    call.send_table(
        Columns::of(&rows).text("by", |it| it.0.as_str()).text("kind", |it| it.1).finish(),
    )
}

pub fn run(request: &RunReport, call: &Call<'_>) -> Result<Rows> {
    let periods = periods_of(request, call)?;
    let ledger = call.read()?;
    let request = checked(request, periods, ledger.query(), call)?;
    let batches = ledger.query().report(&request)?;
    warn(&request, ledger.query(), call)?;
    call.release(ledger);
    call.send_rows(|sink| batches.into_iter().try_for_each(sink))
}

pub fn show_sql(ShowReportSql(request): &ShowReportSql, call: &Call<'_>) -> Result<String> {
    let periods = periods_of(request, call)?;
    let ledger = call.read()?;
    Ok(ledger.query().report_sql(&checked(request, periods, ledger.query(), call)?)?)
}

/// Its own, and the earlier one that it is compared with.
pub fn periods_of(request: &RunReport, call: &Call<'_>) -> Result<(Period, Option<Period>)> {
    let range = request.period.checked()?;
    let period = range.from.unwrap_or(0)..range.to.unwrap_or(LATEST);
    let Some(earlier) = request.compare_with else { return Ok((period, None)) };
    let refused = |problem: &str| Error::invalid("compare", problem);
    ensure!(
        request.name.keys().is_some(),
        refused("this report lists runs, and has no totals to compare")
    );
    ensure!(range.from.and(range.to).is_some(), refused("it needs the period's start and end"));
    ensure!(
        request.by.iter().all(|by| by.unit().is_none()),
        refused(
            "the two periods have no hour, day or month in common, so the report cannot be by time"
        )
    );
    let earlier = earlier
        .than(&period, &Calendar(call.clock.zone().clone()))
        .filter(|it| it.start > 0 && !it.is_empty());
    Ok((period, Some(earlier.ok_or_else(|| refused("there is no such earlier period"))?)))
}

pub fn checked(
    request: &RunReport,
    (period, earlier): (Period, Option<Period>),
    query: Query<'_>,
    call: &Call<'_>,
) -> Result<ReportRequest> {
    let (report, cluster) = (request.name, cluster_of(request, query)?);
    let mut filter = request.filter.clone();
    filter.qos.iter_mut().for_each(|qos| *qos = qos.to_lowercase());
    let names = Names::in_store(query, cluster.as_ref());
    names.check(NameKind::Account, &filter.accounts)?;
    names.check(NameKind::User, &filter.users)?;
    names.check(NameKind::Partition, &filter.partitions)?;
    names.check(NameKind::Qos, &filter.qos)?;
    // Each cluster numbers its own jobs.
    let has_several = cluster.is_none() && query.clusters()?.len() > 1;
    let by = request.by.iter().flat_map(|by| {
        let needs_cluster =
            *by == Dimension::Job && has_several && !request.by.contains(&Dimension::Cluster);
        needs_cluster.then_some(&Dimension::Cluster).into_iter().chain([by])
    });
    let by = by.map(|by| Ok((by.clone(), attribute_of(by, report, query)?)));
    let by = by
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .unique_by(|(by, attribute)| attribute.clone().ok_or(by.clone()));
    let calendar = Calendar(call.clock.zone().clone());
    let mut choices: Vec<Choice> = Vec::new();
    for Condition { key, value } in &filter.conditions {
        let subject = subject_of(key, report, query)?;
        let value = value.as_ref().map(|value| spelled(key, value, &names)).transpose()?;
        if let (Subject::Attribute(attribute), Some(value)) = (&subject, &value) {
            check_value(attribute, value, query)?;
        }
        match choices.iter_mut().find(|(other, _)| *other == subject) {
            Some((_, values)) => values.push(value),
            None => choices.push((subject, vec![value])),
        }
    }
    Ok(ReportRequest {
        report,
        by: by.collect(),
        cluster,
        filter,
        choices,
        period,
        earlier,
        calendar,
    })
}

/// A condition on the cluster is a choice of it, which decides the capacity and the warnings too.
fn cluster_of(request: &RunReport, query: Query<'_>) -> Result<Option<ClusterName>> {
    let conditions = request.filter.conditions.iter().filter(|it| it.key == Dimension::Cluster);
    let chosen = conditions
        .map(|it| ClusterName::new(it.value.as_deref().unwrap_or_default()))
        .collect_vec();
    clusters::among(query, chosen.iter().chain(&request.cluster))?;
    match chosen.iter().chain(&request.cluster).all_equal_value() {
        Ok(only) => Ok(Some(only.clone())),
        Err(Some(_)) if request.name == ReportName::Utilization => {
            bail!(Error::invalid(
                "where",
                "utilization is of one cluster or of all. Group it by cluster instead"
            ))
        }
        Err(_) => Ok(request.cluster.clone()),
    }
}

/// A user's view has only some of the values, so none can be said to be unknown.
fn check_value(
    AttributeColumn { owner, key }: &AttributeColumn,
    value: &str,
    query: Query<'_>,
) -> Result<()> {
    const SHOWN: usize = 12;
    let known = query.attribute_values(*owner, key)?;
    let problem = || {
        format!(
            "nothing has had the {key} {value}. Some that are known: {}",
            known.iter().take(SHOWN).join(", ")
        )
    };
    ensure!(
        query.is_scoped() || known.iter().any(|it| it == value),
        Error::invalid("where", problem())
    );
    Ok(())
}

fn subject_of(key: &Dimension, report: ReportName, query: Query<'_>) -> Result<Subject> {
    let refused = |problem: &str| Error::invalid("where", problem);
    ensure!(key.unit().is_none(), refused("a time is selected by the period's start and end"));
    if Dimension::BUILT_IN.contains(key) {
        return Ok(Subject::Dimension(key.clone()));
    }
    // The tree's rows are in an order of their own, and each is a sum of others.
    let own_keys = report.keys().filter(|_| report != ReportName::Accounts).unwrap_or_default();
    match own_keys.iter().find(|own| **own == key.to_string()) {
        Some(own) => Ok(Subject::Key(own)),
        None => Ok(attribute_of(key, report, query)?
            .map_or(Subject::Dimension(key.clone()), Subject::Attribute)),
    }
}

/// A condition's value as the ledger spells it. A slip must not read as a name with no usage.
fn spelled(key: &Dimension, value: &str, names: &Names<'_>) -> Result<String> {
    let (kind, value) = match key {
        Dimension::Account => (NameKind::Account, value.to_lowercase()),
        Dimension::User => (NameKind::User, value.into()),
        Dimension::Partition => (NameKind::Partition, value.into()),
        Dimension::Cluster => return Ok(value.to_lowercase()),
        Dimension::Size if value.parse::<u64>().is_err() => {
            bail!(Error::invalid("where", "a size is a number of CPUs"))
        }
        _ => return Ok(value.into()),
    };
    names.check(kind, [&value])?;
    Ok(value)
}

/// A bare key is an account's, unless only users have it.
fn attribute_of(
    by: &Dimension,
    report: ReportName,
    query: Query<'_>,
) -> Result<Option<AttributeColumn>> {
    let Dimension::Attribute(asked) = by else {
        ensure!(
            report.dimensions().contains(by),
            Error::UnsupportedDimension { report, by: by.clone() }
        );
        return Ok(None);
    };
    let mut known = Vec::new();
    for owner in [Owner::Account, Owner::User] {
        let keys = query.attribute_keys(owner)?.into_iter().chain(key::STANDARD.map(String::from));
        known.extend(keys.map(|key| AttributeColumn { owner, key }));
    }
    let found = known.iter().find(|it| it.key == *asked || it.full_name() == *asked);
    let names = || {
        report
            .dimensions()
            .into_iter()
            .map(String::from)
            .chain(known.iter().map(|it| it.key.clone()))
    };
    let unknown =
        || Error::UnknownDimension { by: asked.clone(), known: names().unique().collect() };
    Ok(Some(found.ok_or_else(unknown)?.clone()))
}

pub fn name_earlier(period: &Period, call: &Call<'_>) {
    let [from, to] = [period.start, period.end].map(|at| call.clock.moment(at));
    call.warn(Warning::ComparedWith { from, to });
}

/// Says what the figures leave out, and all else that a statement would warn of about records.
pub fn warn(request: &ReportRequest, query: Query<'_>, call: &Call<'_>) -> Result<()> {
    // The cluster's utilization is open to all.
    if request.report != ReportName::Utilization || request.selects_jobs() {
        call.warn_if_scoped();
    }
    request.earlier.iter().for_each(|earlier| name_earlier(earlier, call));
    let priced =
        if request.has_cost() { query.priced_tres(request.cluster.as_ref())? } else { Vec::new() };
    let needed = request
        .report
        .tres()
        .iter()
        .copied()
        .chain(priced.iter().map(String::as_str))
        .collect_vec();
    for period in request.earlier.iter().chain([&request.period]) {
        let gaps = query.gaps(request.cluster.as_ref(), period, &needed)?;
        let without_capacity = match request.report {
            ReportName::Utilization => query.clusters_without_capacity(period)?,
            _ => Vec::new(),
        };
        for cluster in clusters::among(query, &request.cluster)? {
            doubts::warn(&cluster, doubts::about_records(&cluster, period, query, call)?, call);
            for (quantity, runs) in
                gaps.get(&cluster.name).iter().flat_map(|gaps| gaps.affecting(&needed))
            {
                call.warn(Warning::UsageLeftOut { cluster: cluster.name.clone(), quantity, runs });
            }
            if without_capacity.contains(&cluster.name.to_string()) {
                call.warn(Warning::CapacityUnknown { cluster: cluster.name.clone() });
            }
            if !priced.is_empty()
                && let Some((first_day, last_day)) = query.unpriced_days(&cluster, period)?
            {
                call.warn(Warning::CostLeftOut { cluster: cluster.name, first_day, last_day });
            }
        }
    }
    Ok(())
}
