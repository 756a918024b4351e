//! `sledger demo`.

mod organisation;
mod perform;
mod records;
mod tour;
mod workload;
mod year;

use std::fs;

use sledger_api::{Error, Result};

use crate::commands::DemoArgs;
use crate::shell::Shell;

pub fn run(args: &DemoArgs, mut shell: Shell) -> Result<()> {
    sledger_daemon::privacy::keep_private();
    let scratch = tempfile::tempdir()?;
    shell.dir =
        std::path::absolute(args.into.as_deref().unwrap_or(&scratch.path().join("ledger")))?;
    shell.has_one_command = false;
    if fs::read_dir(&shell.dir).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Error::wrong_usage(format!(
            "{} is not empty. Name a new folder",
            shell.dir.display()
        )));
    }
    std::env::set_current_dir(scratch.path())?;
    if !args.serve && !args.year {
        return tour::run(&mut shell);
    }
    year::make(args.jobs, &mut shell)?;
    if args.serve { year::serve(args.listen, &shell) } else { Ok(()) }
}
