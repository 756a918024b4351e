//! A file of the spool that is still growing, by one checksummed frame for each append.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use zstd::bulk::Compressor;
use zstd::zstd_safe::{CParameter, find_frame_compressed_size};

use super::EXTENSION;

const GROWING: &str = "growing";
/// A file is sent whole, so this bounds the agent's memory.
const MAX_MESSAGES: usize = 2000;

pub struct GrowingFile {
    /// The name that it takes when it is closed.
    path: PathBuf,
    file: File,
    compressor: Compressor<'static>,
    size: u64,
    messages: usize,
}

impl GrowingFile {
    pub fn create(path: PathBuf) -> io::Result<Self> {
        let (file, mut compressor) =
            (File::create(path.with_extension(GROWING))?, Compressor::new(1)?);
        compressor.set_parameter(CParameter::ChecksumFlag(true))?;
        path.parent().map_or(Ok(()), |dir| File::open(dir)?.sync_all())?;
        Ok(Self { path, file, compressor, size: 0, messages: 0 })
    }

    pub fn append(&mut self, messages: &[u8], count: usize) -> io::Result<()> {
        let frame = self.compressor.compress(messages)?;
        self.file.write_all(&frame)?;
        self.file.sync_data()?;
        (self.size, self.messages) = (self.size + frame.len() as u64, self.messages + count);
        Ok(())
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn is_full(&self) -> bool {
        self.messages >= MAX_MESSAGES
    }

    pub fn close(self) -> io::Result<()> {
        close(&self.file, &self.path.with_extension(GROWING), self.size)
    }
}

fn close(file: &File, path: &Path, whole_bytes: u64) -> io::Result<()> {
    if whole_bytes == 0 {
        return fs::remove_file(path);
    }
    file.set_len(whole_bytes)?;
    fs::rename(path, path.with_extension(EXTENSION))
}

/// Closes the growing files that an earlier agent left. A half-written frame is dropped: it was
/// never acknowledged, so the controller sends it again.
pub fn recover(dir: &Path) -> io::Result<()> {
    for entry in fs::read_dir(dir)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == GROWING) {
            let bytes = fs::read(&path)?;
            let mut rest = &bytes[..];
            while let Ok(length) = find_frame_compressed_size(rest)
                && zstd::decode_all(&rest[..length]).is_ok()
            {
                rest = &rest[length..];
            }
            close(
                &File::options().write(true).open(&path)?,
                &path,
                (bytes.len() - rest.len()) as u64,
            )?;
        }
    }
    Ok(())
}
