//! From a request to a command, and from its output to a response.

use std::io::{self, Cursor};
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{Query, RawPathParams, Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, on};
use axum::{Extension, Router};
use futures::{StreamExt, stream};
use itertools::Itertools;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use sledger_daemon::config::Role;

use super::refusal;
use super::routes::{FORMATS, ROUTES, Route, TEXT, WARNINGS};
use crate::accept::Seat;
use crate::calls::{Answers, Counted, LONGEST_STALL, on_a_thread};
use crate::{FORBIDDEN, Frame, Frames, Identity, Server, Zone};

/// A command that ends within this much output is answered with its own status.
const HELD_BACK_BYTES: usize = 256 << 10;
const BODY_TIME: Duration = Duration::from_secs(30);
/// Proxies take no more than about this in a header.
const MOST_WARNING_BYTES: usize = 3000;

pub fn routes() -> Router<Arc<Server>> {
    ROUTES.iter().fold(Router::new(), |router, route| {
        let method = if route.is_posted() { MethodFilter::POST } else { MethodFilter::GET };
        let handler =
            async move |State(server), Extension(identity), path, Query(options), request| {
                answer(route, server, identity, path, options, request)
                    .await
                    .unwrap_or_else(|(status, message)| refusal(status, message))
            };
        router.route(route.path, on(method, handler))
    })
}

type Refusal = (StatusCode, String);

fn bad(message: impl ToString) -> Refusal {
    (StatusCode::BAD_REQUEST, message.to_string())
}

/// From here on, the request's connection is in use.
fn count(request: &Request, identity: &Identity, server: &Server) -> Result<Counted, Refusal> {
    let counted = server
        .crowd
        .join(identity)
        .map_err(|error| (StatusCode::TOO_MANY_REQUESTS, error.to_string()))?;
    request.extensions().get::<Seat>().inspect(|seat| seat.keep_for(&counted));
    Ok(counted)
}

async fn body_of(request: Request, identity: &Identity) -> Result<Bytes, Refusal> {
    let most = identity.most_request_bytes();
    // An import's batches are large.
    let patience = if identity.role == Role::Operator { LONGEST_STALL } else { BODY_TIME };
    let body =
        tokio::time::timeout(patience, axum::body::to_bytes(request.into_body(), most)).await;
    body.map_err(|_| {
        (StatusCode::REQUEST_TIMEOUT, "the request did not arrive in time".to_owned())
    })?
    .map_err(|error| {
        (StatusCode::PAYLOAD_TOO_LARGE, format!("a request has room for {most} bytes: {error}"))
    })
}

/// What another `sledger` sends: frames in, and frames out.
pub async fn call(
    State(server): State<Arc<Server>>,
    Extension(identity): Extension<Identity>,
    request: Request,
) -> Result<Response, Response> {
    let refuse = |(status, message)| refusal(status, message);
    let counted = count(&request, &identity, &server).map_err(refuse)?;
    let body = body_of(request, &identity).await.map_err(refuse)?;
    let requests = Frames::new(Cursor::new(body), identity.most_request_bytes());
    let mut answers = on_a_thread(move |replies| {
        let _counted = counted;
        server.talk(identity, requests, replies);
        Ok(())
    });
    let frames = stream::poll_fn(move |context| answers.poll_recv(context));
    Ok(Body::from_stream(frames.map(|(kind, content)| kind.encode(&content))).into_response())
}

async fn answer(
    route: &Route,
    server: Arc<Server>,
    identity: Identity,
    path: RawPathParams,
    options: Vec<(String, String)>,
    request: Request,
) -> Result<Response, Refusal> {
    identity.require(route.role).map_err(|error| (StatusCode::FORBIDDEN, error.to_string()))?;
    let counted = count(&request, &identity, &server)?;
    let mut words = route.command.split(' ').map(str::to_owned).collect_vec();
    let (mut format, mut zone) = (accepted_format(request.headers()), Zone::Named("UTC".into()));
    for (name, value) in options {
        match &*name {
            "tz" => zone = Zone::Named(value),
            "format" if route.format_option.is_some() => {
                let found = FORMATS.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(&value));
                format = found.ok_or_else(|| {
                    bad(format!("the formats are {}", FORMATS.map(|it| it.0).join(", ")))
                })?;
            }
            option if route.options.contains(&option) => words.push(format!("--{option}={value}")),
            _ => {
                return Err(bad(format!(
                    "{} takes no {name:?}. /openapi.json lists what it does",
                    route.path
                )));
            }
        }
    }
    zone.load().map_err(|error| bad(format!("tz: {error}")))?;
    words.extend(route.format_option.map(|option| format!("--{option}={}", format.0)));
    words.extend(path.iter().flat_map(|(_, subject)| ["--".into(), subject.to_owned()]));
    let query = match route.is_posted() {
        true => Some(String::from_utf8(body_of(request, &identity).await?.into()).map_err(bad)?),
        false => None,
    };
    let answers = on_a_thread(move |replies| {
        let _counted = counted;
        Ok(server.run(identity, crate::Request::Routed { words, zone, query }, replies)?)
    });
    respond(answers, if route.format_option.is_some() { format.1 } else { TEXT }).await
}

/// The first that the Accept header names.
fn accepted_format(headers: &HeaderMap) -> (&'static str, &'static str) {
    let essence =
        |media_type: &str| media_type.split(';').next().unwrap_or_default().trim().to_lowercase();
    let accepted =
        headers.get(header::ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let find =
        |wanted| FORMATS.into_iter().find(|(_, media_type)| essence(media_type) == essence(wanted));
    accepted.split(',').find_map(find).unwrap_or(FORMATS[0])
}

async fn respond(mut answers: Answers, media_type: &'static str) -> Result<Response, Refusal> {
    let (mut output, mut messages, mut status) = (Vec::new(), String::new(), None::<u8>);
    while status.is_none() && output.len() < HELD_BACK_BYTES {
        match answers
            .recv()
            .await
            .ok_or((StatusCode::INTERNAL_SERVER_ERROR, "the command was cut off".into()))?
        {
            (Frame::Stdout, bytes) => output.extend(bytes),
            (Frame::Stderr, bytes) => messages += &String::from_utf8_lossy(&bytes),
            (Frame::Value, bytes) => status = serde_json::from_slice(&bytes).ok(),
            _ => {}
        }
    }
    let error = || {
        messages.split_once("sledger: error: ").map_or("", |(_, error)| error).trim_end().to_owned()
    };
    let body = match status {
        Some(0) => Body::from(output),
        Some(2) => return Err((StatusCode::BAD_REQUEST, error())),
        Some(FORBIDDEN) => return Err((StatusCode::FORBIDDEN, error())),
        Some(_) => return Err((StatusCode::UNPROCESSABLE_ENTITY, error())),
        None => Body::from_stream(
            stream::iter([Ok(output)]).chain(stream::try_unfold(answers, next_output)),
        ),
    };
    let mut response = ([(header::CONTENT_TYPE, media_type)], body).into_response();
    response.headers_mut().extend(
        warnings(&messages)
            .try_into()
            .ok()
            .filter(|_| !messages.is_empty())
            .map(|value| (header::HeaderName::from_static(WARNINGS), value)),
    );
    Ok(response)
}

/// A failure breaks the connection, so that no client takes part of an answer for all of it.
async fn next_output(mut answers: Answers) -> io::Result<Option<(Vec<u8>, Answers)>> {
    loop {
        match answers.recv().await {
            Some((Frame::Stdout, bytes)) => return Ok(Some((bytes, answers))),
            Some((Frame::Value, status)) if status == b"0" => return Ok(None),
            Some((Frame::Value, _)) | None => return Err(io::Error::other("the command failed")),
            Some(_) => {}
        }
    }
}

fn warnings(messages: &str) -> String {
    const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');
    let lines = messages
        .lines()
        .map(|line| line.trim_start_matches("sledger: ").trim_start_matches("warning: "));
    let mut room = MOST_WARNING_BYTES;
    let mut lines = lines.map(|line| utf8_percent_encode(line, ESCAPED).to_string()).peekable();
    let mut kept = lines
        .peeking_take_while(|line| {
            room.checked_sub(line.len() + 3).inspect(|&left| room = left).is_some()
        })
        .collect_vec();
    kept.extend(lines.next().map(|_| "and more, which the command itself prints".into()));
    kept.join("%0A")
}
