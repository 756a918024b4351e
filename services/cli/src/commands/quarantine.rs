//! `sledger quarantine`.

use sledger_api::Result;
use sledger_api::requests::{DiscardQuarantine, ListQuarantine, Retried, RetryQuarantine};
use sledger_words::counted;

use crate::options::Output;
use crate::printer::print_line;
use crate::shell::Shell;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show each message's position, and why it could not be taken
    List {
        #[command(flatten)]
        which: Which,
        #[command(flatten)]
        output: Output,
    },
    /// Have the server read them again, as after an upgrade or a change of its configuration
    Retry(Which),
    /// Give them up. They stay in the journal, and are no longer counted
    Discard(Which),
}

#[derive(clap::Args)]
pub struct Which {
    /// Only this topic's
    #[arg(long)]
    topic: Option<String>,
}

impl Command {
    pub fn run(&self, shell: &Shell) -> Result<()> {
        match self {
            Self::List { which, output } => {
                shell.list(&ListQuarantine { topic: which.topic.clone() }, output.format)
            }
            Self::Retry(which) => {
                let Retried { taken, still_held } =
                    shell.ask(&RetryQuarantine { topic: which.topic.clone() })?;
                Ok(print_line(format!(
                    "{} taken, {still_held} still in quarantine.",
                    counted(taken, "message")
                ))?)
            }
            Self::Discard(which) => {
                let count = shell.ask(&DiscardQuarantine { topic: which.topic.clone() })?;
                Ok(print_line(format!("{} discarded.", counted(count, "message")))?)
            }
        }
    }
}
