//! Sending the notices about grants, and trying again when that fails.

mod couriers;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::Result;
pub use couriers::Couriers;
use couriers::Failure;
use sledger_daemon::{Outage, Stop, config};
use sledger_events::{Delivery, Notice};
use sledger_service::Outbox;
use sledger_words::printable;

use crate::server::Server;

const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
const GIVE_UP_AFTER_S: i64 = 7 * 86_400;

pub fn run(
    server: &Server,
    settings: &config::Notices,
    couriers: Couriers,
    stop: &Stop,
) -> Result<()> {
    let interval = Duration::from_secs(settings.interval_s.get().into());
    let outbox = Outbox { live: &server.live, settings };
    let mut sender = Sender { server, outbox, couriers, interval, put_off: HashMap::new() };
    let outage = Outage::new("sending notices");
    while !stop.is_asked() {
        // A failure to raise new ones must not hold up those that wait.
        match sender.outbox.raise(server.now()).and(sender.send_waiting(stop)) {
            Ok(()) => outage.clear(),
            Err(error) => outage.raise(printable(&format!("{error:#}"))),
        }
        stop.sleep(interval);
    }
    Ok(())
}

struct Sender<'a> {
    server: &'a Server,
    outbox: Outbox<'a>,
    couriers: Couriers,
    interval: Duration,
    /// For each notice and destination that has been refused: when it last was, and the pause from then.
    put_off: HashMap<(String, String), (Instant, Duration)>,
}

impl Sender<'_> {
    /// Fails if anything is left waiting. A message that is refused is put off for longer each time.
    /// A server that cannot be reached is tried once in each pass.
    fn send_waiting(&mut self, stop: &Stop) -> Result<()> {
        let (mut last_failure, mut unreachable) = (None, HashMap::new());
        for raised in self.outbox.waiting()? {
            for destination in raised.waiting().take_while(|_| !stop.is_asked()) {
                let (key, is_webhook) = (
                    (raised.notice.id.clone(), destination.clone()),
                    destination == Notice::WEBHOOK,
                );
                let pause =
                    self.put_off.get(&key).map(|&(at, pause)| (at.elapsed() < pause, pause));
                let outcome = match (unreachable.get(&is_webhook), pause) {
                    (_, Some((true, _))) => {
                        last_failure
                            .get_or_insert_with(|| format!("{destination} has refused a notice"));
                        continue;
                    }
                    (Some(failure), _) => Err(Failure::clone(failure)),
                    _ => self.couriers.deliver(&raised, destination),
                };
                let is_too_old = self.server.now() - raised.raised_at > GIVE_UP_AFTER_S;
                let refusal = match outcome {
                    Ok(()) => None,
                    Err(failure) if is_too_old || matches!(failure, Failure::Hopeless(_)) => {
                        tracing::warn!(
                            "gave up notice {} for {}: {}",
                            key.0,
                            printable(destination),
                            printable(&failure.to_string())
                        );
                        Some(failure.to_string())
                    }
                    Err(failure) => {
                        last_failure = Some(format!("{destination}: {failure}"));
                        if matches!(failure, Failure::Unreachable(_)) {
                            unreachable.insert(is_webhook, failure);
                        } else {
                            let longer = pause.map_or(self.interval, |(_, pause)| pause * 2);
                            self.put_off.insert(key, (Instant::now(), longer.min(LONGEST_PAUSE)));
                        }
                        continue;
                    }
                };
                self.put_off.remove(&key);
                self.outbox.conclude(
                    Delivery { notice: key.0, destination: key.1, refusal },
                    self.server.now(),
                )?;
            }
        }
        last_failure
            .map_or(Ok(()), |failure| Err(anyhow::anyhow!("{failure}. It will be tried again")))
    }
}
