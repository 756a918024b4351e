//! Who a caller is, and which role they have. Every way into a server goes through here.

use std::fs;
use std::net::SocketAddr;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use nix::unistd::{Group, User};
use sha2::{Digest, Sha256};
use sledger_daemon::Config;
use sledger_daemon::config::{Access, Role};

use crate::munge;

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

/// What a configuration keeps of a token.
pub fn digest(token: &str) -> String {
    format!("{:x}", Sha256::digest(token))
}

pub(crate) struct Gate {
    access: Access,
    /// Whether a caller on loopback may read everything without saying who they are.
    pub is_open: bool,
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

    /// It is open only if nothing says that the ledger is private.
    pub fn new(config: &Config, dir: &Path) -> Result<Self> {
        let is_public = |path: &Path| fs::metadata(path).map(|it| it.mode() & 0o005 == 0o005);
        let has_roles = config.access != Access::default() || config.server.socket.is_some();
        let is_open = !has_roles && is_public(dir)? && is_public(&dir.join("locks"))?;
        Ok(Self { access: config.access.clone(), is_open })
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

    /// `credential` is a token, or one of MUNGE's. It may take a while.
    pub fn admit(&self, credential: Option<&str>) -> Result<Identity> {
        if self.is_open {
            return Ok(Identity {
                login: "anonymous".into(),
                role: Role::Analyst,
                known_by: "loopback",
            });
        }
        let credential = credential.map(str::trim).context(
            "the server must know who you are. Its operator can make a token with `sledger token`, for SLEDGER_TOKEN or as a password",
        )?;
        if credential.starts_with(munge::PREFIX) {
            ensure!(self.access.munge, "this server does not take MUNGE");
            return Ok(self
                .identify(munge::uid(credential, self.access.munge_socket.as_deref())?, "MUNGE"));
        }
        // How long it takes to compare digests says nothing of a token.
        let digest = digest(credential);
        let token = self.access.tokens.iter().find(|token| token.sha256 == digest);
        let token = token.context("the server does not know this token")?;
        let role = token.role.unwrap_or_else(|| self.role_of(&token.user));
        Ok(Identity { login: token.user.clone(), role, known_by: "a token" })
    }
}
