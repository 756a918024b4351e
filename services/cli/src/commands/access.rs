//! `sledger token`, `login` and `whoami`.

use std::io::Write;

use anyhow::{Context as _, Result};
use sledger_daemon::config::Role;
use sledger_reports::table::Format;
use sledger_slurm::duration::format_seconds;
use sledger_store::Columns;

use crate::context::Context;

#[derive(clap::Args)]
pub struct Token {
    /// The login that it stands for, or a name for a program
    user: String,

    /// user, analyst or operator [default: as the server's lists say]
    #[arg(long, value_parser = |text: &str| Role::ALL.into_iter().find(|role| role.name().eq_ignore_ascii_case(text)).ok_or("expected user, analyst or operator"))]
    role: Option<Role>,
}

impl Token {
    pub fn run(&self, context: &mut Context) -> Result<()> {
        let token = sledger_server::new_token()?;
        tracing::info!("the token, which is shown only now: {token}");
        tracing::info!("add this to the server's configuration, and restart it:");
        // JSON's strings are TOML's too.
        writeln!(context.out, "\n[[access.token]]\nuser = {}", serde_json::json!(self.user))?;
        self.role.map_or(Ok(()), |role| writeln!(context.out, "role = \"{}\"", role.name()))?;
        Ok(writeln!(context.out, "sha256 = \"{}\"", sledger_server::digest(&token))?)
    }
}

pub fn log_in(context: &mut Context) -> Result<()> {
    let (server, identity) =
        context.server.as_ref().zip(context.caller.identity.as_ref()).context(
            "only a server gives tokens, and this ledger has none running. Name one with --server",
        )?;
    let (token, lifetime) = server.log_in(identity)?;
    let lifetime = format_seconds(lifetime.as_secs().cast_signed());
    tracing::info!(
        "this token stands for {}, as {}, for {lifetime}",
        identity.login,
        identity.role.name()
    );
    // Standard error may go to a log, so the link is shown only beside the token itself.
    let named_url = context
        .named_as
        .as_ref()
        .and_then(|name| name.to_str())
        .filter(|name| name.contains("://"));
    let link =
        format!("To see the dashboard, open {}/?token={token}", named_url.unwrap_or(&server.url));
    writeln!(context.out, "{token}")?;
    if context.caller.is_at_terminal {
        writeln!(context.out, "{link}")?;
    }
    Ok(())
}

#[derive(clap::Args)]
pub struct Whoami {
    /// table, csv, json, parquet or arrow
    #[arg(long, default_value = "table")]
    format: Format,
}

impl Whoami {
    pub fn run(&self, context: &mut Context) -> Result<()> {
        let identity = [context.caller.identity.clone()];
        let table = Columns::of(&identity)
            .constant("user_name", &context.caller.login())
            .text("role", |identity| identity.as_ref().map(|it| it.role.name()))
            .text("known_by", |identity| {
                identity
                    .as_ref()
                    .map_or("no server: the folder's permissions decide", |it| it.known_by)
            })
            .finish();
        context.print_table(&table, self.format)
    }
}
