//! `sledger token` and `sledger whoami`.

use std::io::Write;

use anyhow::Result;
use itertools::Itertools;
use sledger_daemon::config::Role;
use sledger_reports::table::Format;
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
        let mut secret = [0_u8; 24];
        getrandom::fill(&mut secret)?;
        let token = format!("sledger_{:02x}", secret.iter().format(""));
        tracing::info!("the token, which is shown only now: {token}");
        tracing::info!("add this to the server's configuration, and restart it:");
        // JSON's strings are TOML's too.
        writeln!(context.out, "\n[[access.token]]\nuser = {}", serde_json::json!(self.user))?;
        self.role.map_or(Ok(()), |role| writeln!(context.out, "role = \"{}\"", role.name()))?;
        Ok(writeln!(context.out, "sha256 = \"{}\"", sledger_server::digest(&token))?)
    }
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
