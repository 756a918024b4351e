//! The files of one table.

use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, io};

/// Those in its parts' folders, by their paths within it.
pub fn files_in(table: &Path) -> anyhow::Result<BTreeSet<String>> {
    let pattern =
        format!("{}/cluster=*/month=*/*", glob::Pattern::escape(&table.to_string_lossy()));
    let paths = glob::glob(&pattern)?
        .map(|path| Ok(path?.strip_prefix(table)?.to_string_lossy().into_owned()));
    paths.collect()
}

/// Moves a file to a place whose folder may not exist yet.
pub fn move_into(from: &Path, to: &Path) -> io::Result<()> {
    to.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::rename(from, to))
}
