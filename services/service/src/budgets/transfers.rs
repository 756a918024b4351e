//! Moving part of a grant's balance to another account.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use sledger_api::Error;
use sledger_api::requests::{Decision, TransferBalance};
use sledger_billing::NameKind;
use sledger_billing::budget::{Amount, Balance, Grant, Standing, check_terms};
use sledger_events::{Action, GrantTerms, SetGrants};
use sledger_rollup::Period;
use sledger_slurm::names::ClusterName;

use super::grants::{Register, refusal};
use crate::call::Call;
use crate::corrections::decision::decide;
use crate::corrections::names::Names;

pub fn transfer(request: &TransferBalance, call: &Call<'_>) -> Result<Decision> {
    let TransferBalance { from, to, amount, .. } = request;
    ensure!(*amount > Amount::ZERO, Error::invalid("amount", "it must be more than 0"));
    ensure!(from != to, Error::wrong_usage("an account cannot transfer to itself"));
    let mut writer = call.write()?;
    writer.project()?;
    Names::that_must_exist(&writer, None).check(NameKind::Account, [from])?;
    let (balances, _) = writer.query().balances(&[from], call.now_s())?;
    let (balance, giver, period) = giver(request, &balances)?;
    if !request.allows_new_names {
        let cluster = giver.terms.cluster.as_deref().map(ClusterName::as_stored);
        Names::that_may_be_new(&writer, cluster.as_ref()).check(NameKind::Account, [to])?;
    }
    let free = (balance.remaining() - balance.held).max(Amount::ZERO);
    ensure!(
        *amount <= free,
        Error::BalanceTooLow {
            account: from.to_string(),
            name: balance.name().into(),
            free: format!("{free} {}", balance.unit.measure())
        }
    );

    // It keeps the cluster, partition and QOS, so that a transfer cannot widen a grant.
    let mut terms = GrantTerms {
        account: to.to_string(),
        name: request
            .name
            .as_deref()
            .map_or_else(|| format!("from-{from}"), |name| name.trim().into()),
        amount_millionths: amount.millionths(),
        starts_at: call.now_s().max(period.start),
        ends_at: period.end,
        user: None,
        renewal_months: None,
        carry_over_millionths: 0,
        taken_from: Some(giver.id.clone()),
        ..giver.terms.clone()
    };
    // The balance as of an earlier `--now` does not show what has been given since.
    let grants = writer.query().grants()?;
    let is_later = |it: &Grant| {
        it.terms.taken_from == terms.taken_from && it.terms.starts_at > terms.starts_at
    };
    ensure!(
        !grants.iter().any(is_later),
        Error::wrong_usage(format!(
            "{} of {from} has made a later transfer. Date this one after that",
            balance.name()
        ))
    );
    let free_name = Register::of(&grants).free_name(&terms);
    if request.name.is_some() && free_name != terms.name {
        bail!(Error::invalid(
            "--name",
            format!("{to} already has a grant of {} with that name", terms.unit)
        ));
    }
    terms.name = free_name;
    check_terms(&terms).map_err(refusal)?;
    decide(
        vec![(None, Action::SetGrants(SetGrants { grants: vec![terms] }))],
        &request.signature,
        writer,
        call,
    )
}

/// A grant that has not begun gives only if it is named.
fn giver<'a>(
    request: &TransferBalance,
    balances: &'a [Balance],
) -> Result<(&'a Balance, &'a Grant, &'a Period), Error> {
    let is_meant = |balance: &Balance, grant: &Grant| match &request.grant {
        Some(name) => {
            balance.standing != Standing::Ended
                && (grant.id == *name || balance.name().to_lowercase() == name.to_lowercase())
        }
        None => balance.standing == Standing::Active,
    };
    let own = balances.iter().filter(|it| it.account == *request.from && it.unit == request.unit);
    let of_grants = own.filter_map(|it| Some((it, it.grant.as_ref()?, it.period.as_ref()?)));
    let meant = of_grants
        .filter(|(balance, grant, _)| is_meant(balance, grant))
        .unique_by(|(_, grant, _)| &grant.id);
    let (account, unit) = (request.from.to_string(), request.unit.to_string());
    match meant.collect_vec()[..] {
        [] => Err(Error::UnknownGrant {
            account,
            unit,
            name: request.grant.clone(),
            only_active: true,
        }),
        [only] => Ok(only),
        ref several => {
            let candidates = several
                .iter()
                .map(|(balance, grant, _)| format!("{} ({})", balance.name(), grant.id));
            Err(Error::AmbiguousGrant { account, unit, candidates: candidates.collect() })
        }
    }
}
