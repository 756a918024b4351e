//! The two calls that we make of a schema registry with Confluent's API.

use std::time::Duration;

use base64::Engine;
use serde::Deserialize;
use sledger_daemon::config;
use sledger_events::avro::EVENT_SCHEMA_JSON;
use ureq::tls::{RootCerts, TlsConfig, TlsProvider};

/// A message begins with this, and then its schema's id in four bytes, the highest first.
pub const MARKER: u8 = 0;
const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";

pub struct Registry {
    agent: ureq::Agent,
    config: config::Registry,
}

#[derive(Debug, thiserror::Error)]
#[error("the schema registry failed: {0}")]
pub struct RegistryError(String);

/// A client that gives up in time, and trusts the host's certificates.
pub fn http_agent() -> ureq::Agent {
    let tls = TlsConfig::builder()
        .provider(TlsProvider::NativeTls)
        .root_certs(RootCerts::PlatformVerifier);
    let agent = ureq::Agent::config_builder()
        .timeout_global(Some(Duration::from_secs(10)))
        .tls_config(tls.build());
    agent.build().into()
}

impl Registry {
    pub fn new(config: &config::Registry) -> Self {
        Self { agent: http_agent(), config: config.clone() }
    }

    fn url(&self, path: &str) -> String {
        format!("{}/{path}", self.config.url.expose().trim_end_matches('/'))
    }

    fn signed<B>(&self, request: ureq::RequestBuilder<B>) -> ureq::RequestBuilder<B> {
        let Some(user) = &self.config.user else { return request };
        let password = self.config.password.as_ref().map_or("", config::Secret::expose);
        let pair = base64::prelude::BASE64_STANDARD.encode(format!("{user}:{password}"));
        request.header("Authorization", format!("Basic {pair}"))
    }

    fn failure(error: ureq::Error) -> RegistryError {
        RegistryError(match error {
            // These quote the address, which may hold a password.
            ureq::Error::BadUri(_) | ureq::Error::Http(_) => "its url is not valid".into(),
            ureq::Error::StatusCode(409) => {
                "it holds a schema that ours is not compatible with".into()
            }
            other => other.to_string(),
        })
    }

    /// Registers our schema of events for a topic, and gives its id.
    pub fn register(&self, topic: &str) -> Result<u32, RegistryError> {
        #[derive(Deserialize)]
        struct Registered {
            id: u32,
        }
        let request = self.agent.post(self.url(&format!("subjects/{topic}-value/versions")));
        let body = serde_json::json!({ "schema": *EVENT_SCHEMA_JSON });
        let answer = self.signed(request).content_type(MEDIA_TYPE).send(body.to_string());
        let registered = answer.and_then(|mut answer| answer.body_mut().read_json::<Registered>());
        registered.map(|registered| registered.id).map_err(Self::failure)
    }

    /// `None` if the registry has no schema with that id.
    pub fn schema(&self, id: u32) -> Result<Option<String>, RegistryError> {
        #[derive(Deserialize)]
        struct Found {
            schema: String,
        }
        let answer = self.signed(self.agent.get(self.url(&format!("schemas/ids/{id}")))).call();
        match answer.and_then(|mut answer| answer.body_mut().read_json::<Found>()) {
            Ok(found) => Ok(Some(found.schema)),
            Err(ureq::Error::StatusCode(400 | 404 | 422)) => Ok(None),
            Err(error) => Err(Self::failure(error)),
        }
    }
}
