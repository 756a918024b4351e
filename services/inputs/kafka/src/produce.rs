//! Publishing events, each to its cluster's topic.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::producer::{FutureProducer, FutureRecord};
use rdkafka::types::RDKafkaErrorCode as Code;
use sledger_daemon::config;
use sledger_events::avro::Avro;
use sledger_events::{Event, wire};

use crate::client::{self, Context, KafkaError};
use crate::compaction::{self, Compacted};
use crate::registry::{self, Registry, RegistryError};

const PRODUCER: [(&str, &str); 5] = [
    ("enable.idempotence", "true"),
    // The default hashes keys differently from Java's clients.
    ("partitioner", "murmur2_random"),
    ("compression.type", "zstd"),
    ("linger.ms", "20"),
    ("message.timeout.ms", "30000"),
];
const PARTITIONS: i32 = 6;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum PublishError {
    #[error("{0}")]
    Kafka(String),
    #[error(transparent)]
    Registry(#[from] RegistryError),
    /// This lasts until someone changes the topic.
    #[error(transparent)]
    Compacted(#[from] Compacted),
}

/// After an error, make a new one: an idempotent producer does not recover from all of them.
pub struct Publisher {
    producer: FutureProducer<Context>,
    admin: Arc<AdminClient<Context>>,
    registry: Option<Registry>,
    prefix: String,
    /// The topics that are known to exist, and the id of our schema in the registry.
    topics: HashMap<String, Option<u32>>,
}

/// A cluster's topic, or why it can have none.
pub fn topic_of(prefix: &str, cluster: &str) -> Result<String, String> {
    let topic = format!("{prefix}{cluster}");
    let is_legal = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    match topic.len() < 250 && topic.chars().all(is_legal) {
        true => Ok(topic),
        false => Err(format!("{topic:?} cannot be the name of a Kafka topic")),
    }
}

/// All of a job's events go to one partition, and so do all of a cluster's events that are about no
/// job.
fn key_of(event: &Event) -> String {
    match event.job() {
        Some(job) => {
            let id = job.raw_id().map_or_else(|| job.label(), |id| id.to_string());
            format!("{}/{id}", event.cluster)
        }
        None => event.cluster.to_string(),
    }
}

impl Publisher {
    pub fn new(kafka: &config::Kafka) -> Result<Self, KafkaError> {
        Ok(Self {
            producer: client::create(kafka, &PRODUCER)?,
            admin: Arc::new(client::create(kafka, &[])?),
            registry: Registry::of(kafka)?,
            prefix: kafka.topic_prefix.clone(),
            topics: HashMap::new(),
        })
    }

    /// Returns once Kafka has acknowledged every event but those that it finds too large, whose
    /// positions it gives.
    pub async fn publish(&mut self, events: &[Event]) -> Result<Vec<usize>, PublishError> {
        // Each time, since a topic can be altered while we run.
        for cluster in events.iter().map(|event| &event.cluster).collect::<BTreeSet<_>>() {
            let topic = topic_of(&self.prefix, cluster).map_err(PublishError::Kafka)?;
            self.prepare(&topic).await?;
            self.refuse_if_compacted(&topic).await?;
        }
        let mut too_large = Vec::new();
        // A broker refuses a whole batch for its size, so each gets a second chance by itself.
        for at in self.send(events).await? {
            too_large.extend(self.send(&events[at..=at]).await?.iter().map(|_| at));
        }
        Ok(too_large)
    }

    async fn send(&mut self, events: &[Event]) -> Result<Vec<usize>, PublishError> {
        let (mut receipts, mut too_large, mut payload) = (Vec::new(), Vec::new(), Vec::new());
        let mut note =
            |at: usize, error: rdkafka::error::KafkaError| match error.rdkafka_error_code() {
                Some(Code::MessageSizeTooLarge) => {
                    too_large.push(at);
                    Ok(())
                }
                _ => Err(PublishError::Kafka(error.to_string())),
            };
        for (at, event) in events.iter().enumerate() {
            let topic = topic_of(&self.prefix, &event.cluster).map_err(PublishError::Kafka)?;
            payload.clear();
            match self.prepare(&topic).await? {
                None => wire::encode(event, &mut payload),
                Some(schema_id) => {
                    payload.push(registry::MARKER);
                    payload.extend(schema_id.to_be_bytes());
                    event.encode(&mut payload);
                }
            }
            let key = key_of(event);
            let mut record = FutureRecord::to(&topic).key(&key).payload(&payload);
            loop {
                match self.producer.send_result(record) {
                    Ok(receipt) => break receipts.push((at, receipt)),
                    Err((error, again)) if error.rdkafka_error_code() == Some(Code::QueueFull) => {
                        record = again;
                        tokio::time::sleep(Duration::from_millis(20)).await;
                    }
                    Err((error, _)) => break note(at, error)?,
                }
            }
        }
        for (at, receipt) in receipts {
            let outcome = receipt.await.map_err(|error| PublishError::Kafka(error.to_string()))?;
            outcome.map(drop).or_else(|(error, _)| note(at, error))?;
        }
        Ok(too_large)
    }

    async fn refuse_if_compacted(&self, topic: &str) -> Result<(), PublishError> {
        let began_at = Instant::now();
        while began_at.elapsed() < REQUEST_TIMEOUT {
            let (admin, name) = (self.admin.clone(), topic.to_owned());
            let (sender, verdict) = tokio::sync::oneshot::channel();
            // The call blocks. Nothing else of the agent may wait for it, not even its exit.
            thread::spawn(move || {
                sender.send(compaction::check(admin.inner(), &name, REQUEST_TIMEOUT))
            });
            if let Ok(Some(verdict)) = verdict.await {
                return Ok(verdict?);
            }
            // A topic that was just created takes a moment to reach every broker.
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        let reason = self.admin.inner().context().last_error().map(|reason| format!(" ({reason})"));
        Err(PublishError::Kafka(format!(
            "there is no topic {topic}, or no broker answers{}",
            reason.unwrap_or_default()
        )))
    }

    /// Makes sure that a topic exists, and gives our schema's id if there is a registry.
    async fn prepare(&mut self, topic: &str) -> Result<Option<u32>, PublishError> {
        if let Some(&schema_id) = self.topics.get(topic) {
            return Ok(schema_id);
        }
        // It is kept for ever, so that a replica can be built from it.
        let new = NewTopic::new(topic, PARTITIONS, TopicReplication::Fixed(-1))
            .set("retention.ms", "-1")
            .set("cleanup.policy", "delete");
        let options = AdminOptions::new().request_timeout(Some(REQUEST_TIMEOUT));
        let outcomes = self.admin.create_topics([&new], &options).await.map_err(|error| {
            let reason = self.admin.inner().context().last_error();
            PublishError::Kafka(reason.unwrap_or_else(|| error.to_string()))
        })?;
        match outcomes.into_iter().next() {
            Some(Ok(_)) => tracing::info!("created the topic {topic}"),
            // An agent need not have the right to create topics. If the topic is missing, sending
            // reports it.
            Some(Err((_, code))) => tracing::debug!("{topic} was not created: {code}"),
            None => {}
        }
        let schema_id =
            self.registry.as_ref().map(|registry| registry.register(topic)).transpose()?;
        self.topics.insert(topic.to_owned(), schema_id);
        Ok(schema_id)
    }
}
