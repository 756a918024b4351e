//! Rebuilding a store that another version's rules made, and saying what that changed.

use std::io::Write;
use std::path::Path;

use sledger_journal::Manifest;
use sledger_store::UsageChange;

use crate::folder::Folder;
use crate::{Progress, Result, io_error, replay};

/// `manifest` is cut to what the old store reflects, so that only the rules differ. The caller
/// holds both locks.
pub fn rebuild(folder: &Folder, manifest: &Manifest, progress: Progress) -> Result<()> {
    tracing::warn!("rebuilding the store from the journal: another version of sledger built it");
    match replay::build(folder, manifest, progress, |new| new.usage_changes_from(&folder.store()))?
    {
        Ok(changes) if changes.is_empty() => tracing::info!("no account's usage has changed"),
        Ok(changes) => announce(&changes, &folder.upgrade_log())?,
        Err(error) => tracing::warn!("the old store cannot be compared with the new: {error}"),
    }
    folder.swap_in_next_store()
}

/// They are also kept in a file, since the first command after an upgrade may be anyone's.
fn announce(changes: &[UsageChange], log: &Path) -> Result<()> {
    let mut text = format!("sledger {} counts this usage differently:", env!("CARGO_PKG_VERSION"));
    for UsageChange { cluster, account, tres, before_hours, after_hours } in changes {
        let (account, change) =
            (account.as_deref().unwrap_or("(no account)"), after_hours - before_hours);
        text += &format!(
            "\n  {cluster} {account} {tres}: {before_hours:.4} hours before, {after_hours:.4} now ({change:+.4})"
        );
    }
    tracing::warn!("{text}\nClosed months stay as billed. This is kept in {}", log.display());
    let file = std::fs::File::options().append(true).create(true).open(log);
    file.and_then(|mut file| writeln!(file, "{text}")).map_err(io_error(log))
}
