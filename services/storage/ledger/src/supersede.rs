//! Replacing an undamaged store that was built by another version or from another journal, and
//! reporting what changes.

use std::io::Write;
use std::path::Path;

use sledger_journal::Manifest;
use sledger_query::{Query, UsageChange};
use sledger_store::{State, Store};

use crate::folder::Folder;
use crate::{Progress, Result, io_error, replay, upgrade};

/// `manifest` is cut to what the old store reflects, so that only the rules differ. The caller
/// holds both locks.
pub fn after_upgrade(folder: &Folder, manifest: &Manifest, progress: &Progress) -> Result<()> {
    let compare = |new: &Store| Query::of(new).usage_changes_from(&folder.store());
    let changes = match upgrade::take_store(folder, manifest, progress, compare)? {
        Some(changes) => changes,
        None => {
            tracing::warn!(
                "rebuilding the store from the journal: another version of sledger built it"
            );
            replay::build(folder, manifest, progress, compare)?
        }
    };
    match changes {
        Ok(changes) if changes.is_empty() => tracing::info!("no account's usage has changed"),
        Ok(changes) => report_usage_changes(&changes, &folder.upgrade_log())?,
        Err(error) => tracing::warn!("the old store cannot be compared with the new: {error}"),
    }
    folder.swap_in_next_store()
}

/// Logs the changes, and also appends them to a file, since the first command after an upgrade may
/// be run by someone who would not pass them on.
fn report_usage_changes(changes: &[UsageChange], log: &Path) -> Result<()> {
    let version = env!("CARGO_PKG_VERSION");
    let lines: String = changes.iter().map(|change| format!("\n  {}", describe(change))).collect();
    let text = format!("sledger {version} counts this usage differently:{lines}");
    tracing::warn!(
        "{text}\nClosed months stay as billed. These changes are also listed in {}",
        log.display()
    );
    let file = std::fs::File::options().append(true).create(true).open(log);
    file.and_then(|mut file| writeln!(file, "{text}")).map_err(io_error(log))
}

fn describe(change: &UsageChange) -> String {
    let UsageChange { cluster, account, tres, before_hours, after_hours } = change;
    format!(
        "{cluster} {} {tres}: {before_hours:.4} hours before, {after_hours:.4} now ({:+.4})",
        account.as_deref().unwrap_or("(no account)"),
        after_hours - before_hours
    )
}

/// Whether a store may contain data that the journal lacks, as when an older journal has been
/// restored.
pub fn is_foreign(store: &State, manifest: &Manifest) -> bool {
    store.journal_id != manifest.id || store.position > manifest.end()
}

/// The old store may be the last trace of a bill, so it is kept unless nothing differs. The caller
/// holds both locks.
pub fn after_restore(folder: &Folder, manifest: &Manifest, progress: &Progress) -> Result<()> {
    tracing::warn!(
        "rebuilding the store from the journal: the store was built from a different journal, or from more of this one than is now there"
    );
    let losses = |new: &Store| -> Result<Vec<String>> {
        let usage = Query::of(new).usage_changes_from(&folder.store())?;
        let billing = Query::of(new).billing_lost_from(&folder.store())?;
        Ok(billing.into_iter().chain(usage.iter().map(describe)).collect())
    };
    match replay::build(folder, manifest, progress, losses)? {
        Ok(losses) if losses.is_empty() => {}
        losses => keep_old_store(folder, &losses.unwrap_or_default())?,
    }
    folder.swap_in_next_store()
}

pub fn keep_old_store(folder: &Folder, losses: &[String]) -> Result<()> {
    let lines: String = losses.iter().map(|loss| format!("\n  {loss}")).collect();
    tracing::warn!(
        "the old store may contain data that this journal lacks, and is kept as {}{lines}",
        folder.keep_store()?.display()
    );
    Ok(())
}
