//! Building this version's store beside a server of an older one, which then stops only to restart.

use std::fs;
use std::path::Path;

use sledger_journal::Manifest;
use sledger_store::{Access, Store, VERSION};

use crate::folder::{self, Folder};
use crate::writer::must_exist;
use crate::{Progress, Result, Writer, io_error, is_served, replay};

pub enum Upgrade {
    /// The ledger has no server, and its store is now this version's.
    Done,
    /// The server's store follows the same rules as this version's would.
    NotNeeded,
    /// The new store is waiting for the server to be restarted.
    Prepared,
}

/// Builds the new store, or brings it up to date. It blocks none of the server's work.
pub fn upgrade(dir: &Path, progress: &Progress) -> Result<Upgrade> {
    must_exist(dir)?;
    if !is_served(dir) {
        return Writer::open(dir, 0, progress)?.close().map(|()| Upgrade::Done);
    }
    let folder = Folder::new(dir);
    if fs::read_to_string(folder.served_version()).is_ok_and(|version| version == VERSION) {
        return Ok(Upgrade::NotNeeded);
    }
    let (_lock, manifest) = (folder.lock_upgrade()?, folder.manifest()?);
    let store = match open_upgraded(&folder, &manifest)? {
        Some(store) => store,
        None => Store::create(&folder.upgraded_store(), &manifest.id, Access::Write)?,
    };
    replay::catch_up(&store, &folder.journal(), &manifest, progress)?;
    // The first pass may take hours. This one leaves the restart only minutes of events.
    replay::catch_up(&store, &folder.journal(), &folder.manifest()?, progress)?;
    store.close()?;
    Ok(Upgrade::Prepared)
}

/// If an upgrade has built a store, brings it up to the end of `manifest`, lets `inspect` see it,
/// and makes it the folder's next store.
pub(crate) fn take_store<T>(
    folder: &Folder,
    manifest: &Manifest,
    progress: &Progress,
    inspect: impl FnOnce(&Store) -> T,
) -> Result<Option<T>> {
    let _lock = folder.lock_upgrade()?;
    let Some(store) = open_upgraded(folder, manifest)? else { return Ok(None) };
    tracing::info!("switching to the store that `sledger upgrade` has built");
    replay::catch_up(&store, &folder.journal(), manifest, progress)?;
    let found = inspect(&store);
    store.close()?;
    folder::remove_store(&folder.next_store())?;
    fs::rename(folder.upgraded_store(), folder.next_store())
        .map_err(io_error(&folder.next_store()))?;
    Ok(Some(found))
}

/// Deletes the store unless this version built it, from a part of `manifest`'s journal.
fn open_upgraded(folder: &Folder, manifest: &Manifest) -> Result<Option<Store>> {
    let path = folder.upgraded_store();
    let fits = |store: &Store| {
        store
            .position_in(&manifest.id)
            .is_ok_and(|position| position.is_some_and(|it| it <= manifest.end()))
    };
    let store =
        path.exists().then(|| Store::open(&path, Access::Write).ok()).flatten().filter(fits);
    if store.is_none() {
        folder::remove_store(&path)?;
    }
    Ok(store)
}
