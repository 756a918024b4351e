//! The options of Slurm's sacct that a ledger cannot honour.

use anyhow::Result;

use crate::slurm::context::usage;

#[derive(clap::Args)]
pub struct Refused {
    #[arg(short = 'B', long, hide = true)]
    batch_script: bool,
    #[arg(long, hide = true)]
    env_vars: bool,
    #[arg(short = 'c', long, hide = true)]
    completion: bool,
    #[arg(short = 'f', long, hide = true)]
    file: Option<String>,
    #[arg(long, hide = true)]
    federation: bool,

    #[arg(short = 'U', long, hide = true)]
    use_local_uid: bool,
    #[arg(long, hide = true)]
    autocomplete: Option<String>,
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true)]
    yaml: Option<Option<String>>,
    #[arg(long, hide = true)]
    helpstate: bool,
    #[arg(long, hide = true)]
    helpreason: bool,
}

impl Refused {
    pub fn check(&self) -> Result<()> {
        let refusals = [
            (self.batch_script, "--batch-script", "the ledger never keeps scripts"),
            (self.env_vars, "--env-vars", "the ledger never keeps environments"),
            (
                self.completion,
                "--completion",
                "it reads Slurm's completion log, not accounting records",
            ),
            (
                self.file.is_some(),
                "--file",
                "it reads Slurm's completion log, not accounting records",
            ),
            (self.federation, "--federation", "name the federation's clusters with -M"),
            (self.use_local_uid, "--use-local-uid", "names are shown as they were recorded"),
            (self.helpstate, "--helpstate", "Slurm's sacct(1) lists the states"),
            (self.helpreason, "--helpreason", "Slurm's sacct(1) lists the reasons"),
            (
                self.autocomplete.is_some(),
                "--autocomplete",
                "it serves Slurm's own shell completion",
            ),
            (self.yaml.is_some(), "--yaml", "use --json, which any YAML reader takes"),
        ];
        match refusals.into_iter().find(|(is_given, ..)| *is_given) {
            Some((_, option, why)) => Err(usage(format!("sacct {option} is not supported: {why}"))),
            None => Ok(()),
        }
    }
}
