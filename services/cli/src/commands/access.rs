//! `sledger token` and `login`.

use std::io::{self, IsTerminal};

use sledger_api::requests::{LogIn, Login};
use sledger_api::{Error, Result, Role};
use sledger_client::Remote;
use sledger_slurm::duration::format_seconds;

use crate::printer::print_line;
use crate::shell::Shell;

#[derive(clap::Args)]
pub struct Token {
    /// The login that it stands for, or a name for a program
    user: String,

    /// user, analyst or operator [default: as the server's lists say]
    #[arg(long, value_parser = |text: &str| text.parse::<Role>().or(Err("expected user, analyst or operator")))]
    role: Option<Role>,
}

impl Token {
    pub fn run(&self) -> Result<()> {
        let token = sledger_server::new_token().map_err(Error::failed)?;
        tracing::info!("the token, which is shown only now: {token}");
        tracing::info!("add this to the server's configuration, and restart it:");
        print_line("")?;
        print_line("[[access.token]]")?;
        // JSON's strings are TOML's too.
        print_line(format!("user = {}", serde_json::json!(self.user)))?;
        self.role.map_or(Ok(()), |role| print_line(format!("role = \"{role}\"")))?;
        Ok(print_line(format!("sha256 = \"{}\"", sledger_server::digest(&token)))?)
    }
}

pub fn log_in(shell: &Shell) -> Result<()> {
    let Login { token, lifetime_s, identity, url } = shell.ask(&LogIn)?;
    let lifetime = format_seconds(lifetime_s.cast_signed());
    tracing::info!(
        "this token stands for {}, as {}, for {lifetime}",
        identity.login,
        identity.role
    );
    print_line(&token)?;
    // Standard error may go to a log, so the link is shown only beside the token itself.
    if io::stdout().is_terminal() {
        let url = if let Some(Remote::Url(named)) = &shell.servers.remote { named } else { &url };
        print_line(format!("To see the portal, open {url}/?token={token}"))?;
    }
    Ok(())
}
