//! Shell completions, man pages and the command reference, made from a program's own help.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

#[derive(clap::Subcommand)]
pub enum Generate {
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Write a man page for each command into a folder
    ManPages { dir: PathBuf },
    /// Print the help of every command, as Markdown
    Reference,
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
            Self::Reference => {
                let options = clap_markdown::MarkdownOptions::new()
                    .title(format!("The commands of {}", program.get_name()))
                    .show_footer(false)
                    .show_table_of_contents(false);
                out.write_all(
                    clap_markdown::help_markdown_command_custom(&program, &options).as_bytes(),
                )
            }
            Self::ManPages { dir } => fs::create_dir_all(dir)
                .and_then(|()| clap_mangen::generate_to(program, dir))
                .map_err(|error| io::Error::other(format!("{}: {error}", dir.display()))),
        }
    }
}
