//! Making two names one.

use anyhow::{Result, bail, ensure};
use sledger_api::Error;
use sledger_api::requests::{Decision, MergeNames};
use sledger_billing::NameKind;
use sledger_events::{Action, Rename, Renamed};
use sledger_organisation::ROOT;
use sledger_slurm::names::ClusterName;

use super::decision::decide;
use super::names::Names;
use crate::call::Call;
use crate::clusters;

pub fn rename(request: &MergeNames, call: &Call<'_>) -> Result<Decision> {
    let of = request.of;
    let spelled = |name: &String| {
        if of == Renamed::User { name.trim().to_owned() } else { name.trim().to_lowercase() }
    };
    let [former, name] = [&request.former, &request.name].map(spelled);
    ensure!(
        !name.is_empty() && name != former,
        Error::invalid("NEW", "give another name than the old one")
    );
    ensure!(
        (of, former.as_str()) != (Renamed::Account, ROOT),
        Error::invalid("OLD", "the root cannot be renamed")
    );
    ensure!(
        of != Renamed::Cluster || request.cluster.is_none(),
        Error::invalid("--cluster", "it is for users and accounts")
    );
    let writer = call.write()?;
    let cluster = clusters::checked(writer.query(), &request.cluster)?;

    // Whatever is recorded under a former name is renamed, so that name cannot be used again.
    for issued in writer.corrections().in_force() {
        let overlaps = cluster.as_ref().is_none_or(|cluster| issued.applies_on(cluster));
        if let Action::Rename(earlier) = &issued.correction.action
            && overlaps
            && earlier.of == of
            && [&former, &name].contains(&&earlier.former)
        {
            bail!(Error::AlreadyRenamed {
                former: earlier.former.clone(),
                name: earlier.name.clone()
            });
        }
    }
    let new = Some(&name).filter(|_| !request.allows_new_names);
    if of == Renamed::Cluster {
        clusters::among(writer.query(), [&ClusterName::new(&former)])?;
        let is_plain = |c: char| c.is_alphanumeric() || "-_.".contains(c);
        ensure!(
            name.chars().all(is_plain),
            Error::invalid("NEW", "a cluster's name has only letters, digits, -, _ and .")
        );
        let is_known =
            |name: &String| clusters::among(writer.query(), [&ClusterName::new(name)]).is_ok();
        ensure!(
            new.is_none_or(is_known),
            Error::invalid(
                "NEW",
                format!("the ledger has no cluster {name}. If it is new, add --new")
            )
        );
    } else {
        let kind = if of == Renamed::User { NameKind::User } else { NameKind::Account };
        Names::that_must_exist(&writer, cluster.as_ref()).check(kind, [&former])?;
        Names::that_may_be_new(&writer, cluster.as_ref()).check(kind, new)?;
    }
    // It would hand NEW, with its jobs and invoices, to OLD's PI.
    if of == Renamed::Account
        && let Some((key, own, inherited)) =
            writer.query().overridden_by_merge(&former, &name, cluster.as_ref())?
    {
        bail!(Error::AttributesDiffer { former, name, key, own, inherited });
    }
    decide(
        vec![(cluster, Action::Rename(Rename { of, former, name }))],
        &request.signature,
        writer,
        call,
    )
}
