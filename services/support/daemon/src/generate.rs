//! Shell completions and man pages, made from a program's own help.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

#[derive(clap::Subcommand)]
pub enum Generate {
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Write a man page for each command into a folder
    ManPages { dir: PathBuf },
}

impl Generate {
    pub fn run(&self, mut program: clap::Command, out: &mut dyn Write) -> io::Result<()> {
        match self {
            Self::Completions { shell } => {
                // The library panics if it cannot write.
                let (name, mut script) = (program.get_name().to_owned(), Vec::new());
                clap_complete::generate(*shell, &mut program, name, &mut script);
                out.write_all(&script)
            }
            Self::ManPages { dir } => fs::create_dir_all(dir)
                .and_then(|()| clap_mangen::generate_to(program, dir))
                .map_err(|error| io::Error::other(format!("{}: {error}", dir.display()))),
        }
    }
}
