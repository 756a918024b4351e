//! The HTTP listener: who is let in, and to which routes.

mod api;
mod budget_metrics;
mod formats;
mod monitor;
pub mod openapi;
mod parameters;
mod portal;
mod problems;
mod response;
mod route;
mod routes;
mod sign_in;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::extract::Request;
use axum::http::{HeaderValue, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use problems::Refusal;
use sign_in::{Peer, SignIn};
use sledger_api::{Error, Identity, Problem, Role};
use sledger_daemon::Stop;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::accept;
use crate::accept::Seat;
use crate::server::Server;

/// For a handshake, or a request's head.
const PATIENCE: Duration = Duration::from_secs(10);

pub async fn answer(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    server: Arc<Server>,
    stop: Stop,
) -> Result<()> {
    let routes = router(listener.local_addr()?, tls.is_some(), server);
    let serve = |stream: TcpStream, seat: Seat| {
        let (tls, routes, stop) = (tls.clone(), routes.clone(), stop.clone());
        async move {
            stream.set_nodelay(true)?;
            let caller = (seat, Peer(stream.peer_addr()?.ip()));
            match tls {
                Some(tls) => {
                    talk(
                        tokio::time::timeout(PATIENCE, tls.accept(stream)).await??,
                        routes,
                        caller,
                        stop,
                    )
                    .await
                }
                None => talk(stream, routes, caller, stop).await,
            }
        }
    };
    let head = format!(
        "HTTP/1.1 503 Service Unavailable\r\nContent-Type: {}\r\nRetry-After: 1\r\nConnection: close\r\n\r\n",
        Problem::MEDIA_TYPE
    );
    let refusal = if tls.is_some() {
        String::new()
    } else {
        head + &problems::document(&Problem::of(&accept::FULL))
    };
    accept::each(listener, TcpListener::poll_accept, stop.clone(), refusal.into(), serve).await
}

async fn talk(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    routes: Router,
    (seat, peer): (Seat, Peer),
    stop: Stop,
) -> Result<()> {
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(seat.clone());
        request.extensions_mut().insert(peer);
        routes.call(request)
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(PATIENCE);
    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
    tokio::select! {
        ended = connection.as_mut() => return Ok(ended?),
        () = stop.asked() => connection.as_mut().graceful_shutdown(),
    }
    Ok(connection.await?)
}

fn router(address: SocketAddr, has_tls: bool, server: Arc<Server>) -> Router {
    let sign_in = SignIn::new(server.clone(), address.port(), has_tls);
    let known = || middleware::from_fn_with_state(sign_in.clone(), sign_in::admit);
    let metrics = match address.ip().is_loopback() {
        true => get(monitor::metrics).route_layer(middleware::from_fn_with_state(
            sign_in.clone(),
            sign_in::admit_if_offered,
        )),
        false => get(monitor::metrics)
            .route_layer(middleware::from_fn(for_analysts))
            .route_layer(known()),
    };
    api::routes()
        .route("/openapi.json", get(openapi::serve))
        .route_layer(known())
        .route(
            "/",
            get(portal::page).route_layer(middleware::from_fn_with_state(
                sign_in.clone(),
                sign_in::admit_to_portal,
            )),
        )
        .route("/assets/{name}", get(portal::asset))
        .route("/session", delete(sign_in::sign_out).with_state(sign_in.clone()))
        .route(
            "/v1/call",
            post(api::call)
                .route_layer(known())
                .route_layer(middleware::from_fn(api::refuse_other_versions)),
        )
        .route("/healthz", get(monitor::health))
        .route("/metrics", metrics)
        .fallback(async || Refusal(Error::UnknownRoute))
        .method_not_allowed_fallback(async || Refusal(Error::WrongMethod))
        .layer(middleware::map_response(harden))
        .with_state(server)
}

/// No answer is to be kept, or taken for anything but what it says that it is.
async fn harden(mut response: Response) -> Response {
    const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
        base-uri 'none'; form-action 'self'; frame-ancestors 'none'";
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "no-referrer"),
    ];
    for (name, value) in headers {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

async fn for_analysts(
    axum::Extension(identity): axum::Extension<Identity>,
    request: Request,
    next: Next,
) -> Response {
    match identity.require(Role::Analyst) {
        Ok(()) => next.run(request).await,
        Err(error) => Refusal(error).into_response(),
    }
}
