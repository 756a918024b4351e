//! A server that is named by its URL or its socket.

use std::path::PathBuf;
use std::str::FromStr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{env, fmt};

use anyhow::{Context as _, bail};
use serde_json::Value;
use sledger_api::intake::{Channel, Order};
use sledger_api::{Error, Result};
use sledger_events::Additions;
use sledger_slurm::time::UnixSeconds;
use ureq::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use ureq::tls::{RootCerts, TlsConfig, TlsProvider};

use crate::connection::Connection;
use crate::frames::{Frames, MOST_FRAME_BYTES};
use crate::munge;
use crate::protocol::{self, Purpose, encode_order};

/// What `--server` names.
#[derive(Clone, Debug)]
pub enum Remote {
    Socket(PathBuf),
    Url(String),
}

impl FromStr for Remote {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        match text.split_once("://") {
            Some((_, rest)) if rest.contains('@') => {
                Err("a token goes in SLEDGER_TOKEN, and not in the URL")
            }
            Some(("http" | "https", _)) => Ok(Self::Url(text.trim_end_matches('/').into())),
            None if text.contains('/') => Ok(Self::Socket(text.into())),
            _ => Err("expected a URL such as https://ledger:9477, or a socket's path"),
        }
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Socket(path) => path.display().fmt(f),
            Self::Url(url) => url.fmt(f),
        }
    }
}

impl Remote {
    pub fn call(&self, purpose: &Purpose) -> Result<Frames> {
        self.send(&purpose.encode()?)
    }

    fn send(&self, request: &[u8]) -> Result<Frames> {
        let answers = match self {
            Self::Url(url) => post(&format!("{url}/v1/call"), request),
            Self::Socket(path) => Connection::call(path, request).map_err(Into::into),
        };
        answers.map_err(|error| {
            error.downcast().unwrap_or_else(|error| Error::failed(format!("{self}: {error:#}")))
        })
    }
}

/// Each order is a call of its own, at the time `now`.
pub struct RemoteIntake {
    pub server: Remote,
    pub now: UnixSeconds,
}

impl Channel for RemoteIntake {
    fn send(&mut self, order: Order, additions: Additions) -> Result<Value> {
        let request = [Purpose::Intake(self.now).encode()?, encode_order(&order, &additions)?];
        self.server.send(&request.concat())?.value().map_err(|error| match error {
            // The caller must not take it for damage to a store of their own.
            Error::StoreDamaged { .. } => Error::failed(error.sentence()),
            other => other,
        })
    }
}

fn post(url: &str, request: &[u8]) -> anyhow::Result<Frames> {
    /// So that only the first request is sent twice.
    static WANTS_MUNGE: AtomicBool = AtomicBool::new(false);
    let credential = match env::var("SLEDGER_TOKEN").ok().filter(|token| !token.trim().is_empty()) {
        None if WANTS_MUNGE.load(Relaxed) => Some(munge::credential()?),
        token => token,
    };
    let tls = TlsConfig::builder()
        .provider(TlsProvider::NativeTls)
        .root_certs(RootCerts::PlatformVerifier);
    let config = ureq::Agent::config_builder()
        .tls_config(tls.build())
        .http_status_as_error(false)
        .max_redirects(0)
        .timeout_connect(Some(Duration::from_secs(10)));
    let mut builder =
        config.build().new_agent().post(url).header(protocol::VERSION_HEADER, protocol::VERSION);
    if let Some(credential) = &credential {
        builder = builder.header(AUTHORIZATION, format!("Bearer {}", credential.trim()));
    }
    let mut answer = builder.send(request)?;
    let mut schemes = answer.headers().get_all(WWW_AUTHENTICATE).into_iter();
    if credential.is_none() && schemes.any(|scheme| scheme == munge::SCHEME) {
        WANTS_MUNGE.store(true, Relaxed);
        return post(url, request);
    }
    match answer.status() {
        status if status.is_success() => {
            Ok(Frames::new(answer.into_body().into_reader(), MOST_FRAME_BYTES))
        }
        status => {
            let message =
                answer.body_mut().with_config().limit(4096).read_to_string().context(status)?;
            // A problem document holds the error. A proxy's answer does not.
            match serde_json::from_str::<Error>(&message) {
                Ok(error) => bail!(error),
                Err(_) => bail!("{} ({status})", message.trim()),
            }
        }
    }
}
