//! Every address and socket of a server. They are taken before the ledger is opened, so that a
//! fault shows at once, and callers queue while the store catches up.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use sledger_daemon::Stop;
use sledger_daemon::config::{self, Tls};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::server::Server;
use crate::sockets::Socket;
use crate::{http, postgres};

pub struct Listeners {
    http: TcpListener,
    postgres: Option<TcpListener>,
    sockets: Vec<Socket>,
    tls: Option<TlsAcceptor>,
    allows_plain_text: bool,
}

async fn listen(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("listening on {address}"))
}

#[allow(deprecated, reason = "rustls would have a provider that needs cmake to build")]
fn acceptor(Tls { certificate, key }: &Tls) -> Result<TlsAcceptor> {
    let chain = CertificateDer::pem_file_iter(certificate).and_then(Iterator::collect);
    let chain = chain.with_context(|| certificate.display().to_string())?;
    let key = PrivateKeyDer::from_pem_file(key).with_context(|| key.display().to_string())?;
    let config = ServerConfig::builder_with_provider(ring::default_provider().into())
        .with_safe_default_protocol_versions()?;
    let config = config.with_no_client_auth().with_single_cert(chain, key);
    Ok(Arc::new(config.context("server.tls")?).into())
}

impl Listeners {
    pub async fn bind(dir: &Path, config: &config::Server) -> Result<Self> {
        let in_ledger =
            [false, true].into_iter().map(|may_write| Socket::in_ledger(dir, may_write));
        Ok(Self {
            tls: config.tls.as_ref().map(acceptor).transpose()?,
            http: listen(config.listen).await?,
            postgres: futures::future::OptionFuture::from(config.postgres.map(listen))
                .await
                .transpose()?,
            sockets: in_ledger
                .chain(config.socket.as_deref().map(Socket::public))
                .collect::<Result<_>>()?,
            allows_plain_text: config.allow_plain_text,
        })
    }

    pub fn url(&self) -> Result<String> {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        Ok(format!("{scheme}://{}", self.http.local_addr()?))
    }

    pub fn answer(
        self,
        server: &Arc<Server>,
        stop: &Stop,
        parts: &mut JoinSet<Result<()>>,
    ) -> Result<()> {
        for socket in self.sockets {
            parts.spawn(socket.answer(server.clone(), stop.clone()));
        }
        if let Some(listener) = self.postgres {
            let address = listener.local_addr()?;
            tracing::info!("SQL on postgresql://{address}");
            let needs_tls = !address.ip().is_loopback() && !self.allows_plain_text;
            parts.spawn(postgres::answer(
                listener,
                self.tls.clone(),
                needs_tls,
                server.clone(),
                stop.clone(),
            ));
        }
        tracing::info!("the portal, the API, /healthz and /metrics on {}", server.url);
        parts.spawn(http::answer(self.http, self.tls, server.clone(), stop.clone()));
        Ok(())
    }
}
