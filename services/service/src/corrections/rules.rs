//! Standing rules, which also apply to records that arrive later.

use anyhow::{Result, ensure};
use itertools::Itertools;
use sledger_api::requests::{AliasGres, Decision, RebillRuns, StateNodeGres};
use sledger_api::{Error, TimeRange, Warning};
use sledger_billing::NameKind;
use sledger_events::{Action, GresAlias, Rebill, SetNodeGres};
use sledger_query::RunFilter;
use sledger_slurm::billing::Weights;
use sledger_slurm::time::UnixSeconds;
use sledger_slurm::{digits, gres, hostlist, tres};

use super::decision::decide;
use super::names::Names;
use crate::call::Call;
use crate::clusters;

pub fn alias(request: &AliasGres, call: &Call<'_>) -> Result<Decision> {
    let (alias, name) = (gres_name(&request.alias)?, gres_name(&request.name)?);
    // A hash or an id is no name, and may stand for a type.
    let is_number = |text: &str| digits::<u32>(text).is_some();
    ensure!(alias.contains(':') == name.contains(':') || is_number(&alias), Error::MixedGresTypes);
    let writer = call.write()?;
    let cluster = clusters::exactly_one(writer.query(), &request.cluster)?.name;
    if !request.allows_new_names {
        let named = [&alias, &name].into_iter().filter(|name| !is_number(name));
        let named = named.map(|name| format!("gres/{name}")).collect_vec();
        Names::that_may_be_new(&writer, Some(&cluster)).check(NameKind::Tres, &named)?;
    }
    decide(
        vec![(Some(cluster), Action::GresAlias(GresAlias { alias, name }))],
        &request.signature,
        writer,
        call,
    )
}

pub fn state_node_gres(request: &StateNodeGres, call: &Call<'_>) -> Result<Decision> {
    let nodes = hostlist::expand(&request.nodes).map_err(|error| Error::invalid("nodes", error))?;
    let list = gres::parse(&request.gres).map_err(|error| Error::invalid("--gres", error))?;
    let (valid_from, valid_until) = with_a_start(request.period)?;
    if let Some(first) = list.first().filter(|_| list.iter().all(|gres| gres.name != "gpu")) {
        call.warn(Warning::NodesWithoutGpus { gres: first.name.to_string() });
    }
    let writer = call.write()?;
    let cluster = clusters::exactly_one(writer.query(), &request.cluster)?.name;
    let is_listed = nodes.iter().any(|node| writer.sites().get(&cluster).has_node(node));
    let on_them = RunFilter {
        cluster: Some(cluster.clone()),
        nodes: Some(nodes.into_iter().collect()),
        ..RunFilter::default()
    };
    let is_known = request.allows_new_names || is_listed || writer.query().has_runs(&on_them)?;
    ensure!(is_known, Error::UnknownNodes { nodes: request.nodes.clone() });
    let set = SetNodeGres {
        nodes: request.nodes.clone(),
        gres: request.gres.clone(),
        valid_from,
        valid_until,
    };
    decide(vec![(Some(cluster), Action::SetNodeGres(set))], &request.signature, writer, call)
}

pub fn rebill(request: &RebillRuns, call: &Call<'_>) -> Result<Decision> {
    let weights = request.weights.as_deref().unwrap_or_default().parse::<Weights>();
    let weights = weights.map_err(|error| Error::invalid("--weights", error))?;
    let weighted = weights.names().collect_vec();
    if let Some(&name) = weighted.iter().find(|name| !tres::is_allocated(name)) {
        return Err(Error::NotATres { name: name.into() }.into());
    }
    let (valid_from, valid_until) = with_a_start(request.period)?;
    let writer = call.write()?;
    let cluster = clusters::exactly_one(writer.query(), &request.cluster)?.name;
    if !request.allows_new_names {
        let names = Names::that_may_be_new(&writer, Some(&cluster));
        names.check(NameKind::Partition, &request.partition)?;
        names.check(NameKind::Tres, &weighted)?;
    }
    let (partition, tres_billing_weights) = (request.partition.clone(), request.weights.clone());
    let rebill = Rebill { partition, tres_billing_weights, valid_from, valid_until };
    decide(vec![(Some(cluster), Action::Rebill(rebill))], &request.signature, writer, call)
}

/// A rule that reaches back for ever is rarely meant, so its start must be given.
fn with_a_start(period: TimeRange) -> Result<(UnixSeconds, Option<UnixSeconds>), Error> {
    let TimeRange { from, to } = period.checked()?;
    Ok((from.ok_or_else(|| Error::wrong_usage("say with --from when this began"))?, to))
}

fn gres_name(text: &str) -> Result<String> {
    let text = text.strip_prefix("gres/").unwrap_or(text).to_lowercase();
    let is_word = |word: &str| {
        !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "_.-+".contains(c))
    };
    ensure!(text.split(':').count() <= 2 && text.split(':').all(is_word), Error::NotAGres { text });
    Ok(text)
}
