//! Running a command as if it had been typed.

use clap::Parser;
use itertools::Itertools;
use sledger_api::Result;

use crate::commands::Cli;
use crate::printer::print_line;
use crate::shell::Shell;

/// `command` has `|` between its words.
pub fn perform(command: &str, shell: &mut Shell) -> Result<()> {
    let quote = |word: &str| if word.contains(' ') { format!("'{word}'") } else { word.to_owned() };
    print_line(format!("$ sledger {}", command.split('|').map(quote).join(" ")))?;
    shell.arguments = command.split('|').map(String::from).collect();
    Cli::parse_from(["sledger"].into_iter().chain(command.split('|'))).command.run(shell).map(drop)
}
