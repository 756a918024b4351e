//! What this host knows of its users.

use nix::unistd::{Group, User};
use sledger_slurm::names::UserName;

/// A user's login, or else their number.
pub fn login(uid: u32) -> UserName {
    UserName::as_stored(
        User::from_uid(uid.into()).ok().flatten().map_or_else(|| uid.to_string(), |user| user.name),
    )
}

/// A group's name, or else its number.
pub fn group(gid: u32) -> String {
    Group::from_gid(gid.into()).ok().flatten().map_or_else(|| gid.to_string(), |group| group.name)
}

/// Empty if there is no such user here.
pub fn full_name(login: &str) -> String {
    let Ok(Some(user)) = User::from_name(login) else { return String::new() };
    user.gecos.to_string_lossy().split(',').find(|part| !part.is_empty()).unwrap_or_default().into()
}
