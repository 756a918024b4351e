//! Decodes a message into events, and checks that its topic may carry them.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::tz::TimeZone;
use parking_lot::Mutex;
use sledger_daemon::Config;
use sledger_events::{Body, Event, Source, avro, gate, wire};
use sledger_slurm::time::UnixSeconds;
use sledger_sources::{Options, check_foreign, read_json_record};

use crate::KafkaError;
use crate::registry::{self, Registry, RegistryError};

/// Which topics a server reads, and for which clusters.
#[derive(Clone)]
pub struct Topics {
    prefix: String,
    pub(crate) named: HashMap<String, Vec<String>>,
    /// Empty for all.
    taken: Vec<String>,
}

impl Topics {
    pub fn new(config: &Config) -> Self {
        let named =
            config.server.topics.iter().map(|topic| (topic.name.clone(), topic.clusters.clone()));
        Self {
            prefix: config.kafka.topic_prefix.clone(),
            named: named.collect(),
            taken: config.server.clusters.clone(),
        }
    }

    /// The clusters whose events a topic may carry; empty for any cluster. `None` if it is not one
    /// of our topics.
    pub(crate) fn allowed_clusters(&self, topic: &str) -> Option<Vec<String>> {
        let own = || {
            topic
                .strip_prefix(&self.prefix)
                .filter(|rest| !rest.is_empty() && !rest.starts_with("__"))
        };
        self.named.get(topic).cloned().or_else(|| Some(vec![own()?.to_lowercase()]))
    }

    fn takes(&self, cluster: &str) -> bool {
        self.taken.is_empty() || self.taken.iter().any(|taken| taken == cluster)
    }

    /// The clusters that are taken from a topic, as the journal notes them. `None` if it is not read.
    pub(crate) fn taken_from(&self, topic: &str) -> Option<String> {
        let mut allowed_clusters = self.allowed_clusters(topic)?;
        if allowed_clusters.is_empty() {
            return Some(self.taken.join(","));
        }
        allowed_clusters.retain(|cluster| self.takes(cluster));
        (!allowed_clusters.is_empty()).then(|| allowed_clusters.join(","))
    }
}

#[derive(Debug)]
pub enum Refusal {
    /// The message is at fault, and belongs in quarantine.
    Bad(String),
    /// The schema registry is unavailable. The message may be fine, and must be tried again.
    Outage(RegistryError),
}

fn bad(reason: impl ToString) -> Refusal {
    Refusal::Bad(reason.to_string())
}

pub struct Decoder {
    pub(crate) topics: Topics,
    registry: Option<Registry>,
    by_schema_id: Mutex<HashMap<u32, Arc<avro::Decoder<Event>>>>,
}

impl Decoder {
    pub fn new(config: &Config) -> Result<Self, KafkaError> {
        let registry = Registry::of(&config.kafka)?;
        Ok(Self { topics: Topics::new(config), registry, by_schema_id: Mutex::default() })
    }

    /// The events of a message from `topic`, less those of clusters that are not taken.
    pub fn decode(
        &self,
        topic: &str,
        payload: &[u8],
        now: UnixSeconds,
    ) -> Result<Vec<Event>, Refusal> {
        let allowed_clusters = self.topics.allowed_clusters(topic);
        self.decode_for_clusters(
            &allowed_clusters.ok_or_else(|| bad("its topic is no longer read"))?,
            payload,
            now,
        )
    }

    pub(crate) fn decode_for_clusters(
        &self,
        allowed_clusters: &[String],
        payload: &[u8],
        now: UnixSeconds,
    ) -> Result<Vec<Event>, Refusal> {
        let mut events = self.read(payload, now)?;
        for event in &mut events {
            validate_event(event, allowed_clusters, now).map_err(Refusal::Bad)?;
        }
        events.retain(|event| self.topics.takes(&event.cluster));
        Ok(events)
    }

    fn read(&self, mut payload: &[u8], now: UnixSeconds) -> Result<Vec<Event>, Refusal> {
        let event = match *payload {
            _ if payload.starts_with(&wire::MARKER) => wire::decode(&mut payload).map_err(bad)?,
            [registry::MARKER, a, b, c, d, ..] => {
                payload = &payload[5..];
                self.decoder(u32::from_be_bytes([a, b, c, d]))?.decode(&mut payload).map_err(bad)?
            }
            _ if payload.trim_ascii_start().starts_with(b"{") => {
                let options = Options::at(TimeZone::UTC, now);
                return read_json_record(&String::from_utf8_lossy(payload), &options)
                    .map_err(Refusal::Bad);
            }
            _ => {
                return Err(bad(
                    "it is not Avro, as a single object or in Confluent's framing, nor JSON",
                ));
            }
        };
        match payload.len() {
            0 => Ok(vec![event]),
            extra => Err(bad(format!("{extra} bytes follow its event"))),
        }
    }

    fn decoder(&self, id: u32) -> Result<Arc<avro::Decoder<Event>>, Refusal> {
        if let Some(decoder) = self.by_schema_id.lock().get(&id) {
            return Ok(decoder.clone());
        }
        // A registry answers such an id as if the path were wrong, which would look like an outage
        // that never ends.
        if i32::try_from(id).is_err() {
            return Err(bad(format!("no registry can have a schema {id}")));
        }
        let registry = (self.registry.as_ref()).ok_or_else(|| {
            bad("it has Confluent's framing, and kafka.registry is not configured")
        })?;
        let schema = registry.schema(id).map_err(Refusal::Outage)?;
        let schema = schema.ok_or_else(|| bad(format!("the registry has no schema {id}")))?;
        let decoder = Arc::new(avro::Decoder::of_events(&schema).map_err(bad)?);
        self.by_schema_id.lock().insert(id, decoder.clone());
        Ok(decoder)
    }
}

fn validate_event(
    event: &mut Event,
    allowed_clusters: &[String],
    now: UnixSeconds,
) -> Result<(), String> {
    match &event.body {
        Body::Correction(_) => return Err("corrections are never taken from a topic".into()),
        Body::Erasure(_) => return Err("erasures are never taken from a topic".into()),
        Body::Closing(_) => return Err("closings are never taken from a topic".into()),
        _ if event.is_budget_action() => {
            return Err("notices and changes of limits are never taken from a topic".into());
        }
        Body::Job(_) | Body::Step(_) if event.source == Source::Operator => {
            return Err("an operator's word on a job is never taken from a topic".into());
        }
        _ => {}
    }
    gate::check_not_ahead(event.as_of.unwrap_or(0), now)?;
    gate::check_times(event, now)?;
    check_foreign(event)?;
    match allowed_clusters {
        [only] if event.cluster.is_empty() => event.cluster = only.into(),
        _ if event.cluster.is_empty() => return Err("it names no cluster".into()),
        [] => {}
        _ if allowed_clusters.iter().any(|name| *name == event.cluster) => {}
        _ => {
            return Err(format!(
                "it speaks for {:?}, and its topic is bound to {}",
                event.cluster,
                allowed_clusters.join(", ")
            ));
        }
    }
    Ok(())
}

/// The message without the job's script, which a job completion record can hold and which must
/// never be stored.
pub fn without_script(payload: &[u8]) -> Box<[u8]> {
    const KEY: &[u8] = b"\"script";
    let Some(at) = payload.windows(KEY.len()).position(|window| window == KEY) else {
        return payload.into();
    };
    match serde_json::from_str::<serde_json::Map<_, _>>(&String::from_utf8_lossy(payload)) {
        Ok(mut record) if record.contains_key("script") => {
            record.shift_remove("script");
            serde_json::Value::Object(record).to_string().into_bytes().into()
        }
        _ if payload.trim_ascii_start().starts_with(b"{") => payload[..at].into(),
        _ => payload.into(),
    }
}

#[cfg(test)]
mod tests;
