//! `sledger collect`.

use anyhow::Result;
use sledger_collector::Collector;
use sledger_daemon::Stop;
use sledger_server::ToLedger;

use super::import::summary;
use crate::context::{ConfigFile, Context, Outcome};
use crate::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// Where the first collection begins [default: slurmdbd's first job]
    #[arg(long, value_name = "TIME")]
    since: Option<String>,

    #[command(flatten)]
    config: ConfigFile,
}

impl Args {
    pub fn run(&self, context: &mut Context) -> Result<Outcome> {
        let mut settings = self.config.load()?.collect;
        if let Some(since) = &self.since {
            context.time("--since", since)?;
            settings.since = Some(since.clone());
        }
        let mut collector = Collector::connect(&settings, &Stop::default())?;
        let mut ledger = ToLedger::new(&context.dir, context.intake()?);
        // What came before a failure is kept, and the next collection goes on from there.
        let collected = collector.collect_once(&mut ledger);
        let conclusion = ledger.intake.conclude()?;
        ledger.intake.close()?;
        terminal::clear_progress();
        let title = format!("Collected from {}", collector.cluster());
        let outcome = summary::write(&[(title, ledger.counts)], context)?;
        summary::warn_of_double_charges(&conclusion);
        collected.map(|()| outcome)
    }
}
