//! Who the caller is, and logging in.

use anyhow::Result;
use sledger_api::requests::{LogIn, Login, WhoAmI};
use sledger_api::{KnownBy, Rows, ServerFeature};
use sledger_store::Columns;

use crate::call::Call;

pub fn who_am_i(_: &WhoAmI, call: &Call<'_>) -> Result<Rows> {
    let table = Columns::of(std::slice::from_ref(&call.identity))
        .text("user_name", |it| it.login.as_str())
        .owned_text("role", |it| (it.known_by != KnownBy::NoServer).then(|| it.role.to_string()))
        .owned_text("known_by", |it| Some(it.known_by.to_string()));
    call.send_table(table.finish())
}

pub fn log_in(_: &LogIn, call: &Call<'_>) -> Result<Login> {
    Ok(call.server_for(ServerFeature::Tokens)?.log_in(&call.identity)?)
}
