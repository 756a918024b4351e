//! Who a caller is, and which role they have. Every way into a server goes through here.

use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use itertools::Itertools;
use nix::unistd::{Group, User};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use sledger_daemon::config::{Access, Role};
use sledger_daemon::{Config, privacy};
use sledger_ledger::JOURNAL;

use crate::logins::Logins;
use crate::munge;

/// As `Identity::known_by`. Anything else is the word of the host, or of MUNGE.
const A_TOKEN: &str = "a token";

#[derive(Clone, Debug)]
pub struct Identity {
    pub login: String,
    pub role: Role,
    pub known_by: &'static str,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Forbidden(pub(crate) String);

impl Identity {
    pub fn require(&self, needed: Role) -> Result<(), Forbidden> {
        match self.role >= needed {
            true => Ok(()),
            false => Err(Forbidden(format!(
                "this needs the role {}, and {} has the role {}",
                needed.name(),
                self.login,
                self.role.name()
            ))),
        }
    }

    /// A bound on what the server reads before it knows what is asked.
    pub(crate) fn most_request_bytes(&self) -> usize {
        match self.role {
            Role::User => 1 << 20,
            Role::Analyst => 16 << 20,
            Role::Operator => crate::frames::MOST_FRAME_BYTES,
        }
    }
}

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
}

/// A user's login, or else their number.
pub fn login(uid: u32) -> String {
    User::from_uid(uid.into()).ok().flatten().map_or_else(|| uid.to_string(), |user| user.name)
}

pub fn new_token() -> Result<String> {
    let mut secret = [0_u8; 24];
    getrandom::fill(&mut secret)?;
    Ok(format!("sledger_{:02x}", secret.iter().format("")))
}

/// What a caller shows.
pub(crate) enum Credential {
    /// It is sent once.
    Bearer(String),
    /// A browser or psql sends it again and again.
    Password(String),
}

/// What a configuration keeps of a token.
pub fn digest(token: &str) -> String {
    format!("{:x}", Sha256::digest(token))
}

pub(crate) struct Gate {
    access: Access,
    logins: Logins,
    /// Held while a password goes to MUNGE, which takes it only once.
    first_use: Mutex<()>,
}

impl Gate {
    pub fn check(config: &Config) -> Result<(), Exposed> {
        let Config { server, access, .. } = config;
        match [server.listen]
            .into_iter()
            .chain(server.postgres)
            .find(|address| !address.ip().is_loopback())
        {
            Some(address) if !access.munge && access.tokens.is_empty() => {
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
    pub fn log_in(&self, identity: &Identity) -> Result<(String, Duration)> {
        ensure!(identity.known_by != A_TOKEN, Forbidden("a token cannot be traded for another. Unset SLEDGER_TOKEN, and log in by MUNGE or the server's socket".into()));
        let token = new_token()?;
        self.logins.add(digest(&token), Identity { known_by: A_TOKEN, ..identity.clone() });
        Ok((token, self.logins.lifetime))
    }

    pub fn takes_munge(&self) -> bool {
        self.access.munge
    }

    pub fn identify(&self, uid: u32, known_by: &'static str) -> Identity {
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
    pub fn admit(&self, credential: Option<&Credential>) -> Result<Identity> {
        let credential = credential.context(
            "the server must know who you are. `sledger login` gives a token, for SLEDGER_TOKEN or as a password",
        )?;
        let (Credential::Bearer(secret) | Credential::Password(secret)) = credential;
        // How long it takes to compare digests says nothing of a token.
        let (secret, digest) = (secret.trim(), digest(secret.trim()));
        let is_password = matches!(credential, Credential::Password(_));
        let is_munges = secret.starts_with(munge::PREFIX);
        let _alone = (is_munges && is_password).then(|| self.first_use.lock());
        if let Some(identity) = self.logins.find(&digest) {
            return Ok(identity);
        }
        if is_munges {
            ensure!(self.access.munge, "this server does not take MUNGE");
            let identity =
                self.identify(munge::uid(secret, self.access.munge_socket.as_deref())?, "MUNGE");
            if is_password {
                self.logins.add(digest, Identity { known_by: A_TOKEN, ..identity.clone() });
            }
            return Ok(identity);
        }
        let token = self.access.tokens.iter().find(|token| token.sha256 == digest);
        let token = token.context(
            "the server does not know this token. If it has expired, `sledger login` gives another",
        )?;
        let role = token.role.unwrap_or_else(|| self.role_of(&token.user));
        Ok(Identity { login: token.user.clone(), role, known_by: A_TOKEN })
    }
}
