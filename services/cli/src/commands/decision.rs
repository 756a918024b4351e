//! Printing what a price or a correction has done.

use sledger_api::Result;
use sledger_api::requests::{Decision, Recorded};

use crate::printer::print_line;
use crate::shell::Shell;

pub fn print(decision: &Decision, shell: &Shell) -> Result<()> {
    for Recorded { id, description } in &decision.corrections {
        print_line(match id {
            Some(id) => format!("Recorded correction {id}: {description}"),
            None => format!("Dry run, not recorded: {description}"),
        })?;
    }
    match &decision.usage_changes {
        Some(changes) if changes.is_empty() => print_line("No account's usage changes.")?,
        Some(changes) => shell.print_table(&changes.0)?,
        None => {}
    }
    match &decision.bill_changes {
        Some(changes) if changes.is_empty() => Ok(print_line("No account's bill changes.")?),
        Some(changes) => {
            print_line("")?;
            shell.print_table(&changes.0)
        }
        None => Ok(()),
    }
}
