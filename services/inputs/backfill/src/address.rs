//! Where the database is, and how to log in.

use std::env;
use std::path::Path;
use std::time::Duration;

use configparser::ini::Ini;
use mysql::{Opts, OptsBuilder};

use crate::{BackfillError, Result};

/// slurmdbd's default.
const DATABASE: &str = "slurm_acct_db";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const READ_TIMEOUT: Duration = Duration::from_secs(600);

pub fn is_address(text: &str) -> bool {
    text.starts_with("mysql://") || text.starts_with("mariadb://")
}

pub fn options(url: &str, option_file: Option<&Path>) -> Result<Opts> {
    let given = Opts::from_url(&url.replacen("mariadb://", "mysql://", 1)).map_err(|error| {
        BackfillError::Address(format!(
            "the address is not like mysql://slurm@HOST:3306/{DATABASE} ({error})"
        ))
    })?;
    if given.get_pass().is_some() {
        return Err(BackfillError::Address(
            "a password in the address can be seen by other users, and would be kept in the journal. Put it in MYSQL_PWD or an option file".into(),
        ));
    }
    let file = read_option_file(option_file)?;
    let option =
        |key| file.get("client", key).map(|value| value.trim_matches(['"', '\'']).to_owned());
    let builder = OptsBuilder::from_opts(given.clone())
        .user(
            given
                .get_user()
                .map(str::to_owned)
                .or_else(|| option("user"))
                .or_else(|| env::var("USER").ok()),
        )
        .pass(env::var("MYSQL_PWD").ok().or_else(|| option("password")))
        .db_name(given.get_db_name().or(Some(DATABASE)))
        // It connects to the address that was given, and to no other that the server suggests.
        .prefer_socket(false)
        .tcp_connect_timeout(Some(CONNECT_TIMEOUT))
        .read_timeout(Some(READ_TIMEOUT));
    Ok(builder.into())
}

fn read_option_file(given: Option<&Path>) -> Result<Ini> {
    let own = env::home_dir().map(|home| home.join(".my.cnf")).filter(|path| path.exists());
    let mut file = Ini::new();
    // Anywhere else in a line, these may be part of a password.
    file.set_inline_comment_symbols(Some(&[]));
    if let Some(path) = given.or(own.as_deref()) {
        file.load(path)
            .map_err(|error| BackfillError::Address(format!("{}: {error}", path.display())))?;
    }
    Ok(file)
}
