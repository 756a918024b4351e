//! The `sledger-agent` command, which publishes a cluster's events to Kafka.

mod oversized;
mod poll;
mod prove;
mod publish;
mod send;
mod spool;
mod tap;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use sledger_collector::saved::{UsageError, usage};
use sledger_daemon::{Config, Generate, Stop, start_logging};
use sledger_kafka::Publisher;
use spool::Spool;

/// Publishes a Slurm cluster's events to Kafka, for `sledger serve`.
///
/// Exit status: 0 done, 1 failed, 2 wrong usage, 3 done but some records were rejected.
#[derive(Parser)]
#[command(name = "sledger-agent", version, max_term_width = 100)]
struct Cli {
    /// The configuration file
    #[arg(long, global = true, env = "SLEDGER_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,

    /// Kafka's brokers, with commas between them
    #[arg(long, global = true, value_name = "BROKERS")]
    kafka: Option<String>,

    /// The folder in which events wait until Kafka has acknowledged them
    #[arg(long, global = true, value_name = "DIR")]
    spool: Option<PathBuf>,

    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Poll this host's cluster with sacct, scontrol and sacctmgr, and publish what changes
    Poll(poll::Args),
    /// Run as a proxy between slurmctld and slurmdbd, and publish their records as they pass
    Tap(tap::Args),
    /// Send slurmdbd's list of a period's jobs, so that the ledger can check that it has them all,
    /// and any job that was never sent
    Prove(prove::Args),
    /// Send saved history: whatever `sledger import` reads
    Publish(publish::Args),
    /// Make shell completions or man pages
    #[command(subcommand)]
    Generate(Generate),
}

/// Puts events into the spool, and gives the number of records that were rejected.
type FillSpool = Box<dyn FnOnce(Config, &Spool, &Stop) -> Result<u64> + Send>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match run(Cli::parse()).await {
        Ok(0) => ExitCode::SUCCESS,
        Ok(_rejected) => ExitCode::from(3),
        Err(error) => {
            start_logging(Default::default());
            tracing::error!("{error:#}");
            ExitCode::from(if error.is::<UsageError>() { 2 } else { 1 })
        }
    }
}

/// Gives the number of records that were rejected.
async fn run(cli: Cli) -> Result<u64> {
    let mut config = Config::load(cli.config.as_deref()).map_err(usage)?;
    config.kafka.brokers = cli.kafka.or(config.kafka.brokers);
    start_logging(config.log);

    if !matches!(cli.command, Command::Generate(_)) {
        sledger_daemon::privacy::keep_private();
    }
    // `prove` and `publish` use a temporary spool: a running `poll` locks the configured one, and
    // their input can be read again after a failure.
    let mut scratch = None;
    let usual_spool = cli.spool.clone().or(config.agent.spool.clone());
    let dir = match (&cli.command, cli.spool) {
        (Command::Generate(what), _) => {
            return Ok(what.run(Cli::command(), &mut std::io::stdout()).map(|()| 0)?);
        }
        (Command::Prove(_), _) | (Command::Publish(_), None) => {
            scratch.insert(tempfile::tempdir()?).path().to_owned()
        }
        (_, Some(dir)) => dir,
        (Command::Poll(_) | Command::Tap(_), None) => {
            (config.agent.spool.clone()).ok_or_else(|| {
                usage(
                    "name the spool's folder with --spool, or as agent.spool in the configuration",
                )
            })?
        }
    };
    let stop = Stop::on_signals()?;
    let is_daemon = matches!(&cli.command, Command::Poll(args) if !args.once);
    let fill: FillSpool = match cli.command {
        Command::Tap(args) => return args.run(config, &dir, stop).await.map(|()| 0),
        Command::Poll(args) => {
            Box::new(move |config, spool, stop| args.run(config, spool, stop).map(|()| 0))
        }
        Command::Prove(args) => Box::new(move |config, spool, stop| {
            args.run(&config, usual_spool.as_deref(), spool, stop)
        }),
        Command::Publish(args) => {
            Box::new(move |config, spool, stop| args.run(&config, spool, stop))
        }
        Command::Generate(_) => unreachable!("it needs no spool"),
    };
    let (publisher, spool) =
        (Publisher::new(&config.kafka).map_err(usage)?, Spool::open(&dir, &config)?);
    let (done, has_finished) = tokio::sync::watch::channel(false);
    let (finished, mut outcome) = tokio::sync::oneshot::channel();
    // A thread and not a tokio task, since it may be blocked on a pipe when the process has to
    // exit.
    std::thread::spawn({
        let (config, spool, stop) = (config.clone(), spool.clone(), stop.clone());
        move || {
            let outcome = fill(config, &spool, &stop);
            // A daemon that has failed exits without waiting to empty the spool, since Kafka may be
            // down.
            let must_stop = is_daemon && outcome.is_err();
            let _ = finished.send(outcome);
            done.send_replace(true);
            if must_stop {
                stop.ask();
            }
        }
    });
    let sent = send::drain(&spool, publisher, &config.kafka, has_finished, is_daemon, &stop).await;
    match sent? {
        Some(set_aside) => Ok(outcome.await?? + if is_daemon { 0 } else { set_aside }),
        None if is_daemon => outcome.try_recv().unwrap_or(Ok(0)),
        None => anyhow::bail!(
            "stopped before Kafka had acknowledged every event. Run the same command again"
        ),
    }
}
