//! Listing corrections, and taking back a correction or an import.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use sledger_api::requests::{Decision, ListCorrections, RetractImport, UndoCorrection};
use sledger_api::{Error, Rows};
use sledger_events::{Action, ClosingRef, Reopen, Retract, Undo};
use sledger_ledger::Writer;
use sledger_normalizer::Issued;
use sledger_slurm::names::ClusterName;

use super::decision::decide;
use crate::call::Call;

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
    if let Action::Reopen(reopen) = &issued.correction.action {
        ensure!(!is_overtaken(issued, reopen, &writer)?, Error::ReopeningOvertaken { id });
    }
    let cluster = Some(&issued.cluster).filter(|name| !name.is_empty()).map(ClusterName::as_stored);
    decide(vec![(cluster, Action::Undo(Undo { correction: id }))], signature, writer, call)
}

/// A closing settles the months before it as they then stood. It cannot stand again once any of its
/// clusters has had another month closed or reopened.
fn is_overtaken(issued: &Issued, reopen: &Reopen, writer: &Writer) -> Result<bool> {
    let (sequence, names) = (issued.correction.sequence, writer.corrections().cluster_names());
    let is_own = |other: &ClosingRef| {
        reopen.closings.iter().any(|it| names.of(&it.cluster) == names.of(&other.cluster))
    };
    let mut later = writer.corrections().in_force().filter(|it| it.correction.sequence > sequence);
    let is_reopened = later.any(|it| matches!(&it.correction.action, Action::Reopen(other) if other.closings.iter().any(is_own)));
    let revisions = writer.query().revisions()?;
    Ok(is_reopened
        || revisions.iter().any(|it| is_own(&it.closing) && it.next_correction > sequence))
}
