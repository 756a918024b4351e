//! Listing corrections, and taking back a correction or an import.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use sledger_api::requests::{Decision, ListCorrections, RetractImport, UndoCorrection};
use sledger_api::{Error, Rows};
use sledger_events::{Action, Rename, Renamed, Reopen, Retract, Undo};
use sledger_ledger::Writer;
use sledger_normalizer::Issued;
use sledger_organisation::Centre;
use sledger_query::Revision;
use sledger_slurm::names::ClusterName;

use super::decision::decide;
use super::trial;
use crate::budgets::grants;
use crate::call::Call;
use crate::organisation::check_currency;

pub fn list(_: &ListCorrections, call: &Call<'_>) -> Result<Rows> {
    let corrections = call.read()?.corrections()?;
    call.send_table(sledger_reports::corrections::table(corrections.all(), call.clock.zone()))
}

pub fn retract(
    &RetractImport { import, ref signature }: &RetractImport,
    call: &Call<'_>,
) -> Result<Decision> {
    let writer = call.write()?;
    ensure!((1..=writer.query().last_import()?).contains(&import), Error::UnknownImport { import });
    ensure!(
        !writer.corrections().retracted_imports().contains(&import),
        Error::AlreadyRetracted { import }
    );
    decide(
        vec![(None, Action::Retract(Retract { import_number: import }))],
        signature,
        writer,
        call,
    )
}

pub fn undo(
    UndoCorrection { id, signature }: &UndoCorrection,
    call: &Call<'_>,
) -> Result<Decision> {
    let writer = call.write()?;
    let all = writer.corrections().all().iter();
    let matching = all
        .filter(|issued| !id.is_empty() && issued.id.starts_with(&id.to_lowercase()))
        .collect_vec();
    let issued = match matching[..] {
        [] => bail!(Error::UnknownCorrection { id: id.clone() }),
        [issued] => issued,
        _ => bail!(Error::AmbiguousCorrection {
            id: id.clone(),
            candidates: matching.iter().map(|it| it.id.clone()).collect()
        }),
    };
    let id = issued.id.clone();
    ensure!(!issued.is_undone, Error::AlreadyUndone { id });
    ensure!(!matches!(issued.correction.action, Action::Undo(_)), Error::UndoOfUndo { id });
    match &issued.correction.action {
        Action::Reopen(reopen) => {
            ensure!(!is_overtaken(issued, reopen, &writer)?, Error::ReopeningOvertaken { id });
        }
        Action::Rename(Rename { of: Renamed::Cluster, name, .. }) => {
            check_not_closed_since(issued, name, &writer)?;
        }
        Action::SetGrants(_) => grants::check_unused(&id, writer.corrections())?,
        Action::DescribeCentre(_) => {
            let others = writer.corrections().in_force().filter(|other| other.id != id);
            check_currency(&Centre::of(others.map(|it| &it.correction.action)), writer.query())?;
        }
        _ => {}
    }
    let cluster = Some(&issued.cluster).filter(|name| !name.is_empty()).map(ClusterName::as_stored);
    decide(vec![(cluster, Action::Undo(Undo { correction: id }))], signature, writer, call)
}

/// A closing settles the months before it as they then stood. It cannot stand again once any of its
/// clusters has had another month closed or reopened, or has been split from a cluster that it was
/// one with.
fn is_overtaken(issued: &Issued, reopen: &Reopen, writer: &Writer) -> Result<bool> {
    let (sequence, names) = (issued.correction.sequence, writer.corrections().cluster_names());
    let is_own =
        |cluster: &str| reopen.closings.iter().any(|it| names.of(&it.cluster) == names.of(cluster));
    let overtakes = |later: &Issued| match &later.correction.action {
        Action::Reopen(other) => {
            !later.is_undone && other.closings.iter().any(|it| is_own(&it.cluster))
        }
        undo @ Action::Undo(_) => match trial::original(undo, writer.corrections()) {
            Action::Rename(Rename { of: Renamed::Cluster, former, name }) => {
                is_own(former) || is_own(name)
            }
            _ => false,
        },
        _ => false,
    };
    let mut later =
        writer.corrections().all().iter().filter(|it| it.correction.sequence > sequence);
    let is_closed_later =
        |it: &Revision| is_own(&it.closing.cluster) && it.next_correction > sequence;
    Ok(later.any(overtakes) || writer.query().revisions()?.iter().any(is_closed_later))
}

/// A closing since a cluster's rename billed the jobs of both names. Without the rename, those of
/// the former name would be billed again.
fn check_not_closed_since(rename: &Issued, name: &str, writer: &Writer) -> Result<()> {
    let cluster = writer.corrections().cluster_names().of(name).to_owned();
    let revisions = writer.query().revisions()?.into_iter();
    let mut since =
        revisions.filter(|it| !it.is_void && it.next_correction > rename.correction.sequence);
    match since.find(|it| it.cluster.as_str() == cluster) {
        Some(Revision { cluster, month, .. }) => bail!(Error::ClosedSinceRename { cluster, month }),
        None => Ok(()),
    }
}
