//! Taking the word of a site's single sign-on proxy for who is calling.

use std::net::IpAddr;

use axum::http::HeaderMap;
use itertools::Itertools;
use sledger_api::Error;
use sledger_daemon::config::Proxy;
use sledger_slurm::names::UserName;

use crate::access::digest;

const SECRET_HEADER: &str = "sledger-proxy-secret";

/// `None` unless the request comes from the proxy and names someone.
pub fn login_in(
    headers: &HeaderMap,
    peer: IpAddr,
    proxy: &Proxy,
) -> Result<Option<UserName>, Error> {
    let is_a_peer = proxy.peers.iter().any(|it| it.to_canonical() == peer.to_canonical());
    let shown = headers.get(SECRET_HEADER).and_then(|it| it.to_str().ok()).map(digest);
    let knows_secret = proxy.secret.as_ref().is_none_or(|it| shown == Some(digest(it.expose())));
    if !(is_a_peer && knows_secret && headers.contains_key(&proxy.header)) {
        return Ok(None);
    }
    // With two, the proxy has added its own to one that the caller sent.
    let name = headers.get_all(&proxy.header).iter().exactly_one().ok();
    let name = name.and_then(|it| str::from_utf8(it.as_bytes()).ok());
    let login = name.and_then(|it| it.strip_suffix(&proxy.suffix));
    match login.filter(|it| !it.is_empty() && !it.contains([',', ' '])) {
        Some(login) => Ok(Some(UserName::as_stored(login))),
        None => Err(Error::ProxyNamesNoLogin { header: proxy.header.clone() }),
    }
}

#[cfg(test)]
mod tests {
    use axum::http::HeaderName;

    use super::*;

    #[test]
    fn the_header_counts_only_from_a_peer_and_only_if_it_names_one_of_the_sites_logins() {
        let proxy = Proxy {
            header: "X-Remote-User".into(),
            peers: vec!["192.0.2.1".parse().unwrap()],
            secret: None,
            suffix: "@example.org".into(),
        };
        let login = |peer: &str, names: &[&str]| {
            let header =
                |name: &&str| (HeaderName::from_static("x-remote-user"), name.parse().unwrap());
            let found =
                login_in(&names.iter().map(header).collect(), peer.parse().unwrap(), &proxy);
            found
                .map(|it| it.map_or("no one".into(), |it| it.to_string()))
                .unwrap_or("refused".into())
        };

        assert_eq!(login("192.0.2.1", &["ana@example.org"]), "ana");
        assert_eq!(login("::ffff:192.0.2.1", &["ana@example.org"]), "ana");
        assert_eq!(login("192.0.2.2", &["ana@example.org"]), "no one");
        assert_eq!(login("192.0.2.1", &[]), "no one");
        for names in [
            &["ana@example.com"][..],
            &["@example.org"],
            &["bo@example.org", "ana@example.org"],
            &["bo@example.org,ana@example.org"],
        ] {
            assert_eq!(login("192.0.2.1", names), "refused", "{names:?}");
        }
    }
}
