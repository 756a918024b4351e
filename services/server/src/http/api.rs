//! Taking a request to one of the API's routes, or from another `sledger`.

use std::io::Cursor;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{Path, RawPathParams, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, get, on};
use axum::{Extension, RequestExt, Router};
use futures::{StreamExt, stream};
use sledger_api::{Error, Identity, Listener, Role, Zone};
use sledger_client::frames::Frames;
use sledger_client::protocol;

use super::formats;
use super::parameters::{self, Common, Pairs};
use super::problems::Refusal;
use super::response::{TableBody, respond};
use super::route::{Content, Incoming, Route};
use super::routes::{REPORTS, ROUTES};
use crate::accept::Seat;
use crate::calls::{self, RemoteCaller};
use crate::limits::{Counted, LONGEST_STALL, most_request_bytes};
use crate::server::Server;
use crate::threads::on_a_thread;

const BODY_TIME: Duration = Duration::from_secs(30);

type Outcome = Result<Response, Refusal>;

pub fn routes() -> Router<Arc<Server>> {
    let router = ROUTES.iter().fold(Router::new(), |router, route| {
        let method = if route.is_posted() { MethodFilter::POST } else { MethodFilter::GET };
        let handler = async move |State(server), Extension(identity), mut request: Request| {
            let in_path: RawPathParams =
                request.extract_parts().await.map_err(|error| Error::invalid("path", error))?;
            let in_path = in_path.iter().map(|(name, value)| (name.into(), value.into())).collect();
            answer(route, server, identity, in_path, request).await
        };
        router.route(&route.path, on(method, handler))
    });
    router.route(&format!("{REPORTS}/{{name}}"), get(other_report))
}

/// A report's name may be in any letter case.
async fn other_report(
    State(server): State<Arc<Server>>,
    Extension(identity): Extension<Identity>,
    mut request: Request,
) -> Outcome {
    let Path(name): Path<String> =
        request.extract_parts().await.map_err(|error| Error::invalid("path", error))?;
    let route =
        ROUTES.iter().find(|route| route.path.eq_ignore_ascii_case(&format!("{REPORTS}/{name}")));
    answer(route.ok_or(Error::UnknownReport { name })?, server, identity, Vec::new(), request).await
}

async fn answer(
    route: &'static Route,
    server: Arc<Server>,
    identity: Identity,
    in_path: Pairs,
    request: Request,
) -> Outcome {
    // The service checks it too, but only once the body has been read.
    identity.require(route.role)?;
    let counted = count(&request, &identity, &server)?;
    let in_query = serde_html_form::from_str::<Pairs>(request.uri().query().unwrap_or_default());
    let in_query = in_query.map_err(|error| Error::invalid("query", error))?;
    let (common, own): (Pairs, Pairs) =
        in_query.iter().cloned().partition(|(name, _)| Common::NAMES.contains(&name.as_str()));
    let Common { format, tz, now } = parameters::read(&common)?;
    let format = match format {
        Some(_) if route.content.media_type().is_some() => {
            return Err(Error::invalid("format", "this route does not answer with a table").into());
        }
        Some(name) => name.parse().map_err(|error| Error::invalid("format", error))?,
        None => formats::accepted(request.headers()),
    };
    let body = if route.is_posted() { body_of(request, &identity).await? } else { Bytes::new() };
    let body = String::from_utf8(body.into()).map_err(|error| Error::invalid("body", error))?;
    let mut remote = RemoteCaller::new(identity, Zone::Named(tz.unwrap_or("UTC".into())), &server)?;
    let clock = &mut remote.caller.clock;
    if let Some(now) = clock.parse_optional("now", now.as_deref())? {
        *clock = clock.fixed_at(now)?;
    }

    let (zone, now) = (clock.zone().clone(), clock.now.timestamp().strftime("%FT%TZ").to_string());
    let ask = (route.translate)(Incoming {
        parameters: [in_path, own].concat(),
        body,
        format,
        clock: clock.clone(),
    })?;
    let answers = on_a_thread(move |replies| {
        let _counted = counted;
        let listener =
            |replies| Arc::new(TableBody::new(format, &zone, replies)) as Arc<dyn Listener>;
        remote.answer(route.request_name, &server, replies, listener, ask);
    });
    let next_page = |after: &str| next_page(&route.path, in_query.clone(), after, &now);
    let mut response = respond(
        answers,
        route.content.media_type().unwrap_or(formats::media_type(format)),
        next_page,
    )
    .await?;
    if matches!(route.content, Content::Page) {
        let policy = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'";
        response
            .headers_mut()
            .insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(policy));
    }
    Ok(response)
}

/// It keeps the time at which the first page was asked for, so that `now-7days` does not move.
fn next_page(path: &str, mut query: Pairs, after: &str, now: &str) -> String {
    query.retain(|(name, _)| name != "after");
    if query.iter().all(|(name, _)| name != "now") {
        query.push(("now".into(), now.into()));
    }
    query.push(("after".into(), after.into()));
    format!("{path}?{}", serde_html_form::to_string(query).unwrap_or_default())
}

/// What another `sledger` sends: frames in, and frames out.
pub async fn call(
    State(server): State<Arc<Server>>,
    Extension(identity): Extension<Identity>,
    request: Request,
) -> Outcome {
    let counted = count(&request, &identity, &server)?;
    let requests =
        Frames::new(Cursor::new(body_of(request, &identity).await?), most_request_bytes(&identity));
    let mut answers = on_a_thread(move |replies| {
        let _counted = counted;
        calls::talk(&server, identity, requests, replies);
    });
    let frames = stream::poll_fn(move |context| answers.poll_recv(context));
    Ok(Body::from_stream(frames.map(|(kind, content)| kind.encode(&content))).into_response())
}

/// It answers in plain text, which is all that every release can show.
pub async fn refuse_other_versions(request: Request, next: Next) -> Response {
    let header = request.headers().get(protocol::VERSION_HEADER);
    // The first release sends none.
    let version = header.and_then(|it| it.to_str().ok()?.parse().ok()).unwrap_or(1);
    match protocol::check_version(version) {
        Ok(()) => next.run(request).await,
        Err(error) => (StatusCode::CONFLICT, error.sentence()).into_response(),
    }
}

/// From here on, the request's connection is in use.
fn count(request: &Request, identity: &Identity, server: &Server) -> Result<Counted, Error> {
    let counted = server.calls.count_call(identity)?;
    request.extensions().get::<Seat>().inspect(|seat| seat.keep_for(&counted));
    Ok(counted)
}

async fn body_of(request: Request, identity: &Identity) -> Result<Bytes, Error> {
    let most_bytes = most_request_bytes(identity);
    // An import's batches are large.
    let patience = if identity.role == Role::Operator { LONGEST_STALL } else { BODY_TIME };
    let body =
        tokio::time::timeout(patience, axum::body::to_bytes(request.into_body(), most_bytes));
    body.await
        .map_err(|_| Error::RequestTimedOut)?
        .map_err(|_| Error::RequestTooLarge { most_bytes })
}
