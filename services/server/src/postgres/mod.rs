//! PostgreSQL's wire protocol: letting clients in, and giving each a session.

mod answer;
mod errors;
mod kept;
mod portal;
mod session;
mod socket;
mod zone;

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use answer::Asker;
use anyhow::{Result, bail, ensure};
use axum::body::Bytes;
use errors::failure;
use futures::SinkExt;
use parking_lot::Mutex;
use pgwire::api::auth::{self, AuthDriver, DefaultServerParameterProvider};
use pgwire::api::{ClientInfo, PgWireConnectionState};
use pgwire::error::{ErrorInfo, PgWireError};
use pgwire::messages::response::ErrorResponse;
use pgwire::messages::startup::{Authentication, Startup};
use pgwire::messages::{Message, PgWireBackendMessage, PgWireFrontendMessage};
use pgwire::tokio::server::{negotiate_tls, process_error};
use session::Session;
use sledger_api::Identity;
use sledger_api::requests::RunSql;
use sledger_daemon::Stop;
use sledger_postgres::catalog;
use sledger_service::{UseCase, classify};
use socket::{Socket, receive};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use crate::accept;
use crate::accept::Seat;
use crate::access::Credential;
use crate::limits::{Counted, PerCaller, most_request_bytes};
use crate::server::Server;

const LOGIN_TIME: Duration = Duration::from_secs(30);
const MOST_LOGIN_BYTES: usize = 64 << 10;

const TOO_MANY_CONNECTIONS: &str = "53300";

struct Port {
    server: Arc<Server>,
    tls: Option<TlsAcceptor>,
    needs_tls: bool,
    session_counts: PerCaller,
    /// What each session's client names it by, to cancel its query.
    sessions: Mutex<HashMap<(i32, Bytes), Weak<Notify>>>,
}

pub async fn answer(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    needs_tls: bool,
    server: Arc<Server>,
    stop: Stop,
) -> Result<()> {
    let port = Arc::new(Port {
        server,
        tls,
        needs_tls,
        session_counts: PerCaller::default(),
        sessions: Mutex::default(),
    });
    let serve = |stream, seat| {
        let (port, stop) = (port.clone(), stop.clone());
        async move {
            tokio::select! {
                () = stop.asked() => {}
                ended = port.talk(stream, seat) => {
                    ended.unwrap_or_else(|error| tracing::debug!("a PostgreSQL client: {error:#}"))
                }
            }
        }
    };
    let mut refusal = Default::default();
    let full = ErrorInfo::new("FATAL".into(), TOO_MANY_CONNECTIONS.into(), accept::FULL.sentence());
    ErrorResponse::from(full).encode(&mut refusal)?;
    accept::each(listener, TcpListener::poll_accept, stop.clone(), refusal.to_vec(), serve).await
}

impl Port {
    async fn talk(&self, stream: TcpStream, seat: Seat) -> Result<()> {
        stream.set_nodelay(true)?;
        let Some(mut socket) =
            timeout(LOGIN_TIME, negotiate_tls(stream, self.tls.clone())).await??
        else {
            return Ok(());
        };
        let (identity, counted) =
            match timeout(LOGIN_TIME, receive(&mut socket, MOST_LOGIN_BYTES)).await?? {
                PgWireFrontendMessage::Startup(startup) => {
                    match timeout(LOGIN_TIME, self.log_in(&mut socket, &startup)).await? {
                        Ok(admitted) => admitted,
                        Err(error) => {
                            return Ok(process_error(
                                &mut socket,
                                failure("FATAL", "28000", classify(error).sentence()),
                                true,
                            )
                            .await?);
                        }
                    }
                }
                PgWireFrontendMessage::CancelRequest(request) => {
                    let session = self
                        .sessions
                        .lock()
                        .get(&(request.pid, request.secret_key.to_bytes()))
                        .and_then(Weak::upgrade);
                    session.inspect(|session| session.notify_waiters());
                    return Ok(());
                }
                _ => return Ok(()),
            };

        seat.keep_for(&counted);
        let (most_bytes, cancel) = (most_request_bytes(&identity), Arc::new(Notify::new()));
        let mut session = Session::new(Asker {
            server: self.server.clone(),
            identity,
            zone: zone::at_start(socket.metadata())?,
        });
        self.sessions.lock().retain(|_, session| session.strong_count() > 0);
        let (pid, key) = socket.pid_and_secret_key();
        self.sessions.lock().insert((pid, key.to_bytes()), Arc::downgrade(&cancel));
        loop {
            let message = receive(&mut socket, most_bytes).await?;
            if matches!(message, PgWireFrontendMessage::Terminate(_)) {
                return Ok(());
            }
            let is_extended = message.is_extended_query();
            let outcome = tokio::select! {
                () = cancel.notified() => Err(PgWireError::QueryCanceled),
                outcome = session.answer(message, &mut socket) => outcome,
            };
            if let Err(error) = outcome
                && !session.fail(error, is_extended, &mut socket).await?
            {
                return Ok(());
            }
        }
    }

    /// The names of user and database do not count.
    async fn log_in(&self, socket: &mut Socket, startup: &Startup) -> Result<(Identity, Counted)> {
        auth::protocol_negotiation(socket, startup).await?;
        auth::save_startup_parameters_to_metadata(socket, startup);
        ensure!(
            socket.is_secure() || !self.needs_tls,
            "this server needs TLS: use sslmode=verify-full"
        );
        socket.set_state(PgWireConnectionState::AuthenticationInProgress);
        socket
            .send(PgWireBackendMessage::Authentication(Authentication::CleartextPassword))
            .await?;
        let PgWireFrontendMessage::PasswordMessageFamily(message) =
            receive(socket, MOST_LOGIN_BYTES).await?
        else {
            bail!("the password is a token, as `sledger login` gives");
        };
        let password = Credential::Password(message.into_password()?.password);
        let identity = self.server.admit(Some(password)).await?;
        identity.require(RunSql::ROLE)?;
        let session = self.session_counts.count_session(&identity)?;

        let mut parameters = DefaultServerParameterProvider::default();
        (parameters.default_transaction_read_only, parameters.is_superuser) = (true, false);
        (parameters.time_zone, parameters.client_encoding) =
            (zone::at_start(socket.metadata())?, Some("UTF8".into()));
        (parameters.server_version, parameters.date_style) =
            (catalog::VERSION.into(), "ISO, MDY".into());
        AuthDriver::<_, ()>::new(parameters).complete_authentication(socket, None).await?;
        Ok((identity, session))
    }
}
