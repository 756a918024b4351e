//! The two calls that we make of a schema registry with Confluent's API.
//!
//! No error quotes the address or the text of an answer, since either may hold a password.

use std::fs;
use std::path::Path;
use std::time::Duration;

use base64::Engine;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use sledger_daemon::config;
use sledger_events::avro::EVENT_SCHEMA_JSON;
use ureq::http::Response;
use ureq::tls::{PemItem, RootCerts, TlsConfig, TlsProvider, parse_pem};

use crate::KafkaError;

/// A message begins with this, and then its schema's id in four bytes, the highest first.
pub const MARKER: u8 = 0;
const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";
/// The `error_code` of an id that has no schema. A bare 404 may be a wrong path, or a proxy's.
const UNKNOWN_SCHEMA: u32 = 40403;

pub struct Registry {
    agent: ureq::Agent,
    config: config::Registry,
}

#[derive(Debug, thiserror::Error)]
#[error("the schema registry failed: {0}")]
pub struct RegistryError(String);

/// A client that gives up in time.
fn agent_trusting(roots: RootCerts) -> ureq::Agent {
    let tls = TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(roots);
    let agent = ureq::Agent::config_builder()
        .timeout_global(Some(Duration::from_secs(10)))
        .http_status_as_error(false)
        .tls_config(tls.build());
    agent.build().into()
}

fn read_roots(path: &Path) -> Result<RootCerts, KafkaError> {
    let refuse = |reason: String| KafkaError::CaFile { path: path.to_owned(), reason };
    let pem = fs::read(path).map_err(|error| refuse(error.to_string()))?;
    let mut certificates = Vec::new();
    for item in parse_pem(&pem) {
        let item = item.map_err(|_| refuse("it is not valid PEM".into()))?;
        if let PemItem::Certificate(certificate) = item {
            certificates.push(certificate);
        }
    }
    if certificates.is_empty() {
        return Err(refuse("it holds no certificate in PEM".into()));
    }
    Ok(RootCerts::new_with_certs(&certificates))
}

impl Registry {
    /// `None` if there is none in the configuration.
    pub fn of(kafka: &config::Kafka) -> Result<Option<Self>, KafkaError> {
        let Some(config) = &kafka.registry else { return Ok(None) };
        let roots = config.ca_file.as_deref().map(read_roots).transpose()?;
        let agent = agent_trusting(roots.unwrap_or(RootCerts::PlatformVerifier));
        Ok(Some(Self { agent, config: config.clone() }))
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

    /// Registers our schema of events for a topic, and gives its id.
    pub fn register(&self, topic: &str) -> Result<u32, RegistryError> {
        #[derive(Deserialize)]
        struct Registered {
            id: u32,
        }
        let request = self.agent.post(self.url(&format!("subjects/{topic}-value/versions")));
        let body = serde_json::json!({ "schema": *EVENT_SCHEMA_JSON });
        let response = self.signed(request).content_type(MEDIA_TYPE).send(body.to_string());
        Ok(Answer::read(response)?.content::<Registered>()?.id)
    }

    /// `None` if the registry itself says that it has no schema with that id.
    pub fn schema(&self, id: u32) -> Result<Option<String>, RegistryError> {
        let request = self.agent.get(self.url(&format!("schemas/ids/{id}")));
        Answer::read(self.signed(request).call())?.schema()
    }
}

struct Answer {
    status: u16,
    body: Vec<u8>,
}

impl Answer {
    fn read(response: Result<Response<ureq::Body>, ureq::Error>) -> Result<Self, RegistryError> {
        let mut response = response.map_err(unanswered)?;
        let body = response.body_mut().read_to_vec().map_err(unanswered)?;
        Ok(Self { status: response.status().as_u16(), body })
    }

    fn error_code(&self) -> Option<u32> {
        #[derive(Deserialize)]
        struct Failure {
            error_code: u32,
        }
        serde_json::from_slice::<Failure>(&self.body).ok().map(|failure| failure.error_code)
    }

    fn schema(&self) -> Result<Option<String>, RegistryError> {
        #[derive(Deserialize)]
        struct Found {
            schema: String,
        }
        if self.error_code() == Some(UNKNOWN_SCHEMA) {
            return Ok(None);
        }
        Ok(Some(self.content::<Found>()?.schema))
    }

    fn content<T: DeserializeOwned>(&self) -> Result<T, RegistryError> {
        let advice = match self.status {
            200..300 => match serde_json::from_slice(&self.body) {
                Ok(content) => return Ok(content),
                Err(_) => "That was not a registry's JSON: check kafka.registry.url, and any proxy",
            },
            401 | 403 => "Check kafka.registry.user and password, and that user's rights",
            409 => "The topic's subject already has a schema that is incompatible with sledger's",
            429 | 500.. => "Check the registry's own log",
            _ => "Check kafka.registry.url, and above all its path",
        };
        let code = self.error_code().map(|code| format!(" and error_code {code}"));
        let (status, code) = (self.status, code.unwrap_or_default());
        Err(RegistryError(format!("it answered with status {status}{code}. {advice}")))
    }
}

fn unanswered(error: ureq::Error) -> RegistryError {
    use ureq::Error::*;
    RegistryError(match error {
        BadUri(_) | Http(_) => "kafka.registry.url is not a valid address".into(),
        NativeTls(_) | Tls(_) => format!(
            "{error}. Check that kafka.registry.ca_file holds the CA that signed the registry's certificate, and that the certificate names the host in kafka.registry.url"
        ),
        Io(_) | Timeout(_) | HostNotFound | ConnectionFailed | Protocol(_) => {
            format!("{error}. Check that it is running, and that kafka.registry.url is right")
        }
        // Some of these quote an address.
        _ => "no answer could be read. Check kafka.registry.url, and any proxy".into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schema_in(status: u16, body: &str) -> Result<Option<String>, String> {
        Answer { status, body: body.into() }.schema().map_err(|error| error.to_string())
    }

    #[test]
    fn only_one_error_code_means_an_unknown_schema() {
        assert_eq!(schema_in(200, r#"{"schema": "s"}"#), Ok(Some("s".into())));
        assert_eq!(schema_in(404, r#"{"error_code": 40403, "message": "no"}"#), Ok(None));
        for (status, body, advice) in [
            (404, r#"{"error_code": 404, "message": "hunter2"}"#, "error_code 404. Check kafka"),
            (404, r#"{"error_code": 40401}"#, "its path"),
            (404, "<html>40403 hunter2</html>", "its path"),
            (400, "", "its path"),
            (422, r#"{"error_code": 42201}"#, "its path"),
            (401, r#"{"error_code": 40101}"#, "user and password"),
            (403, r#"{"schema": "s"}"#, "user and password"),
            (503, "hunter2", "own log"),
            (200, "<html>Sign in</html>", "not a registry's JSON"),
            (200, r#"{"schema": "#, "not a registry's JSON"),
            (200, r#""hunter2""#, "not a registry's JSON"),
        ] {
            let error = schema_in(status, body).expect_err(body);
            assert!(error.contains(advice) && !error.contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn a_ca_file_without_a_certificate_is_refused() {
        for (name, reason) in [("Cargo.toml", "holds no certificate"), ("absent", "No such file")] {
            let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(name);
            let error = read_roots(&path).expect_err(name).to_string();
            assert!(error.contains(name) && error.contains(reason), "{error}");
        }
    }
}
