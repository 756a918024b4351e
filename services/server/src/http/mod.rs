//! The HTTP listener: who is let in, and to which routes.

mod api;
mod monitor;
mod openapi;
mod page;
mod routes;

use std::fmt::Display;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use sledger_daemon::Stop;
use sledger_daemon::config::Role;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::{Identity, Server, accept, munge};

/// For a handshake, or a request's head.
const PATIENCE: Duration = Duration::from_secs(10);

pub async fn answer(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    server: Arc<Server>,
    stop: Stop,
) -> Result<()> {
    let routes = router(listener.local_addr()?.ip().is_loopback(), server);
    let serve = |(stream, _): (TcpStream, _)| {
        let (tls, routes, stop) = (tls.clone(), routes.clone(), stop.clone());
        async move {
            stream.set_nodelay(true)?;
            match tls {
                Some(tls) => {
                    talk(tokio::time::timeout(PATIENCE, tls.accept(stream)).await??, routes, stop)
                        .await
                }
                None => talk(stream, routes, stop).await,
            }
        }
    };
    accept::each(listener, TcpListener::poll_accept, stop.clone(), serve).await
}

async fn talk(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    routes: Router,
    stop: Stop,
) -> Result<()> {
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(PATIENCE);
    let mut connection = std::pin::pin!(
        builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes))
    );
    tokio::select! {
        ended = connection.as_mut() => return Ok(ended?),
        () = stop.asked() => connection.as_mut().graceful_shutdown(),
    }
    Ok(connection.await?)
}

fn router(is_on_loopback: bool, server: Arc<Server>) -> Router {
    let known = || middleware::from_fn_with_state(server.clone(), admit);
    let metrics = match is_on_loopback {
        true => get(monitor::metrics),
        false => get(monitor::metrics)
            .route_layer(middleware::from_fn(for_analysts))
            .route_layer(known()),
    };
    (page::routes().merge(api::routes()))
        .route("/openapi.json", get(openapi::document))
        .route("/v1/call", post(api::call))
        .route_layer(known())
        .route("/healthz", get(monitor::health))
        .route("/metrics", metrics)
        .fallback(async || {
            refusal(StatusCode::NOT_FOUND, "there is no such route. /openapi.json lists them")
        })
        .layer(middleware::map_response(harden))
        .with_state(server)
}

fn refusal(status: StatusCode, message: impl Display) -> Response {
    (status, format!("{message:#}\n")).into_response()
}

/// No answer is to be kept, or taken for anything but what it says that it is.
async fn harden(mut response: Response) -> Response {
    const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
        base-uri 'none'; form-action 'self'; frame-ancestors 'none'";
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// Gives the request its `Identity`.
async fn admit(State(server): State<Arc<Server>>, mut request: Request, next: Next) -> Response {
    let headers = request.headers();
    // A browser would send its user's password with any page's form.
    if request.method() == Method::POST && headers.contains_key(header::ORIGIN) {
        return refusal(StatusCode::FORBIDDEN, "a web page may only read");
    }
    // Any site can point its own name at loopback.
    if server.gate.is_open && !names_loopback(headers) {
        return refusal(
            StatusCode::FORBIDDEN,
            "this server knows no callers, so it answers only as localhost",
        );
    }
    match server.admit(credential(headers)).await {
        Ok(identity) => {
            request.extensions_mut().insert(identity);
            next.run(request).await
        }
        Err(error) => {
            let mut response = refusal(StatusCode::UNAUTHORIZED, error);
            let schemes = ["Basic realm=\"sledger\"", "Bearer"]
                .into_iter()
                .chain(server.gate.takes_munge().then_some(munge::SCHEME));
            response.headers_mut().extend(
                schemes.map(|scheme| (header::WWW_AUTHENTICATE, HeaderValue::from_static(scheme))),
            );
            response
        }
    }
}

async fn for_analysts(
    axum::Extension(identity): axum::Extension<Identity>,
    request: Request,
    next: Next,
) -> Response {
    match identity.require(Role::Analyst) {
        Ok(()) => next.run(request).await,
        Err(error) => refusal(StatusCode::FORBIDDEN, error),
    }
}

fn names_loopback(headers: &HeaderMap) -> bool {
    headers.get(header::HOST).is_none_or(|host| {
        let host = Authority::try_from(host.as_bytes())
            .map(|it| it.host().to_lowercase())
            .unwrap_or_default();
        host == "localhost"
            || host
                .trim_matches(['[', ']'])
                .parse()
                .is_ok_and(|address: IpAddr| address.is_loopback())
    })
}

/// A browser's is a password, with any name.
fn credential(headers: &HeaderMap) -> Option<String> {
    let (scheme, rest) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    if !scheme.eq_ignore_ascii_case("Basic") {
        return Some(rest.to_owned());
    }
    let pair = String::from_utf8(BASE64_STANDARD.decode(rest.trim()).ok()?).ok()?;
    Some(pair.split_once(':')?.1.to_owned())
}
