//! The record of what is committed.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{
    JournalError, Position, Result, damaged, file_number_and_offset, file_path, io_error, position,
};

pub(crate) const FORMAT: u32 = 1;
const FILE_NAME: &str = "manifest.json";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    pub(crate) format: u32,
    /// Tells this journal from any other, so that a store is never taken for another's.
    pub id: String,
    /// The committed length of each file; the first file is number 1.
    pub(crate) committed_bytes: Vec<u64>,
    /// True while something is being written that must count whole or not at all. After a kill, even
    /// whole blocks past the committed length are then cut off.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_tail_void: bool,
}

impl Manifest {
    pub(crate) fn new(id: String, committed_bytes: Vec<u64>) -> Self {
        Self { format: FORMAT, id, committed_bytes, is_tail_void: false }
    }

    /// Reads the manifest, if there is one, and checks that no file is shorter than it says.
    pub fn load(dir: &Path) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let path = dir.join(FILE_NAME);
        let json = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            other => other.map_err(io_error(&path))?,
        };
        let unreadable = |error| damaged(&path, 0, error);
        let found = serde_json::from_slice::<Version>(&json).map_err(unreadable)?.format;
        if found > FORMAT {
            return Err(JournalError::NewerFormat { path, found });
        }
        let manifest: Self = serde_json::from_slice(&json).map_err(unreadable)?;
        for (number, &committed) in (1..).zip(&manifest.committed_bytes) {
            let path = file_path(dir, number);
            let length = fs::metadata(&path).map_err(|error| damaged(&path, 0, error))?.len();
            if length < committed {
                let reason = format!("the file ends there, but {committed} bytes were committed");
                return Err(damaged(&path, length, reason));
            }
        }
        Ok(Some(manifest))
    }

    /// The part of its id that an erasure leaves as it is.
    pub fn lineage(&self) -> &str {
        self.id.split('.').next().unwrap_or_default()
    }

    /// Whether more has been written in `dir` than is committed.
    pub fn is_behind(&self, dir: &Path) -> bool {
        let committed = self.committed_bytes.iter().chain([&0]);
        (1..).zip(committed).any(|(number, &committed)| {
            fs::metadata(file_path(dir, number)).is_ok_and(|file| file.len() > committed)
        })
    }

    /// The position after the last committed block.
    pub fn end(&self) -> Position {
        position(self.committed_bytes.len(), self.committed_bytes.last().copied().unwrap_or(0))
    }

    /// The manifest of the part before `end`, which is the position of a block or the journal's end.
    pub fn cut_at(&self, end: Position) -> Self {
        let (number, offset) = file_number_and_offset(end);
        let whole_files = self.committed_bytes.iter().copied().take(number.saturating_sub(1));
        Self { committed_bytes: whole_files.chain([offset]).collect(), ..self.clone() }
    }

    pub fn total_bytes(&self) -> u64 {
        self.committed_bytes.iter().sum()
    }

    pub(crate) fn save(&self, dir: &Path) -> Result<()> {
        let json = serde_json::to_string(self).expect("a manifest is JSON") + "\n";
        write_whole(&dir.join(FILE_NAME), json.as_bytes())
    }
}

/// Makes `path` hold `bytes` durably, or leaves it as it was.
pub(crate) fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    let draft = path.with_extension("draft");
    let write = || {
        let mut file = File::create(&draft)?;
        file.write_all(bytes)?;
        file.sync_all()?;
        fs::rename(&draft, path)?;
        File::open(path.with_file_name("."))?.sync_all()
    };
    write().map_err(io_error(path))
}
