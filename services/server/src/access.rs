//! Who a caller is, and which role they have. Every way into a server goes through here.

use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context as _, Result};
use itertools::Itertools;
use nix::unistd::{Group, User};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use sledger_api::{Error, Identity, KnownBy, Role};
use sledger_client::munge;
use sledger_daemon::config::{Access, Proxy, TokenRole};
use sledger_daemon::{Config, privacy};
use sledger_ledger::JOURNAL;
use sledger_service::logins::login;
use sledger_slurm::names::UserName;

use crate::logins::Logins;

/// A configuration that would give the ledger away.
#[derive(Debug, thiserror::Error)]
pub enum Exposed {
    #[error(
        "{0} is not a loopback address, so callers must be known. Set access.munge, or add a token from `sledger token`"
    )]
    ToAnyone(SocketAddr),
    #[error(
        "{0} is not a loopback address, so it needs [server.tls]. Behind a proxy that has TLS, set server.allow_plain_text"
    )]
    InPlainText(SocketAddr),
    #[error("any user of this host could pass for the proxy at {0}. Set access.proxy.secret")]
    ToLocalUsers(IpAddr),
}

pub fn new_token() -> Result<String> {
    let mut secret = [0_u8; 24];
    getrandom::fill(&mut secret)?;
    Ok(format!("sledger_{:02x}", secret.iter().format("")))
}

/// What a caller shows.
pub enum Credential {
    /// It is sent once.
    Bearer(String),
    /// A browser or psql sends it again and again.
    Password(String),
    /// The site's proxy has checked who they are.
    Vouched(UserName),
}

/// What a configuration keeps of a token.
pub fn digest(token: &str) -> String {
    format!("{:x}", Sha256::digest(token))
}

pub struct Gate {
    access: Access,
    logins: Logins,
    /// Held while a password goes to MUNGE, which takes it only once.
    first_use: Mutex<()>,
}

impl Gate {
    pub fn check(config: &Config) -> Result<(), Exposed> {
        let Config { server, access, .. } = config;
        let unproved = access
            .proxy
            .iter()
            .filter(|it| it.secret.as_ref().is_none_or(|it| it.expose().is_empty()));
        // Only an address of this host can be bound.
        let is_local = |peer: &&IpAddr| UdpSocket::bind((peer.to_canonical(), 0)).is_ok();
        if let Some(&peer) = unproved.flat_map(|it| &it.peers).find(is_local) {
            return Err(Exposed::ToLocalUsers(peer));
        }
        match [server.listen]
            .into_iter()
            .chain(server.postgres)
            .find(|address| !address.ip().is_loopback())
        {
            Some(address)
                if !access.munge && access.tokens.is_empty() && access.proxy.is_none() =>
            {
                Err(Exposed::ToAnyone(address))
            }
            Some(address) if server.tls.is_none() && !server.allow_plain_text => {
                Err(Exposed::InPlainText(address))
            }
            _ => Ok(()),
        }
    }

    /// Roles would hold no one back from a folder that anyone may read, so such a folder is closed.
    pub fn new(config: &Config, dir: &Path) -> Result<Self> {
        let access = config.access.clone();
        let has_roles = access != Access { login_s: access.login_s, ..Access::default() }
            || config.server.socket.is_some();
        if has_roles && privacy::is_open_to_all(dir, JOURNAL) {
            privacy::close(dir).with_context(|| {
                format!(
                    "any user may read {}, in spite of their role. Close it with `chmod go=`",
                    dir.display()
                )
            })?;
            tracing::warn!(
                "closed {} to other users, who could read every job in it in spite of their roles",
                dir.display()
            );
        }
        let logins = Logins::new(Duration::from_secs(access.login_s.get().into()));
        Ok(Self { access, logins, first_use: Mutex::default() })
    }

    /// A token that stands for the caller for a while.
    pub fn log_in(&self, identity: &Identity) -> Result<(String, Duration), Error> {
        if identity.known_by == KnownBy::Token {
            return Err(Error::TokenForToken);
        }
        let token = new_token().map_err(Error::failed)?;
        self.logins.add(digest(&token), Identity { known_by: KnownBy::Token, ..identity.clone() });
        Ok((token, self.logins.lifetime))
    }

    pub fn log_out(&self, token: &str) {
        self.logins.remove(&digest(token));
    }

    pub fn proxy(&self) -> Option<&Proxy> {
        self.access.proxy.as_ref()
    }

    pub fn takes_munge(&self) -> bool {
        self.access.munge
    }

    pub fn identify(&self, uid: u32, known_by: KnownBy) -> Identity {
        let login = login(uid);
        Identity {
            role: if uid == 0 { Role::Operator } else { self.role_of(&login) },
            login,
            known_by,
        }
    }

    fn role_of(&self, login: &str) -> Role {
        let is_member = |group: Group| {
            group.mem.iter().any(|member| member == login)
                || User::from_name(login).ok().flatten().is_some_and(|user| user.gid == group.gid)
        };
        let is_meant = |entry: &String| match entry.strip_prefix('@') {
            Some(group) => Group::from_name(group).ok().flatten().is_some_and(is_member),
            None => entry == login,
        };
        let lists =
            [(&self.access.operators, Role::Operator), (&self.access.analysts, Role::Analyst)];
        lists
            .into_iter()
            .find(|(list, _)| list.iter().any(is_meant))
            .map_or(Role::User, |(_, role)| role)
    }

    /// It may take a while.
    pub fn admit(&self, credential: Option<&Credential>) -> Result<Identity, Error> {
        let credential = credential.ok_or(Error::NotSignedIn)?;
        let secret = match credential {
            Credential::Bearer(secret) | Credential::Password(secret) => secret,
            Credential::Vouched(login) => {
                return Ok(Identity {
                    login: login.clone(),
                    role: self.role_of(login),
                    known_by: KnownBy::Proxy,
                });
            }
        };
        // How long it takes to compare digests says nothing of a token.
        let (secret, digest) = (secret.trim(), digest(secret.trim()));
        let is_password = matches!(credential, Credential::Password(_));
        let is_munges = secret.starts_with(munge::PREFIX);
        let _alone = (is_munges && is_password).then(|| self.first_use.lock());
        if let Some(identity) = self.logins.find(&digest) {
            return Ok(identity);
        }
        if is_munges {
            let uid = match self.access.munge {
                true => munge::uid(secret, self.access.munge_socket.as_deref())
                    .map_err(|error| format!("{error:#}")),
                false => Err("this server does not take MUNGE".into()),
            };
            let identity = self
                .identify(uid.map_err(|reason| Error::MungeRefused { reason })?, KnownBy::Munge);
            if is_password {
                self.logins.add(digest, Identity { known_by: KnownBy::Token, ..identity.clone() });
            }
            return Ok(identity);
        }
        let token = self.access.tokens.iter().find(|token| token.sha256 == digest);
        let token = token.ok_or(Error::UnknownToken)?;
        let role = match token.role {
            Some(TokenRole::User) => Role::User,
            Some(TokenRole::Analyst) => Role::Analyst,
            Some(TokenRole::Operator) => Role::Operator,
            None => self.role_of(&token.user),
        };
        Ok(Identity { login: UserName::as_stored(&token.user), role, known_by: KnownBy::Token })
    }
}
