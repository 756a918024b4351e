//! `sledger forget`.

use std::io::{self, IsTerminal, Write};

use sledger_api::requests::{Forget, Forgotten, Reach, Signature};
use sledger_api::{Error, Result};
use sledger_words::{counted, printable};

use crate::options::SignatureArgs;
use crate::printer::print_line;
use crate::shell::Shell;

const LOGINS_SHOWN: usize = 50;
const OUT_OF_REACH: &str = "\
These copies are out of its reach:
  Each backup, export and replica, until it is next brought up to date, and any other copy of the folder
  Invoices and reports that were saved or sent
  Kafka's topics until their retention ends, and the agents' spools
  slurmdbd, with its archives, and Slurm's own logs
  The server's log, and the logins in its configuration";

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true), mut_args = in_an_erasures_words)]
pub struct Args {
    /// Replace this login with a pseudonym, and remove the free text of its jobs
    #[arg(group = "what")]
    user: Option<String>,

    /// Remove the free text of all records from before this time
    #[arg(long, value_name = "TIME", group = "what")]
    before: Option<String>,

    /// Also erase the users who have run nothing since then
    #[arg(long, requires = "before", conflicts_with = "user")]
    users: bool,

    /// Do not ask for a confirmation
    #[arg(long)]
    yes: bool,

    #[command(flatten)]
    signature: SignatureArgs,
}

fn in_an_erasures_words(option: clap::Arg) -> clap::Arg {
    match option.get_id().as_str() {
        "reason" => option.help("Why it is done; this is kept, without the name"),
        "dry_run" => option.help("Show what would be removed, and remove nothing"),
        _ => option,
    }
}

impl Args {
    pub fn run(&self, shell: &Shell) -> Result<()> {
        let what = match shell.clock.parse_optional("--before", self.before.as_deref())? {
            Some(time) => Forgotten::Before { time, with_users: self.users },
            None => Forgotten::User(self.user.clone().unwrap_or_default()),
        };
        let shell = Shell { has_one_command: false, ..shell.clone() };
        let signature = self.signature.read();
        let trial = Forget {
            what: what.clone(),
            signature: Signature { dry_run: true, ..signature.clone() },
        };
        self.describe(&shell.ask(&trial)?).iter().try_for_each(print_line)?;
        if signature.dry_run {
            return Ok(print_line("Dry run: nothing was erased.")?);
        }
        if !self.yes {
            confirm()?;
        }
        shell.ask(&Forget { what, signature })?;
        Ok(print_line("Erased. No account's usage or bill has changed.")?)
    }

    fn describe(&self, reach: &Reach) -> Vec<String> {
        let (mut lines, footprint) = (Vec::new(), reach.footprint);
        if let Some(time) = &self.before {
            lines.push(format!(
                "This removes the free text of {} from before {time}, and of their steps.",
                counted(footprint.old_runs, "run")
            ));
            lines.push(format!(
                "Their {} will still have their logins.",
                counted(footprint.other_users, "remaining user")
            ));
        }
        if !reach.logins.is_empty() {
            let mut logins = reach.logins[..reach.logins.len().min(LOGINS_SHOWN)].join(", ");
            if let Some(more @ 1..) = reach.logins.len().checked_sub(LOGINS_SHOWN) {
                logins += &format!(" and {more} more");
            }
            let counts = [
                (footprint.runs, "run"),
                (footprint.steps, "step"),
                (footprint.associations, "association"),
                (footprint.billed_lines, "billed line"),
                (footprint.attributes, "attribute"),
            ];
            lines.push(format!(
                "This puts a pseudonym in place of {}, with: {}.",
                printable(&logins),
                counts.map(|(count, of)| counted(count, of)).join(", ")
            ));
            lines.push("Their uid, personal attributes and free text go, and so do reasons that name them.".into());
        }
        if footprint.unended_runs > 0 {
            lines.push(format!(
                "{} of theirs still pending or running. They are erased too, with all that is yet to come of them.",
                counted(footprint.unended_runs, "run")
            ));
        }
        if footprint.quarantined_messages > 0 {
            lines.push(format!(
                "Quarantine holds {}. One that cannot be read is emptied if it names an erased person, and else stays. Retry or discard them first.",
                counted(footprint.quarantined_messages, "message")
            ));
        }
        for (kind, name) in &reach.namesakes {
            lines.push(format!(
                "The {kind} {} has their login or name in it, and stays. {}.",
                printable(name),
                way_to_change(kind)
            ));
        }
        lines.extend(OUT_OF_REACH.lines().map(String::from));
        lines
    }
}

fn way_to_change(kind: &str) -> String {
    let command = match kind {
        "account" | "cluster" => format!("correct rename {kind} OLD NEW"),
        "attribute" => "account set ACCOUNT KEY=VALUE".into(),
        "fee" => "rate set fee:NAME=0`, and set it again under another name from the same day, with `rate set".into(),
        "grant" => "correct undo ID`, and grant it again with another `--name".into(),
        "detail of the centre" => "centre set KEY=VALUE".into(),
        _ => return "It is Slurm's name for what others use too".into(),
    };
    format!("To change it, run `sledger {command}`")
}

fn confirm() -> Result<()> {
    if !io::stdin().is_terminal() {
        return Err(Error::wrong_usage(
            "nothing was erased. It cannot be undone, so confirm it at a terminal, or add --yes",
        ));
    }
    write!(io::stderr(), "It cannot be undone. Type yes to erase: ")?;
    match io::stdin().lines().next().transpose()? {
        Some(answer) if answer.trim().eq_ignore_ascii_case("yes") => Ok(()),
        _ => Err(Error::failed("nothing was erased")),
    }
}
