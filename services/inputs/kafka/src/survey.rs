//! Asking the brokers which partitions there are, and what each holds.

use std::ops::Range;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};

use crate::client::Context;
use crate::compaction::{self, Compacted};
use crate::{Topics, raw};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Survey {
    pub began_at: Instant,
    pub partitions: Vec<Partition>,
    /// The errors that kept some topics or partitions out of this survey.
    pub faults: Vec<String>,
    /// Topics that are not to be read, although their partitions are listed.
    pub compacted: Vec<Compacted>,
}

impl Survey {
    pub fn is_compacted(&self, topic: &str) -> bool {
        self.compacted.iter().any(|compacted| compacted.topic == topic)
    }

    /// Why events cannot arrive, if there is any reason.
    pub fn outage(&self) -> Option<String> {
        let refusals = self.compacted.iter().map(ToString::to_string);
        let reasons: Vec<String> = self.faults.iter().cloned().chain(refusals).collect();
        (!reasons.is_empty()).then(|| reasons.join("; "))
    }
}

pub struct Partition {
    pub topic: String,
    pub topic_id: String,
    pub number: u32,
    /// The offsets that Kafka still has.
    pub held: Range<i64>,
    /// The clusters that are taken from it.
    pub clusters: String,
}

pub fn survey(client: &BaseConsumer<Context>, topics: &Topics) -> Survey {
    let mut survey = Survey {
        began_at: Instant::now(),
        partitions: Vec::new(),
        faults: Vec::new(),
        compacted: Vec::new(),
    };
    let metadata = client.fetch_metadata(None, REQUEST_TIMEOUT);
    // This client reads no messages, but polling it delivers its errors and log lines.
    while client.poll(Duration::from_millis(1)).is_some() {}
    let Ok(metadata) = metadata else {
        let reason = client.context().last_error().map(|reason| format!(" ({reason})"));
        survey.faults.push(format!("no broker answers{}", reason.unwrap_or_default()));
        return survey;
    };
    for name in topics.named.keys().filter(|name| topics.taken_from(name).is_some()) {
        if metadata.topics().iter().all(|topic| topic.name() != name) {
            survey.faults.push(format!(
                "there is no topic {name}, or this Kafka user is not allowed to describe it"
            ));
        }
    }
    for topic in metadata.topics() {
        let name = topic.name();
        let Some(clusters) = topics.taken_from(name) else { continue };
        let describe = || {
            let topic_id = raw::topic_id(client.client(), name, REQUEST_TIMEOUT)?;
            let partitions = topic.partitions().iter().map(|partition| {
                let (low, high) =
                    client.fetch_watermarks(name, partition.id(), REQUEST_TIMEOUT).ok()?;
                Some(Partition {
                    topic: name.to_owned(),
                    topic_id: topic_id.clone(),
                    number: partition.id().try_into().ok()?,
                    held: low..high,
                    clusters: clusters.clone(),
                })
            });
            let partitions: Vec<Partition> = partitions.collect::<Option<_>>()?;
            let verdict = compaction::check(client.client(), name, REQUEST_TIMEOUT)?;
            // Check the id again, in case the topic was recreated between these queries.
            (raw::topic_id(client.client(), name, REQUEST_TIMEOUT)? == topic_id)
                .then_some((partitions, verdict))
        };
        match describe() {
            Some((partitions, verdict)) => {
                survey.partitions.extend(partitions);
                survey.compacted.extend(verdict.err());
            }
            None => survey.faults.push(format!(
                "the brokers did not report the offsets or settings of the topic {name}"
            )),
        }
    }
    survey
}
