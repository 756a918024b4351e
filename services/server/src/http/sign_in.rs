//! Knowing the caller of a request: by a token or a password, or by the cookie that a link has left.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{Query, Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use sledger_api::Error;
use sledger_client::munge;

use super::problems::Refusal;
use crate::access::Credential;
use crate::server::Server;

#[derive(Clone)]
pub struct SignIn {
    server: Arc<Server>,
    /// A browser sends a host's cookies to all its ports, and each server needs its own.
    cookie_name: String,
    has_tls: bool,
}

impl SignIn {
    pub fn new(server: Arc<Server>, port: u16, has_tls: bool) -> Self {
        Self { server, cookie_name: format!("sledger-{port}"), has_tls }
    }

    fn cookie(&self, headers: &HeaderMap) -> Option<Credential> {
        let lists =
            headers.get_all(header::COOKIE).into_iter().filter_map(|list| list.to_str().ok());
        let mut pairs =
            lists.flat_map(|list| list.split(';')).filter_map(|pair| pair.trim().split_once('='));
        pairs
            .find(|(name, _)| *name == self.cookie_name)
            .map(|(_, token)| Credential::Bearer(token.into()))
    }

    /// Takes the token out of the address bar, and into a cookie that no script can read.
    fn remember(&self, token: &str) -> Response {
        let secure = if self.has_tls { "; Secure" } else { "" };
        let cookie =
            format!("{}={token}; Path=/; HttpOnly; SameSite=Lax{secure}", self.cookie_name);
        ([(header::SET_COOKIE, cookie)], Redirect::to("./")).into_response()
    }

    fn challenge(&self, error: Error) -> Response {
        let mut response = Refusal(error).into_response();
        let schemes = ["Basic realm=\"sledger\"", "Bearer"]
            .into_iter()
            .chain(self.server.gate.takes_munge().then_some(munge::SCHEME));
        response.headers_mut().extend(
            schemes.map(|scheme| (header::WWW_AUTHENTICATE, HeaderValue::from_static(scheme))),
        );
        response
    }
}

/// Gives the request its `Identity`.
pub async fn admit(State(sign_in): State<SignIn>, mut request: Request, next: Next) -> Response {
    let headers = request.headers();
    // A browser would send its user's password or cookie with any page's form.
    if request.method() == Method::POST && headers.contains_key(header::ORIGIN) {
        return Refusal(Error::PostFromWebPage).into_response();
    }
    let in_link = token_in_link(&request);
    let credential = in_link
        .clone()
        .map(Credential::Bearer)
        .or_else(|| authorization(headers))
        .or_else(|| sign_in.cookie(headers));
    match (sign_in.server.admit(credential).await, in_link) {
        (Ok(_), Some(token)) => sign_in.remember(token.trim()),
        (Ok(identity), None) => {
            request.extensions_mut().insert(identity);
            next.run(request).await
        }
        (Err(error), _) => sign_in.challenge(error),
    }
}

/// As `admit`, but a request that offers no credential goes on, without an `Identity`.
pub async fn admit_if_offered(sign_in: State<SignIn>, request: Request, next: Next) -> Response {
    match request.headers().contains_key(header::AUTHORIZATION) {
        true => admit(sign_in, request, next).await,
        false => next.run(request).await,
    }
}

fn token_in_link(request: &Request) -> Option<String> {
    let uri = Some(request.uri()).filter(|uri| uri.path() == "/")?;
    Query::<HashMap<String, String>>::try_from_uri(uri).ok()?.0.remove("token")
}

/// A browser's is a password, with any name.
fn authorization(headers: &HeaderMap) -> Option<Credential> {
    let (scheme, rest) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    if !scheme.eq_ignore_ascii_case("Basic") {
        return Some(Credential::Bearer(rest.to_owned()));
    }
    let pair = String::from_utf8(BASE64_STANDARD.decode(rest.trim()).ok()?).ok()?;
    Some(Credential::Password(pair.split_once(':')?.1.to_owned()))
}
