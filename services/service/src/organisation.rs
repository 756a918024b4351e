//! Attributes of accounts and users, and the centre's own details. Each change is a correction.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use itertools::Itertools;
use sledger_api::requests::{
    AssignAttributes, Decision, ListAttributes, ListMembers, SetCentre, ShowCentre,
};
use sledger_api::{Error, Rows, Warning};
use sledger_billing::NameKind;
use sledger_events::{Action, Attribute, DescribeCentre, Details, Owner, SetAttributes};
use sledger_organisation::{Centre, Since, key};
use sledger_query::Query;
use sledger_rollup::Month;

use crate::call::Call;
use crate::clusters;
use crate::corrections::decision::decide;
use crate::corrections::names::Names;
use crate::failure::refuse_faults;

/// Every command that records a correction reads all the earlier ones.
const MOST_VALUES: usize = 200_000;

pub fn assign(request: &AssignAttributes, call: &Call<'_>) -> Result<Decision> {
    let AssignAttributes { of, values, file, .. } = request;
    ensure!(
        (1..=MOST_VALUES).contains(&values.len()),
        Error::invalid("attributes", format!("give from 1 to {MOST_VALUES} at once"))
    );
    let writer = call.write()?;
    let cluster = clusters::checked(writer.query(), &request.cluster)?;
    let mut faults =
        values.iter().filter_map(|(line, it)| Some((*line, check(it).err()?))).collect_vec();
    if !request.allows_new_names {
        let kind = if *of == Owner::Account { NameKind::Account } else { NameKind::User };
        let named = values.iter().map(|(line, it)| (*line, it.name.as_str())).dedup();
        faults.extend(Names::that_may_be_new(&writer, cluster.as_ref()).unknown(kind, named)?);
    }
    refuse_faults(file.as_deref(), faults)?;
    if *of == Owner::Account {
        warn_of_unknown_pis(request, writer.query(), call)?;
        warn_of_closed_months(request, writer.query(), call)?;
    }
    let set = SetAttributes { of: *of, values: values.iter().map(|(_, it)| it.clone()).collect() };
    decide(vec![(cluster, Action::SetAttributes(set))], &request.signature, writer, call)
}

/// A PI need not have run a job, so this is no fault.
fn warn_of_unknown_pis(
    request: &AssignAttributes,
    query: Query<'_>,
    call: &Call<'_>,
) -> Result<()> {
    let pis = request.values.iter().filter(|(_, it)| it.key == key::PI);
    let mut pis: BTreeSet<&str> = pis.filter_map(|(_, it)| it.value.as_deref()).collect();
    if !pis.is_empty() {
        for user in query.known_names(NameKind::User, None)? {
            pis.remove(user.as_str());
        }
    }
    if let Some(&example) = pis.first() {
        call.warn(Warning::UnknownPis { count: pis.len() as u64, example: example.into() });
    }
    Ok(())
}

fn warn_of_closed_months(
    request: &AssignAttributes,
    query: Query<'_>,
    call: &Call<'_>,
) -> Result<()> {
    let on_invoices =
        request.values.iter().filter(|(_, it)| key::STANDARD.contains(&it.key.as_str()));
    let dates: Vec<Since> =
        on_invoices.map(|(_, it)| &it.valid_from).unique().map(|it| it.parse()).try_collect()?;
    for cluster in clusters::among(query, &request.cluster)? {
        let calendar = cluster.calendar();
        let is_reached = |month: Month| {
            dates.iter().any(|since| since.on(&calendar) < calendar.period_of(month).end)
        };
        if let Some((month, _)) = query.closings(&cluster.name)?.pop().filter(|it| is_reached(it.0))
        {
            call.warn(Warning::AttributeInClosedMonth { cluster: cluster.name, month });
        }
    }
    Ok(())
}

fn check(Attribute { name, key, value, valid_from }: &Attribute) -> Result<(), Error> {
    if name.is_empty() {
        return Err(Error::invalid("name", "it is empty"));
    }
    valid_from.parse::<Since>().map_err(|error| Error::invalid("--from", error))?;
    let value = value.as_deref().unwrap_or_default();
    key::check(key).and_then(|()| key::check_value(key, value)).map_err(Error::wrong_usage)
}

pub fn list(request: &ListAttributes, call: &Call<'_>) -> Result<Rows> {
    let ledger = call.read()?;
    let cluster = clusters::checked(ledger.query(), &request.cluster)?;
    let spelled = |name: &String| {
        if request.of == Owner::Account { name.to_lowercase() } else { name.clone() }
    };
    let names = request.names.iter().map(spelled).collect_vec();
    call.warn_if_scoped();
    call.send_table(ledger.query().attribute_table(request.of, &names, cluster.as_ref())?)
}

pub fn members(request: &ListMembers, call: &Call<'_>) -> Result<Rows> {
    let ledger = call.read()?;
    let (query, ListMembers { accounts, users, .. }) = (ledger.query(), request);
    let cluster = clusters::checked(query, &request.cluster)?;
    call.warn_if_scoped();
    call.send_table(query.member_table(cluster.as_ref(), (accounts, users), call.now_s())?)
}

pub fn set_centre(request: &SetCentre, call: &Call<'_>) -> Result<Decision> {
    let checked = request
        .details
        .iter()
        .map(|(key, value)| Centre::checked(key, value).map(|it| (key.into(), it.into())));
    let details: Details = checked.try_collect().map_err(Error::wrong_usage)?;
    ensure!(!details.is_empty(), Error::invalid("details", "give at least one"));
    let writer = call.write()?;
    if details.contains_key(Centre::CURRENCY) {
        check_currency(&Centre(details.clone()), writer.query())?;
    }
    decide(
        vec![(None, Action::DescribeCentre(DescribeCentre { details }))],
        &request.signature,
        writer,
        call,
    )
}

pub fn show_centre(_: &ShowCentre, call: &Call<'_>) -> Result<Rows> {
    call.send_table(call.read()?.query().centre_table()?)
}

/// Amounts carry no currency of their own, so a ledger can have only one.
pub fn check_currency(centre: &Centre, query: Query<'_>) -> Result<()> {
    match query.invoiced_currency()? {
        Some(invoiced) if centre.currency() != Some(&invoiced) => {
            Err(Error::OtherCurrency { invoiced }.into())
        }
        _ => Ok(()),
    }
}
