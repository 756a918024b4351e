//! A table that is only its Parquet files. Its next state is put together beside it, and then takes its place.

use std::path::Path;
use std::{fs, io};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;
use sledger_query::StagedTable;

use super::files::move_into;

pub fn assemble(table: &StagedTable, present: &Path, next: &Path) -> io::Result<()> {
    for path in &table.kept {
        let (from, to) = (present.join(path), next.join(path));
        to.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::hard_link(&from, &to).or_else(|_| fs::copy(&from, &to).map(drop))?;
    }
    table.new.iter().try_for_each(|file| move_into(&file.staged_at, &next.join(&file.path)))
}

pub fn swap(next: &Path, present: &Path) -> io::Result<()> {
    match renameat_with(CWD, next, CWD, present, RenameFlags::EXCHANGE) {
        Err(Errno::NOENT) => fs::rename(next, present),
        // NFS and Lustre cannot exchange two names. There the table is missing for a moment, but never in part.
        Err(Errno::INVAL | Errno::NOSYS | Errno::OPNOTSUPP) => {
            fs::rename(present, next.with_extension("former"))
                .and_then(|()| fs::rename(next, present))
        }
        done => Ok(done?),
    }
}
