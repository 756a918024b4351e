//! The links to the portal that a server shows as it starts.

use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use nix::unistd::Uid;
use sledger_api::{Identity, KnownBy, Role};
use sledger_service::logins::login;

use crate::server::Server;

/// A token of the configuration's, to be shown as a link.
pub struct Invitation {
    pub who: &'static str,
    pub token: String,
}

/// With no invitations, it shows one of its own.
pub fn show(server: &Server, invitations: &[Invitation]) -> Result<()> {
    for Invitation { who, token } in invitations {
        writeln!(io::stdout(), "To see the portal as {who}, open {}/?token={token}", server.url)?;
    }
    if invitations.is_empty() { show_own(server) } else { Ok(()) }
}

/// A link that signs in the user who has started the server. It goes to their terminal, and never to a log.
fn show_own(server: &Server) -> Result<()> {
    let mut terminal: Box<dyn Write> = match (io::stdout(), io::stderr()) {
        (out, _) if out.is_terminal() => Box::new(out),
        (_, errors) if errors.is_terminal() => Box::new(errors),
        _ => return Ok(()),
    };
    let owner = Identity {
        login: login(Uid::current().into()),
        role: Role::Analyst,
        known_by: KnownBy::Terminal,
    };
    let (token, _) = server.gate.log_in(&owner)?;
    Ok(writeln!(terminal, "\nTo see the portal, open {}/?token={token}\n", server.url)?)
}
