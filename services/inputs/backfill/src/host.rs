//! The names that slurmdbd does not keep. Like sacct, we ask the host.

use foldhash::HashMap;
use nix::unistd::{Group, User};
use sledger_events::Text;

#[derive(Default)]
pub struct Host {
    users: HashMap<u32, Option<Text>>,
    groups: HashMap<u32, Option<Text>>,
}

impl Host {
    /// For a job with no association, as on a cluster that does not enforce them.
    pub fn user(&mut self, uid: u32) -> Option<Text> {
        let find = || Some(User::from_uid(uid.into()).ok()??.name.into());
        self.users.entry(uid).or_insert_with(find).clone()
    }

    pub fn group(&mut self, gid: u32) -> Option<Text> {
        let find = || Some(Group::from_gid(gid.into()).ok()??.name.into());
        self.groups.entry(gid).or_insert_with(find).clone()
    }
}
