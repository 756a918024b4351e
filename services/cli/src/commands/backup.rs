//! `sledger backup`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use sledger_daemon::privacy;
use sledger_ledger::{Backup, JOURNAL};

use crate::context::Context;
use crate::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// A new folder, or an earlier backup to bring up to date
    dir: PathBuf,
}

impl Args {
    pub fn run(&self, context: &mut Context) -> Result<()> {
        privacy::keep_as_private_as(&self.dir, JOURNAL);
        let Backup { held_bytes, holds_bytes } =
            sledger_ledger::back_up(&context.dir, &self.dir, terminal::show_progress)?;
        let (dir, new_bytes) = (self.dir.display(), holds_bytes - held_bytes);
        Ok(writeln!(
            context.out,
            "Backed up to {dir}: {holds_bytes} bytes, of which {new_bytes} are new."
        )?)
    }
}
