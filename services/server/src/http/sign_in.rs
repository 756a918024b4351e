//! Knowing the caller of a request: by the site's proxy, by a token or a password, or by the cookie
//! that a link has left.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use sledger_api::{Error, Identity};
use sledger_client::munge;

use super::parameters::Pairs;
use super::problems::Refusal;
use crate::access::Credential;
use crate::proxy;
use crate::server::Server;

/// The portal sends it, so that the browser does not ask for a password on top of the portal's own form.
const FROM_SCRIPT: &str = "x-requested-with";

/// Where a request's connection comes from.
#[derive(Clone, Copy)]
pub struct Peer(pub IpAddr);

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

    fn cookie<'a>(&self, headers: &'a HeaderMap) -> Option<&'a str> {
        let lists =
            headers.get_all(header::COOKIE).into_iter().filter_map(|list| list.to_str().ok());
        let mut pairs =
            lists.flat_map(|list| list.split(';')).filter_map(|pair| pair.trim().split_once('='));
        pairs.find(|(name, _)| *name == self.cookie_name).map(|(_, token)| token)
    }

    /// No script can read it.
    fn set_cookie(&self, token: &str) -> String {
        let secure = if self.has_tls { "; Secure" } else { "" };
        format!("{}={token}; Path=/; HttpOnly; SameSite=Lax{secure}", self.cookie_name)
    }

    async fn identify(&self, headers: &HeaderMap, peer: Option<Peer>) -> Result<Identity, Error> {
        // A proxy may pass on the credentials that it has checked itself, so its word comes first.
        let vouched = match self.server.gate.proxy().zip(peer) {
            Some((settings, Peer(address))) => proxy::login_in(headers, address, settings)?,
            None => None,
        };
        let in_cookie = || self.cookie(headers).map(|token| Credential::Bearer(token.into()));
        let credential = vouched.map(Credential::Vouched).or_else(|| authorization(headers));
        self.server.admit(credential.or_else(in_cookie)).await
    }

    fn challenge(&self, error: Error, headers: &HeaderMap) -> Response {
        let mut response = Refusal(error).into_response();
        let password = (!headers.contains_key(FROM_SCRIPT)).then_some("Basic realm=\"sledger\"");
        let schemes = password.into_iter().chain(["Bearer"]);
        let schemes = schemes.chain(self.server.gate.takes_munge().then_some(munge::SCHEME));
        response.headers_mut().extend(
            schemes.map(|scheme| (header::WWW_AUTHENTICATE, HeaderValue::from_static(scheme))),
        );
        response
    }
}

/// Gives the request its `Identity`.
pub async fn admit(State(sign_in): State<SignIn>, mut request: Request, next: Next) -> Response {
    let (headers, peer) = (request.headers(), request.extensions().get().copied());
    // A browser would send its user's password or cookie with any page's form.
    if request.method() == Method::POST && headers.contains_key(header::ORIGIN) {
        return Refusal(Error::PostFromWebPage).into_response();
    }
    match sign_in.identify(headers, peer).await {
        Ok(identity) => {
            request.extensions_mut().insert(identity);
            next.run(request).await
        }
        Err(error) => sign_in.challenge(error, headers),
    }
}

/// As `admit`, but a request that offers no credential goes on, without an `Identity`.
pub async fn admit_if_offered(sign_in: State<SignIn>, request: Request, next: Next) -> Response {
    match request.headers().contains_key(header::AUTHORIZATION) {
        true => admit(sign_in, request, next).await,
        false => next.run(request).await,
    }
}

/// Takes a link's token out of the address, and into a cookie. Whoever is not known gets the page
/// all the same, with the status 401, and it tells them how to sign in.
pub async fn admit_to_portal(
    State(sign_in): State<SignIn>,
    request: Request,
    next: Next,
) -> Response {
    let mut query: Pairs =
        serde_html_form::from_str(request.uri().query().unwrap_or_default()).unwrap_or_default();
    let in_link = query.iter().position(|(name, _)| name == "token").map(|at| query.remove(at).1);
    let is_known = match in_link {
        Some(token)
            if sign_in.server.admit(Some(Credential::Password(token.clone()))).await.is_ok() =>
        {
            let rest = serde_html_form::to_string(query).unwrap_or_default();
            let onward = Redirect::to(format!("./?{rest}").trim_end_matches('?'));
            return ([(header::SET_COOKIE, sign_in.set_cookie(token.trim()))], onward)
                .into_response();
        }
        Some(_) => false,
        None => {
            let (headers, peer) = (request.headers(), request.extensions().get().copied());
            sign_in.identify(headers, peer).await.is_ok()
        }
    };
    let page = next.run(request).await;
    match is_known {
        true => page,
        false => {
            (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], page).into_response()
        }
    }
}

/// Ends the login that a browser's cookie holds. A token from the configuration stays valid.
pub async fn sign_out(State(sign_in): State<SignIn>, headers: HeaderMap) -> impl IntoResponse {
    sign_in.cookie(&headers).inspect(|token| sign_in.server.gate.log_out(token));
    (StatusCode::NO_CONTENT, [(header::SET_COOKIE, sign_in.set_cookie("") + "; Max-Age=0")])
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
