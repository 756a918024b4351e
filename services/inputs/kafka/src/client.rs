//! Creates librdkafka's clients with the site's settings, and keeps secret settings out of
//! messages.

use std::path::PathBuf;

use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::consumer::ConsumerContext;
use rdkafka::{ClientConfig, ClientContext};
use sledger_daemon::{Outage, config};

/// The settings that a site may not change, since lossless delivery depends on them.
const RESERVED: [&str; 10] = [
    "acks",
    "delivery.report.only.error",
    "request.required.acks",
    "auto.offset.reset",
    "enable.auto.commit",
    "auto.commit.enable",
    "enable.partition.eof",
    "isolation.level",
    "transactional.id",
    "group.id",
];

#[derive(Debug, thiserror::Error)]
pub enum KafkaError {
    #[error("name Kafka's brokers with --kafka, or as kafka.brokers in the configuration")]
    NoBrokers,
    #[error(
        "kafka.settings cannot change {0}, since sledger relies on it to lose no events. Remove it from the configuration"
    )]
    Reserved(String),
    #[error("kafka.settings: {0}")]
    Refused(String),
    #[error("kafka.registry.ca_file: {}: {reason}", path.display())]
    CaFile { path: PathBuf, reason: String },
}

/// Receives librdkafka's log messages and errors.
pub struct Context {
    /// For the commands that our messages suggest.
    pub brokers: String,
    secrets: Vec<String>,
    /// Limits logging, since the library repeats an error for each broker, many times a second.
    errors: Outage,
}

impl Context {
    fn redacted(&self, text: &str) -> String {
        self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[secret]"))
    }

    /// What the library last said to be wrong.
    pub fn last_error(&self) -> Option<String> {
        self.errors.describe()
    }
}

impl ClientContext for Context {
    fn log(&self, level: RDKafkaLogLevel, _facility: &str, message: &str) {
        match level {
            RDKafkaLogLevel::Notice | RDKafkaLogLevel::Info | RDKafkaLogLevel::Debug => {
                tracing::debug!("librdkafka: {}", self.redacted(message));
            }
            _ => self.errors.raise(self.redacted(message)),
        }
    }

    fn error(&self, error: rdkafka::error::KafkaError, reason: &str) {
        // AllBrokersDown adds nothing: each broker's own error has already given the reason.
        if error.rdkafka_error_code() != Some(rdkafka::types::RDKafkaErrorCode::AllBrokersDown) {
            self.errors.raise(self.redacted(reason));
        }
    }
}

impl ConsumerContext for Context {}

/// The site's settings overrule `defaults`.
pub fn create<T: FromClientConfigAndContext<Context>>(
    kafka: &config::Kafka,
    defaults: &[(&str, &str)],
) -> Result<T, KafkaError> {
    let mut config = ClientConfig::new();
    let brokers = kafka.brokers.as_ref().ok_or(KafkaError::NoBrokers)?;
    config.set("bootstrap.servers", brokers);
    let common = [
        ("client.id", "sledger"),
        ("reconnect.backoff.max.ms", "2000"),
        ("socket.keepalive.enable", "true"),
        ("allow.auto.create.topics", "false"),
    ];
    for &(key, value) in common.iter().chain(defaults) {
        config.set(key, value);
    }
    if cfg!(feature = "portable") {
        // That OpenSSL does not know where this system keeps its certificates.
        config.set("ssl.ca.location", "probe");
    }
    let mut secrets = Vec::new();
    for (key, value) in &kafka.settings {
        if RESERVED.contains(&key.strip_prefix("topic.").unwrap_or(key)) {
            return Err(KafkaError::Reserved(key.clone()));
        }
        config.set(key, value.expose());
        let is_secret =
            ["password", "secret", "pem", "config"].iter().any(|word| key.contains(word));
        secrets
            .extend((is_secret && !value.expose().is_empty()).then(|| value.expose().to_owned()));
    }
    let context = || Context {
        brokers: brokers.clone(),
        secrets: secrets.clone(),
        errors: Outage::new("librdkafka"),
    };
    config.create_with_context(context()).map_err(|error| {
        KafkaError::Refused(context().redacted(&match error {
            // The library's own message adds the value, and a misspelt key may hold a password.
            rdkafka::error::KafkaError::ClientConfig(_, reason, ..) => reason,
            other => other.to_string(),
        }))
    })
}
