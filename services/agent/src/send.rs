//! Sending the spool's files to Kafka, oldest first.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context as _, Result};
use sledger_daemon::{Outage, Stop, config};
use sledger_events::{SetAside, Source, set_aside};
use sledger_kafka::{PublishError, Publisher};
use tokio::sync::watch;
use tokio::time::sleep;

use crate::oversized;
use crate::spool::Spool;

/// How long the tap's messages are gathered before they are sent. A new file for each message would
/// slow the disk, and slurmdbd's answers wait for the disk.
const BATCHING_DELAY: Duration = Duration::from_millis(100);
/// How long a stop waits for Kafka. What is left stays in the spool.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(5);

/// Sends until nothing more will come and the spool is empty, and gives the number of events and
/// files that had to be set aside. `None` if it was stopped first. Only a daemon waits for a
/// compacted topic to be fixed.
pub async fn drain(
    spool: &Spool,
    publisher: Publisher,
    kafka: &config::Kafka,
    has_finished: watch::Receiver<bool>,
    is_daemon: bool,
    stop: &Stop,
) -> Result<Option<u64>> {
    let out_of_time = async {
        stop.asked().await;
        sleep(SHUTDOWN_GRACE).await;
    };
    tokio::select! {
        set_aside = send_all(spool, publisher, kafka, has_finished, is_daemon) => set_aside.map(Some),
        () = out_of_time => Ok(None),
    }
}

async fn send_all(
    spool: &Spool,
    mut publisher: Publisher,
    kafka: &config::Kafka,
    mut has_finished: watch::Receiver<bool>,
    is_daemon: bool,
) -> Result<u64> {
    let (outage, mut set_aside) = (Outage::new("publishing"), 0);
    loop {
        let is_last_round = *has_finished.borrow() || has_finished.has_changed().is_err();
        if spool.has_appended_events() && !is_last_round {
            sleep(BATCHING_DELAY).await;
        }
        spool.close_log_if_idle()?;
        for path in spool.files()? {
            let name = path.display().to_string();
            let events = match Spool::read(&path) {
                Ok(events) => events,
                Err(error) => {
                    set_file_aside(&path, &error, spool).context(name)?;
                    set_aside += 1;
                    continue;
                }
            };
            let too_large = loop {
                match publisher.publish(&events).await {
                    Ok(too_large) => break too_large,
                    Err(PublishError::Compacted(error)) if !is_daemon => {
                        anyhow::bail!("{error}, and then run this command again")
                    }
                    Err(error) => outage.raise(format!("{error}. Events wait in the spool")),
                }
                sleep(Duration::from_secs(1)).await;
                publisher = Publisher::new(kafka)?;
            };
            outage.clear();
            for event in too_large.iter().map(|&at| &events[at]) {
                tracing::error!(
                    "event {} is too large for Kafka, and was saved to set-aside.txt in the spool. If it is a job or a step, it is sent without its long text fields",
                    event.short_id()
                );
                spool.set_aside([serde_json::to_string(event)?].into_iter())?;
                spool.push(oversized::smaller_replacement(event).as_slice())?;
                set_aside += 1;
            }
            let sent = events.iter().enumerate().filter(|(at, _)| !too_large.contains(at));
            if let Err(error) = spool.note_sent(sent.map(|(_, event)| event)) {
                tracing::warn!(
                    "the next proof may send some jobs again, since the spool's list of sent jobs could not be updated: {error}"
                );
            }
            fs::remove_file(&path).context(name)?;
        }
        if spool.has_appended_events() || !spool.files()?.is_empty() {
            continue;
        }
        if is_last_round {
            return Ok(set_aside);
        }
        tokio::select! {
            () = spool.pushed() => {}
            _ = has_finished.changed() => {}
        }
    }
}

/// Keeps a file that cannot be read under another name, and tells the ledger.
fn set_file_aside(path: &Path, error: &anyhow::Error, spool: &Spool) -> Result<()> {
    tracing::error!(
        "{} cannot be read ({error}), and is renamed to *.damaged. To send its events again, run `sledger-agent poll --once --since TIME` with an empty folder as --spool",
        path.display()
    );
    let written_at = jiff::Timestamp::try_from(path.metadata()?.modified()?)?.as_second();
    let notice = SetAside {
        cause: set_aside::NOT_SPOOLED.into(),
        job_id: None,
        since: Some(written_at),
        until: Some(written_at),
        reason: format!("a file of the agent's spool cannot be read: {error}"),
    };
    for cluster in spool.clusters()? {
        spool.push(&[sledger_collector::set_aside::event(
            &cluster,
            Source::Sacct,
            notice.clone(),
        )])?;
    }
    let kept = path.with_extension(format!("{}.damaged", jiff::Timestamp::now().as_second()));
    Ok(fs::rename(path, kept)?)
}
